//! PBS, and Cobalt, which writes the same node file.

use std::path::Path;

use gamap_io::{Result, files::parse_text_file};

use super::scheduler::{Scheduler, get_variable, parse_count_variable};
use crate::allocation::{Allocation, parse_host_entries};

pub(super) struct Pbs;

impl Scheduler for Pbs {
    fn get_name(&self) -> &'static str {
        "PBS"
    }

    fn get_job_id(&self) -> Option<String> {
        get_variable(&["PBS_JOBID"])
    }

    fn read_allocation(&self) -> Result<Option<Allocation>> {
        let Some(file) = get_variable(&["PBS_NODEFILE", "COBALT_NODEFILE"]) else { return Ok(None) };
        let mut allocation =
            parse_text_file(Path::new(&file), |text| self.create_allocation(parse_host_entries(text)?))?;
        // Some sites list each node once, instead of once per slot.
        if let Some(slots_per_node) = parse_count_variable(&["PBS_PPN", "PBS_NUM_PPN"])? {
            allocation.set_default_slot_count(slots_per_node);
        }
        Ok(Some(allocation))
    }
}
