//! Readers of machine descriptions.

pub(crate) mod distances;
pub mod hwloc;
pub mod scotch_target;
pub mod slurm;
