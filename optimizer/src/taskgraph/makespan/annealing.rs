//! The local search for the makespan: simulated annealing in alternating forward and backward passes.

use gamap_model::taskgraph::Workload;
use rand::RngExt;

use super::{moves::MoveGenerator, soft_makespan::SoftMakespanEvaluator};
use crate::{
    ga::Rng,
    parameters::scheduling::{MakespanAnnealingParameters, SchedulingParameters},
    taskgraph::{Plan, budget::RunBudget, sampling::sample_acceptance_threshold},
};

/// The number of tasks between two checks of the stop condition, which reads the clock.
const STOP_CHECK_INTERVAL: usize = 256;

/// The values that decay during a run.
#[derive(Clone, Copy, Debug)]
pub struct CoolingSchedule {
    /// The difference in length that multiplies a path's weight in the soft makespan by e.
    pub softness: f64,
    /// The temperature, in units of the softness.
    pub temperature: f64,
    /// The weight of the total transfer time. It keeps adjacent tasks together where no critical path requires that yet.
    pub locality_weight: f64,
}

impl CoolingSchedule {
    /// Returns the values at `progress` from 0 to 1, given that `self` holds those at 0.
    fn apply_decay(self, progress: f64, parameters: &MakespanAnnealingParameters) -> Self {
        // The final quench optimizes the short tasks, which the softness has hidden until then.
        let softness_exponent = progress + progress.powi(parameters.softness_quench_exponent);
        let locality_fade = 1.0 - progress.powi(parameters.locality_fade_exponent);
        Self {
            softness: self.softness * parameters.final_softness_fraction.powf(softness_exponent),
            temperature: self.temperature * parameters.final_temperature_fraction.powf(progress),
            locality_weight: self.locality_weight * parameters.final_locality_fraction.powf(progress) * locality_fade,
        }
    }
}

/// Anneals `plan`, and returns the plan with the lowest makespan at the end of a pass.
pub fn anneal_plan(
    workload: Workload,
    plan: Plan,
    cooling: CoolingSchedule,
    parameters: &SchedulingParameters,
    budget: &RunBudget,
    rng: &mut Rng,
) -> Plan {
    let moves_per_task = parameters.makespan_annealing.moves_per_task;
    let (mut best_plan, mut best_makespan) = (plan.clone(), f64::INFINITY);
    let mut generator = MoveGenerator::new(workload.processors.processor_count(), parameters.moves);
    let mut evaluator = SoftMakespanEvaluator::new(workload, plan);
    for pass in 0.. {
        let makespan = sort_order_by_time(evaluator.workload, &mut evaluator.plan, rng.random());
        if pass > 0 && makespan < best_makespan {
            let plan = evaluator.plan.clone();
            best_plan = if pass % 2 == 1 { plan.into_reversed() } else { plan };
            best_makespan = makespan;
        }
        let progress = budget.get_progress(pass);
        if progress == 1.0 {
            break;
        }
        let CoolingSchedule { softness, temperature, locality_weight } =
            cooling.apply_decay(progress, &parameters.makespan_annealing);
        evaluator.begin_pass(softness);
        while evaluator.cut < evaluator.plan.order.len() {
            if (evaluator.cut + 1).is_multiple_of(STOP_CHECK_INTERVAL) && budget.should_stop() {
                break;
            }
            for _ in 0..moves_per_task {
                if let Some(candidate) = generator.sample_move(&evaluator, rng) {
                    evaluator.try_move(candidate, locality_weight, sample_acceptance_threshold(rng, temperature));
                }
            }
            evaluator.advance_cut();
        }
        evaluator.reverse_direction();
    }
    best_plan
}

/// Sorts the order by a time between each task's earliest (`lateness` 0) and latest (`lateness` 1), and returns the
/// makespan. The schedule is unchanged, but the order decides where a moved task falls on its new processor.
fn sort_order_by_time(workload: Workload, Plan { assignment, order }: &mut Plan, lateness: f64) -> f64 {
    let forward = workload.compute_timing(assignment, order);
    order.reverse();
    let backward = workload.reverse_edges().compute_timing(assignment, order);
    let compute_sort_key = |task: usize| {
        (1.0 - lateness) * (forward.starts[task] + forward.finishes[task])
            - lateness * (backward.starts[task] + backward.finishes[task])
    };
    let mut keyed_tasks: Vec<_> = order.iter().rev().map(|&task| (compute_sort_key(task as usize), task)).collect();
    keyed_tasks.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (entry, (_, task)) in order.iter_mut().zip(keyed_tasks) {
        *entry = task;
    }
    forward.makespan
}
