//! Individuals and populations.

use gamap_model::mapping::ConvergencePoint;

/// A solution and its cost. Lower is better.
#[derive(Clone, Debug, PartialEq)]
pub struct Individual {
    /// The solution, in the problem's own encoding.
    pub genes: Vec<u32>,
    /// The value of the objective, which is nonnegative.
    pub cost: f64,
}

/// The individuals of one island.
pub(super) struct Population {
    /// Never empty. Sorted by ascending cost, except where `select_diverse_survivors` defers an individual.
    pub members: Vec<Individual>,
    pub generation: u64,
    /// The number of calls to `Problem::create_initial_individual` that have been scheduled.
    pub initial_individual_count: usize,
    /// The lowest cost in generation 0.
    pub initial_best_cost: f64,
}

impl Population {
    pub fn get_best(&self) -> &Individual {
        &self.members[0]
    }

    pub fn to_convergence_point(&self) -> ConvergencePoint {
        ConvergencePoint { generation: self.generation, value: self.get_best().cost }
    }
}

/// Sorts by ascending cost. The sort is stable, which callers use to break ties.
pub(super) fn sort_by_cost(mut individuals: Vec<Individual>) -> Vec<Individual> {
    individuals.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    individuals
}
