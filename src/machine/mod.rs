//! Resolves the machine options, and the trace if there is one, into a machine.

mod hwloc;
mod nodes;
mod resolution;
mod traced;
mod unbound_ranks;

pub(crate) use resolution::resolve_machine_for_traffic;
pub use resolution::{MachineContext, ResolvedMachine, resolve_machine};
