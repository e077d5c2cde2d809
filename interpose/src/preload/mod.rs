//! Propagation of `LD_PRELOAD` and the tracer's variables from a launcher to the ranks on every host.

mod constructor;
mod open_mpi;
