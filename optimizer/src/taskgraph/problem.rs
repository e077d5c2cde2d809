//! Task-graph scheduling as a problem of the genetic engine.

use gamap_model::taskgraph::Workload;

use super::{
    Crossover, Mutation, Operators, Start,
    classic::{cross_assignments, mutate_assignment, sample_assignment},
    objective::{ObjectiveOperators, RANDOMIZED_INDEX},
};
use crate::ga::{Individual, OperatorContext, Problem};

/// A cost within this relative tolerance of the lower bound differs from it only by rounding error.
const BOUND_TOLERANCE: f64 = 1e-12;

/// Dispatches each operator to the published implementation or to the objective's own, as [`Operators`] selects.
pub struct SchedulingProblem<'a> {
    objective: &'a dyn ObjectiveOperators,
    operators: Operators,
    task_count: usize,
    /// The prefix sums of the processors' sampling weights in a random initial assignment.
    cumulative_weights: Vec<f64>,
    lower_bound: f64,
}

impl<'a> SchedulingProblem<'a> {
    pub fn new(workload: Workload, objective: &'a dyn ObjectiveOperators, operators: Operators) -> Self {
        let mut total_weight = 0.0;
        let cumulative_weights = workload.processors.get_speeds().iter().map(|&speed| {
            total_weight += if operators.start == Start::Weighted { speed } else { 1.0 };
            total_weight
        });
        Self {
            objective,
            operators,
            task_count: workload.graph.task_count(),
            cumulative_weights: cumulative_weights.collect(),
            lower_bound: objective.compute_lower_bound() * (1.0 + BOUND_TOLERANCE),
        }
    }
}

impl Problem for SchedulingProblem<'_> {
    fn create_initial_individual(&self, index: usize, context: &mut OperatorContext) -> Individual {
        if index == 0
            && let Some(baseline) = self.objective.create_baseline_individual()
        {
            return baseline;
        }
        let genes = match self.operators.start {
            Start::Seeded => self.objective.construct_genes(index, context),
            Start::Random | Start::Weighted => {
                sample_assignment(self.task_count, &self.cumulative_weights, &mut context.rng)
            }
        };
        self.improve_and_evaluate(genes, context)
    }

    fn apply_crossover(&self, first: &Individual, second: &Individual, context: &mut OperatorContext) -> Vec<Vec<u32>> {
        if self.operators.crossover == Crossover::Structured {
            return vec![self.objective.recombine_genes(&first.genes, &second.genes, context)];
        }
        let [mut first, mut second] = [first, second].map(|parent| parent.genes[..self.task_count].to_vec());
        cross_assignments(self.operators.crossover, &mut first, &mut second, &mut context.rng);
        vec![first, second]
    }

    fn apply_mutation(&self, genes: &mut Vec<u32>, context: &mut OperatorContext) {
        if self.operators.mutation == Mutation::Rebuild {
            *genes = self.objective.construct_genes(RANDOMIZED_INDEX, context);
            return;
        }
        genes.truncate(self.task_count);
        let rate = self.operators.mutation_rate.unwrap_or(1.0 / self.task_count as f64);
        let processor_count = self.cumulative_weights.len();
        mutate_assignment(self.operators.mutation, rate, processor_count, genes, &mut context.rng);
    }

    fn improve_and_evaluate(&self, genes: Vec<u32>, context: &mut OperatorContext) -> Individual {
        if self.operators.local_search {
            self.objective.improve_and_evaluate(genes, context)
        } else {
            self.objective.evaluate_genes(genes)
        }
    }

    fn get_lower_bound(&self) -> f64 {
        self.lower_bound
    }
}
