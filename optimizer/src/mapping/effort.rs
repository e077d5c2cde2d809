//! The work of each operator. It grows with the generation, which makes the search an anytime algorithm.

use crate::parameters::mapping::EffortParameters;

/// The work spent on each cut of a partition.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    /// Each bisection is the best of this many.
    pub bisection_attempts: usize,
    /// The sweeps of each annealing run.
    pub sweeps: usize,
    /// How often each large block is repartitioned together with a few adjacent ones.
    pub repartition_rounds: usize,
}

impl Effort {
    /// One attempt and no refinement, for the first mapping.
    pub const MIN: Self = Self { bisection_attempts: 1, sweeps: 0, repartition_rounds: 0 };

    pub fn from_generation(generation: u64, parameters: &EffortParameters) -> Self {
        let stage = generation.min(parameters.max_generation) as usize;
        let growth = (stage as f64 / parameters.generations_per_doubling).exp2();
        Self {
            bisection_attempts: (1 + stage).min(parameters.max_bisection_attempts),
            sweeps: (f64::from(parameters.base_sweeps) * growth) as usize,
            repartition_rounds: stage.min(parameters.max_repartition_rounds),
        }
    }
}

/// Returns the sweeps of swap annealing. The whole network cools at once, so one long run beats many short ones.
pub(crate) fn compute_swap_sweeps(generation: u64, rank_count: usize, parameters: &EffortParameters) -> usize {
    const MAX_DOUBLINGS: u64 = 20;
    (parameters.base_swap_sweeps << generation.min(MAX_DOUBLINGS)).min(parameters.max_swap_sweeps_per_rank * rank_count)
}
