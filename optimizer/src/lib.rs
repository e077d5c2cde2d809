//! One genetic algorithm for two problems: placing MPI ranks ([`mapping`]) and scheduling task graphs ([`taskgraph`]).
//!
//! [`ga`] is the shared engine, and [`parameters`] lists the tuning constants. The crate does no I/O and links no MPI.

pub mod ga;
pub mod mapping;
pub mod parameters;
pub mod taskgraph;
