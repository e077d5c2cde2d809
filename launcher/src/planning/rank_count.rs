//! A mapping is valid for one rank count. These checks compare it with the command and the allocation.

use std::fmt;

use gamap_io::{Error, ErrorKind, Result, bail};
use gamap_model::Mapping;

use crate::{
    allocation::Allocation,
    layout::JobHost,
    program::{Program, count_ranks},
};

/// More ranks per local CPU indicate a mistake, such as a missing hostfile, and not a trial run.
const MAX_RANKS_PER_LOCAL_CPU: usize = 32;

/// Checks that the rank counts of `programs` add up to the mapping's.
pub(crate) fn check_programs(mapping: &Mapping, programs: &[Program]) -> Result<()> {
    let requested_count = count_ranks(programs);
    if requested_count != mapping.units.len() {
        let mismatch = format_args!("the command requests {requested_count}");
        return Err(create_mismatch_error(mapping, mismatch, requested_count));
    }
    Ok(())
}

/// Checks the allocation's size. A batch job with more tasks than ranks requires an explicit rank count.
pub(crate) fn check_allocation(mapping: &Mapping, allocation: &Allocation, has_explicit_count: bool) -> Result<()> {
    let (rank_count, source) = (mapping.units.len(), &allocation.source);
    match (allocation.task_count, allocation.slot_count()) {
        (Some(task_count), _) if task_count < rank_count => {
            Err(create_mismatch_error(mapping, format_args!("{source} has {task_count} tasks"), task_count))
        }
        (Some(task_count), _) if task_count > rank_count && !has_explicit_count => {
            let mismatch = format_args!("{source} has {task_count} tasks (-n {rank_count} would use a subset)");
            Err(create_mismatch_error(mapping, mismatch, task_count))
        }
        (_, Some(slot_count)) if slot_count < rank_count => {
            Err(create_mismatch_error(mapping, format_args!("{source} has {slot_count} slots"), slot_count))
        }
        _ => Ok(()),
    }
}

/// Checks that `local_host` can run all ranks of a mapping for a synthetic machine.
pub(crate) fn check_local_host(mapping: &Mapping, local_host: &JobHost) -> Result<()> {
    let (rank_count, cpu_count) = (mapping.units.len(), local_host.description.allowed_cpus.len());
    if rank_count > cpu_count * MAX_RANKS_PER_LOCAL_CPU {
        bail!(
            LimitExceeded,
            "the mapping names no hosts and has {rank_count} ranks for {cpu_count} local CPUs; expected at most \
             {MAX_RANKS_PER_LOCAL_CPU} ranks per CPU; set --hostfile, or launch inside a batch job"
        );
    }
    Ok(())
}

fn create_mismatch_error(mapping: &Mapping, mismatch: fmt::Arguments, other_count: usize) -> Error {
    let rank_count = mapping.units.len();
    let message = format_args!(
        "the mapping is for {rank_count} ranks, but {mismatch}; run with {rank_count} ranks, or trace again with \
         `gamap-launch --trace -n {other_count} PROGRAM` and rerun gamap-opt"
    );
    Error::new(ErrorKind::Inconsistent, message)
}
