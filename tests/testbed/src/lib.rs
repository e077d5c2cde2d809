//! Test support: the installed MPIs, a cluster of network namespaces, and an OpenFOAM case.
//!
//! The cluster and the case are shell scripts in this crate's directory, so that benchmarks and developers can use
//! them too. Every function panics on failure, with the output of the failed command.

pub mod browser;
mod cluster;
pub mod foam;
mod mpi;
mod paths;
mod process;

pub use cluster::Cluster;
pub use mpi::Mpi;
pub use paths::{get_testbed_file, get_tracer_library};
pub use process::{create_command_with_timeout, is_root, is_root_or_skip, run_command};
