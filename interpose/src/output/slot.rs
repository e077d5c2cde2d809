//! The CPUs and GPUs that the launcher gave this rank.

use gamap_dump::Slot;
use gamap_host::{CpuSet, count_visible_gpus};

use crate::runtime::get_initial_affinity;

/// Reads the slot, on the thread that has just initialized MPI. `pre_init_cpus` is its affinity before that call.
pub fn read_slot(pre_init_cpus: &CpuSet) -> Slot {
    let current_cpus = CpuSet::get_thread_affinity().unwrap_or_default();
    // Under a launcher other than its own, an MPI may bind the rank during initialization.
    let is_bound_by_mpi = current_cpus != *pre_init_cpus;
    let launch_cpus = if is_bound_by_mpi { Some(current_cpus.clone()) } else { get_initial_affinity() };
    Slot {
        has_launch_cpus: launch_cpus.is_some(),
        cpus: launch_cpus.unwrap_or(current_cpus).as_slice().to_vec(),
        gpu_count: count_visible_gpus(),
    }
}
