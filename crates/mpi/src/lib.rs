//! All of gamap that links libmpi: the search's islands, and the probe's timer.
//!
//! Without the `mpi` feature, [`MpiIslands`] and [`WorkerPool`] are stubs whose constructors fail, so callers need no
//! conditional compilation.

mod environment;
#[cfg(feature = "mpi")]
mod islands;
#[cfg(feature = "mpi")]
mod probe;
#[cfg(not(feature = "mpi"))]
mod stubs;
#[cfg(feature = "mpi")]
mod world;

pub use environment::get_launched_rank_count;
#[cfg(not(feature = "mpi"))]
pub use stubs::{MpiIslands, WorkerPool};
#[cfg(feature = "mpi")]
pub use {islands::MpiIslands, mpi, probe::WorkerPool, world::World};
