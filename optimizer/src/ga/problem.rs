//! The interface between the engine and an optimization problem.

use super::{Individual, StopCondition};

/// The random number generator of every search.
pub type Rng = rand::rngs::SmallRng;

/// The state that the engine passes to an operator.
pub struct OperatorContext<'a> {
    /// The random stream of the current task.
    pub rng: Rng,
    /// The current generation. The initial population is generation 0.
    pub generation: u64,
    /// A long-running operator polls this, and returns its best solution so far once it is met.
    pub stop_condition: &'a StopCondition<'a>,
}

/// The genetic operators of one optimization problem.
pub trait Problem: Sync {
    /// Creates the `index`-th individual that has no parents. The lowest indices should be fast, reliable heuristics.
    fn create_initial_individual(&self, index: usize, context: &mut OperatorContext) -> Individual;

    /// Recombines two parents, and returns the genes of one or two children.
    fn apply_crossover(&self, first: &Individual, second: &Individual, context: &mut OperatorContext) -> Vec<Vec<u32>>;

    /// Applies a random change to the genes of a child.
    fn apply_mutation(&self, genes: &mut Vec<u32>, context: &mut OperatorContext);

    /// Evaluates a child, after improving it by local search if the problem has one.
    fn improve_and_evaluate(&self, genes: Vec<u32>, context: &mut OperatorContext) -> Individual;

    /// Combines the improvements of two evaluated individuals, if the problem can do so without local search.
    fn merge_individuals(&self, _first: &Individual, _second: &Individual) -> Option<Individual> {
        None
    }

    /// Returns a distance from 0, for equivalent genes, to 1. The default is the normalized Hamming distance.
    fn compute_distance(&self, first: &[u32], second: &[u32]) -> f64 {
        let difference_count = first.iter().zip(second).filter(|(a, b)| a != b).count();
        difference_count as f64 / first.len().max(1) as f64
    }

    /// Returns a lower bound on the cost. The search stops when it reaches the bound.
    fn get_lower_bound(&self) -> f64 {
        0.0
    }
}
