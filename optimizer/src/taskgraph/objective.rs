//! The interface that each scheduling objective implements.
//!
//! Gene i is the processor of task i. An objective may append more genes.

use gamap_model::taskgraph::Workload;

use super::Plan;
use crate::ga::{Individual, OperatorContext};

/// The `index` of [`ObjectiveOperators::construct_genes`] that always selects the randomized construction.
pub const RANDOMIZED_INDEX: usize = usize::MAX;

/// The problem-specific operators of one objective. Every method that takes genes also accepts a bare assignment.
pub trait ObjectiveOperators: Sync {
    /// Returns the individual that every initial population contains, if the objective guarantees a baseline.
    fn create_baseline_individual(&self) -> Option<Individual>;
    /// Constructs the genes of the `index`-th initial individual by a heuristic, which is fast in generation 0.
    fn construct_genes(&self, index: usize, context: &mut OperatorContext) -> Vec<u32>;
    /// Implements `Crossover::Structured`.
    fn recombine_genes(&self, first: &[u32], second: &[u32], context: &mut OperatorContext) -> Vec<u32>;
    /// Evaluates `genes` without local search.
    fn evaluate_genes(&self, genes: Vec<u32>) -> Individual;
    /// Improves `genes` by simulated annealing, and evaluates the result.
    fn improve_and_evaluate(&self, genes: Vec<u32>, context: &mut OperatorContext) -> Individual;
    /// Returns a lower bound on the cost.
    fn compute_lower_bound(&self) -> f64;
    /// Returns the plan that `genes` encode.
    fn decode_plan(&self, genes: Vec<u32>) -> Plan;
}

/// Returns the mean work divided by the mean speed, which is the unit of the annealers' temperatures.
pub fn compute_mean_task_duration(workload: Workload) -> f64 {
    let Workload { graph, processors, .. } = workload;
    let mean_speed = processors.get_speeds().iter().sum::<f64>() / processors.processor_count() as f64;
    graph.get_total_work() / graph.task_count() as f64 / mean_speed
}
