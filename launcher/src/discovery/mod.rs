//! Discovery: the user's launch command, run with an agent as the program, so that each process reports its slot.
//!
//! The agents do not use MPI, so discovery works with any MPI library. They report through one file per host, because
//! a launcher may redirect or interleave their output.

mod agent;
mod agent_files;
mod agent_run;
mod network_probe;
mod protocol;
mod slot_discovery;

pub(crate) use agent::run_agent;
pub(crate) use agent_run::Discovery;
pub(crate) use network_probe::{Network, load_or_probe_network};
pub(crate) use slot_discovery::discover_slots;
