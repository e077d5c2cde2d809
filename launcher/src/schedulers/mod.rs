//! Batch schedulers. To add one, implement `Scheduler` in a new file and list it in `SCHEDULERS`.

mod lsf;
mod pbs;
mod scheduler;
pub(crate) mod slurm;

use gamap_formats::slurm::SlurmTopology;
use gamap_io::Result;

use self::scheduler::Scheduler;
use crate::allocation::Allocation;

/// The supported schedulers, in order of precedence.
const SCHEDULERS: [&dyn Scheduler; 3] = [&slurm::Slurm, &pbs::Pbs, &lsf::Lsf];

/// Returns the allocation of the enclosing batch job, if any.
pub(crate) fn detect_allocation() -> Result<Option<Allocation>> {
    SCHEDULERS.iter().find_map(|scheduler| scheduler.read_allocation().transpose()).transpose()
}

/// Returns the ID of the enclosing batch job, if any.
pub(crate) fn detect_job_id() -> Option<String> {
    SCHEDULERS.iter().find_map(|scheduler| scheduler.get_job_id())
}

/// Returns the switch topology that the scheduler of the enclosing batch job has, if any.
pub(crate) fn query_topology() -> Option<SlurmTopology> {
    SCHEDULERS.iter().find(|scheduler| scheduler.get_job_id().is_some())?.query_topology()
}
