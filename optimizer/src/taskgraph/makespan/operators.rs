//! The genetic operators for the makespan. The genes are the assignment, followed by the order.

use gamap_model::taskgraph::Workload;
use rand::RngExt;

use super::{
    annealing::{CoolingSchedule, anneal_plan},
    list_scheduling::{
        EvaluatedPlan, ProcessorSelection, SuccessorPriority, build_list_schedule, order_by_upward_rank,
        order_depth_first, reschedule_plan, run_heft, run_heft_until, schedule_fixed_assignment,
    },
};
use crate::{
    ga::{Individual, OperatorContext},
    parameters::scheduling::SchedulingParameters,
    taskgraph::{
        Plan,
        budget::SearchBudget,
        objective::{ObjectiveOperators, compute_mean_task_duration},
        sampling::{sample_element, sample_index, sample_log_uniform},
    },
};

/// The operators that minimize the makespan.
pub struct MakespanOperators<'a> {
    workload: Workload<'a>,
    budget: SearchBudget,
    parameters: &'a SchedulingParameters,
    /// The estimated cost of one list-scheduling pass, in steps of about a nanosecond.
    steps_per_pass: usize,
}

impl<'a> MakespanOperators<'a> {
    pub fn new(workload: Workload<'a>, budget: SearchBudget, parameters: &'a SchedulingParameters) -> Self {
        // A task costs as much as 4 edges, and an edge 24 steps plus one per processor.
        let edge_equivalents = 4 * workload.graph.task_count() + workload.get_predecessors().edge_count();
        let steps_per_pass = edge_equivalents * (24 + workload.processors.processor_count());
        Self { workload, budget, parameters, steps_per_pass }
    }

    /// Runs list scheduling with a random direction, order and locality weight, and then `pass_count` reschedulings.
    fn build_random_schedule(&self, pass_count: usize, context: &mut OperatorContext) -> EvaluatedPlan {
        let parameters = &self.parameters.list_scheduling;
        let OperatorContext { rng, stop_condition, .. } = context;
        let is_reversed = rng.random();
        let workload = if is_reversed { self.workload.reverse_edges() } else { self.workload };
        let order = match sample_index(rng, 2 + parameters.upward_rank_weight) {
            0 => order_depth_first(workload, SuccessorPriority::First),
            1 => order_depth_first(workload, SuccessorPriority::Last),
            _ => order_by_upward_rank(workload, sample_log_uniform(rng, parameters.distance_scale)),
        };
        // Annealing seldom moves a task that many others depend on, so the first task's processor must vary here.
        let preferred_processor = sample_index(rng, workload.processors.processor_count());
        let selection = ProcessorSelection::EarliestFinish {
            locality_weight: sample_element(rng, &parameters.locality_weights),
            expected_assignment: None,
            preferred_processor,
        };
        let plan = build_list_schedule(workload, &order, selection, stop_condition);
        let plan = if is_reversed { plan.into_reversed() } else { plan };
        let locality_weight = sample_element(rng, &parameters.locality_weights);
        reschedule_plan(self.workload, plan, pass_count, locality_weight, stop_condition)
    }
}

impl ObjectiveOperators for MakespanOperators<'_> {
    fn create_baseline_individual(&self) -> Option<Individual> {
        let [heft_individual, serial_individual] = [run_heft(self.workload), Plan::new_serial(self.workload)]
            .map(|plan| self.evaluate_genes(encode_plan(plan)));
        Some(select_better(heft_individual, serial_individual))
    }

    fn construct_genes(&self, index: usize, context: &mut OperatorContext) -> Vec<u32> {
        let parameters = &self.parameters.list_scheduling;
        let count_passes = |step_budget: usize| step_budget / self.steps_per_pass;
        let pass_count =
            parameters.rescheduling_pass_count.clamp_count(count_passes(parameters.rescheduling_step_budget));
        if index == 1 {
            let plan = run_heft_until(self.workload, context.stop_condition);
            return encode_plan(reschedule_plan(self.workload, plan, pass_count, 0.0, context.stop_condition).plan);
        }
        let schedule_count = if context.generation == 0 {
            count_passes(parameters.initial_step_budget).min(parameters.max_initial_schedule_count)
        } else {
            count_passes(parameters.step_budget)
                .min(1 << sample_index(&mut context.rng, parameters.schedule_count_bits))
        };
        let mut best = self.build_random_schedule(pass_count, context);
        for _ in 1..schedule_count {
            if context.stop_condition.should_stop() {
                break;
            }
            let candidate = self.build_random_schedule(pass_count, context);
            if candidate.makespan < best.makespan {
                best = candidate;
            }
        }
        encode_plan(best.plan)
    }

    /// Returns the best of several one-point order crossovers, in which the parents alternate roles.
    fn recombine_genes(&self, first: &[u32], second: &[u32], context: &mut OperatorContext) -> Vec<u32> {
        let parents = [first, second].map(|genes| self.decode_plan(genes.to_vec()));
        let children = (0..self.parameters.list_scheduling.crossover_trial_count).map(|trial| {
            let prefix_length = sample_index(&mut context.rng, self.workload.graph.task_count());
            let child = splice_plans(&parents[trial % 2], &parents[1 - trial % 2], prefix_length);
            self.evaluate_genes(encode_plan(child))
        });
        children.reduce(select_better).map_or_else(|| first.to_vec(), |child| child.genes)
    }

    fn evaluate_genes(&self, genes: Vec<u32>) -> Individual {
        let plan = self.decode_plan(genes);
        Individual { cost: plan.makespan(self.workload), genes: encode_plan(plan) }
    }

    fn improve_and_evaluate(&self, genes: Vec<u32>, context: &mut OperatorContext) -> Individual {
        let original = self.evaluate_genes(genes);
        if context.generation == 0 {
            return original;
        }
        let parameters = &self.parameters.makespan_annealing;
        let rng = &mut context.rng;
        let relative_softness = sample_log_uniform(rng, parameters.softness);
        let cooling = CoolingSchedule {
            softness: compute_mean_task_duration(self.workload) * relative_softness,
            temperature: sample_log_uniform(rng, parameters.temperature) / relative_softness.sqrt(),
            locality_weight: sample_log_uniform(rng, parameters.locality_weight),
        };
        let pass_count = parameters.pass_count.clamp_count(parameters.step_budget / self.workload.graph.task_count())
            * self.parameters.effort.get_length_multiplier(context.generation);
        let budget = self.budget.start_run(parameters.time_fraction, pass_count, context.stop_condition);
        let plan = self.decode_plan(original.genes.clone());
        let annealed = anneal_plan(self.workload, plan, cooling, self.parameters, &budget, rng);
        select_better(self.evaluate_genes(encode_plan(annealed)), original)
    }

    fn compute_lower_bound(&self) -> f64 {
        self.workload.compute_makespan_bound()
    }

    fn decode_plan(&self, mut genes: Vec<u32>) -> Plan {
        let order = genes.split_off(self.workload.graph.task_count());
        if order.is_empty() {
            schedule_fixed_assignment(self.workload, &genes)
        } else {
            Plan { assignment: genes, order }
        }
    }
}

fn encode_plan(plan: Plan) -> Vec<u32> {
    [plan.assignment, plan.order].concat()
}

/// Takes the first `prefix_length` tasks of `prefix_parent` with their processors and order, and the processors and
/// relative order of the other tasks from `suffix_parent`.
fn splice_plans(prefix_parent: &Plan, suffix_parent: &Plan, prefix_length: usize) -> Plan {
    let mut order = prefix_parent.order[..prefix_length].to_vec();
    let mut assignment = suffix_parent.assignment.clone();
    let mut is_in_prefix = vec![false; assignment.len()];
    for &task in &order {
        assignment[task as usize] = prefix_parent.assignment[task as usize];
        is_in_prefix[task as usize] = true;
    }
    order.extend(suffix_parent.order.iter().filter(|&&task| !is_in_prefix[task as usize]));
    Plan { assignment, order }
}

/// Returns the individual with the lower cost, or `first` on a tie.
fn select_better(first: Individual, second: Individual) -> Individual {
    if second.cost < first.cost { second } else { first }
}
