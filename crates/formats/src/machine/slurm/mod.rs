//! Slurm's host lists and network topologies.

mod conf;
mod host_list;
mod reader;
mod topology;
mod yaml;

pub use host_list::expand_host_list;
pub use topology::SlurmTopology;
