//! IBM Spectrum LSF.

use std::path::Path;

use gamap_io::{Result, bail, files::parse_text_file};

use super::scheduler::{Scheduler, get_variable, parse_variable};
use crate::allocation::{Allocation, HostSlots, parse_host_entries, parse_slot_count};

pub(super) struct Lsf;

impl Scheduler for Lsf {
    fn get_name(&self) -> &'static str {
        "LSF"
    }

    fn get_job_id(&self) -> Option<String> {
        get_variable(&["LSB_JOBID"])
    }

    fn read_allocation(&self) -> Result<Option<Allocation>> {
        let allocation = parse_variable(&["LSB_MCPU_HOSTS"], |list| self.create_allocation(parse_host_pairs(list)?))?;
        if allocation.is_some() {
            return Ok(allocation);
        }
        if let Some(file) = get_variable(&["LSB_DJOB_HOSTFILE"]) {
            let parse_hostfile = |text: &str| self.create_allocation(parse_host_entries(text)?);
            return parse_text_file(Path::new(&file), parse_hostfile).map(Some);
        }
        parse_variable(&["LSB_HOSTS"], |list| {
            let entries = list.split_whitespace().map(|name| HostSlots { name: name.to_owned(), slot_count: Some(1) });
            self.create_allocation(entries.collect())
        })
    }
}

/// Parses alternating hostnames and slot counts: `n0 4 n1 4`.
fn parse_host_pairs(list: &str) -> Result<Vec<HostSlots>> {
    let mut entries = Vec::new();
    let mut tokens = list.split_whitespace();
    while let Some(name) = tokens.next() {
        let Some(count) = tokens.next() else {
            bail!(Syntax, "host {name} has no slot count; expected pairs such as `n0 4 n1 4`");
        };
        entries.push(HostSlots { name: name.to_owned(), slot_count: Some(parse_slot_count(count)?) });
    }
    Ok(entries)
}
