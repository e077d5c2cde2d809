//! The environment variables that MPI launchers set.

use std::env;

/// A batch script has `SLURM_NTASKS` too, but only the tasks of a job step have `SLURM_STEP_NUM_TASKS`.
const RANK_COUNT_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Returns the rank count that the launcher reports, if a launcher started this process.
pub fn get_launched_rank_count() -> Option<usize> {
    RANK_COUNT_VARIABLES.iter().find_map(|name| env::var(name).ok()?.parse().ok())
}
