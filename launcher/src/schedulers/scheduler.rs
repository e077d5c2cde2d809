//! The interface of a batch scheduler.

use std::env;

use gamap_formats::slurm::SlurmTopology;
use gamap_io::Result;

use crate::allocation::{Allocation, AllocationSource, HostSlots, parse_slot_count};

/// A batch scheduler, as seen from the environment of one of its jobs.
pub(super) trait Scheduler {
    /// Returns the name that messages use.
    fn get_name(&self) -> &'static str;

    /// Returns the job ID, or `None` outside a job of this scheduler.
    fn get_job_id(&self) -> Option<String>;

    /// Returns the job's hosts, or `None` outside a job of this scheduler.
    fn read_allocation(&self) -> Result<Option<Allocation>>;

    /// Returns the cluster's switch topology. Without one, the launch probes the network.
    fn query_topology(&self) -> Option<SlurmTopology> {
        None
    }

    /// Creates an allocation whose source is this scheduler.
    fn create_allocation(&self, entries: Vec<HostSlots>) -> Result<Allocation> {
        Allocation::new(entries, AllocationSource::Scheduler(self.get_name()))
    }
}

/// Returns the value of the first variable in `names` that is set and not blank.
pub(super) fn get_variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok().filter(|value| !value.trim().is_empty()))
}

/// Applies `parse` to the value that [`get_variable`] selects. An error names that variable.
pub(super) fn parse_variable<T>(names: &[&str], parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    for name in names {
        if let Some(value) = get_variable(&[name]) {
            return parse(&value).map(Some).map_err(|error| error.with_context(name));
        }
    }
    Ok(None)
}

/// Parses the value that [`get_variable`] selects as a slot count.
pub(super) fn parse_count_variable(names: &[&str]) -> Result<Option<usize>> {
    parse_variable(names, parse_slot_count)
}
