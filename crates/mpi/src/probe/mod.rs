//! The probe's timer over MPI. Rank 0 sends requests, and every rank, including rank 0, executes them.

mod coordinator;
mod exchange;
mod protocol;
mod worker;

pub use coordinator::WorkerPool;
