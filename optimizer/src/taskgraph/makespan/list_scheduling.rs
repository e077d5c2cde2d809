//! Insertion-based list scheduling: HEFT, its variants, and backward-forward rescheduling.

use gamap_model::taskgraph::Workload;

use super::idle_intervals::IdleIntervals;
use crate::{ga::StopCondition, taskgraph::Plan};

/// The number of tasks between two checks of the stop condition, which reads the clock.
const STOP_CHECK_INTERVAL: usize = 1024;

/// The rule by which list scheduling selects each task's processor.
#[derive(Clone, Copy)]
pub enum ProcessorSelection<'a> {
    /// Use the given assignment.
    Fixed(&'a [u32]),
    /// Minimize the finish time plus `locality_weight` times the transfer time of the task's edges.
    EarliestFinish {
        locality_weight: f64,
        /// The processors assumed for successors. Without it, outgoing edges are ignored.
        expected_assignment: Option<&'a [u32]>,
        /// A tie goes to the first processor in cyclic order from this index.
        preferred_processor: usize,
    },
}

/// Which of the successors that become ready together comes next in a depth-first order.
#[derive(Clone, Copy, PartialEq)]
pub enum SuccessorPriority {
    First,
    Last,
}

/// A plan and its makespan.
pub struct EvaluatedPlan {
    pub plan: Plan,
    pub makespan: f64,
}

/// Runs Heterogeneous Earliest Finish Time list scheduling, with insertion (Topcuoglu, Hariri and Wu, 2002).
pub fn run_heft(workload: Workload) -> Plan {
    run_heft_until(workload, &StopCondition::default())
}

/// Runs HEFT, or returns the serial plan if `stop_condition` is met first.
pub fn run_heft_until(workload: Workload, stop_condition: &StopCondition) -> Plan {
    let selection =
        ProcessorSelection::EarliestFinish { locality_weight: 0.0, expected_assignment: None, preferred_processor: 0 };
    build_list_schedule(workload, &order_by_upward_rank(workload, 1.0), selection, stop_condition)
}

/// Orders the tasks by descending upward rank, at the mean time per unit of work and `distance_scale` times the mean
/// distance.
pub fn order_by_upward_rank(workload: Workload, distance_scale: f64) -> Vec<u32> {
    let processors = workload.processors;
    let count = processors.processor_count();
    let time_per_work = processors.get_speeds().iter().map(|speed| 1.0 / speed).sum::<f64>() / count as f64;
    let row_sums = (0..count as u32).map(|processor| processors.get_distances(processor).iter().sum::<f64>());
    let distance = distance_scale * row_sums.sum::<f64>() / (count * (count - 1)).max(1) as f64;
    order_by_bottom_level(workload, |task| workload.graph.get_work()[task as usize] * time_per_work, |_, _| distance)
}

/// Completes `assignment` to a plan, by list scheduling in order of the exact bottom levels.
pub fn schedule_fixed_assignment(workload: Workload, assignment: &[u32]) -> Plan {
    let get_processor = |task: u32| assignment[task as usize];
    let get_duration = |task| workload.get_duration(task, get_processor(task));
    let get_distance = |from, to| workload.processors.get_distances(get_processor(from))[get_processor(to) as usize];
    let order = order_by_bottom_level(workload, get_duration, get_distance);
    build_list_schedule(workload, &order, ProcessorSelection::Fixed(assignment), &StopCondition::default())
}

/// Orders the tasks by descending bottom level: the length of the longest path from a task's start to an exit.
fn order_by_bottom_level(
    workload: Workload,
    get_duration: impl Fn(u32) -> f64,
    get_distance: impl Fn(u32, u32) -> f64,
) -> Vec<u32> {
    let mut order = workload.get_topological_order();
    let mut levels = vec![0.0; order.len()];
    for &task in order.iter().rev() {
        let successors = workload.get_successors().get_neighbors(task).iter();
        let path_lengths =
            successors.map(|edge| edge.volume * get_distance(task, edge.task) + levels[edge.task as usize]);
        levels[task as usize] = get_duration(task) + path_lengths.fold(0.0, f64::max);
    }
    // The sort is stable, so that a task with zero work stays ahead of its successors.
    order.sort_by(|&a, &b| levels[b as usize].total_cmp(&levels[a as usize]));
    order
}

/// Returns a depth-first topological order (Kahn's algorithm with a stack), which keeps chains and rows contiguous.
pub fn order_depth_first(workload: Workload, priority: SuccessorPriority) -> Vec<u32> {
    let tasks = 0..workload.graph.task_count() as u32;
    let mut in_degrees: Vec<usize> =
        tasks.clone().map(|task| workload.get_predecessors().get_neighbors(task).len()).collect();
    let mut ready_stack: Vec<u32> = tasks.rev().filter(|&task| in_degrees[task as usize] == 0).collect();
    let mut order = Vec::with_capacity(in_degrees.len());
    while let Some(task) = ready_stack.pop() {
        order.push(task);
        let previous_length = ready_stack.len();
        for successor in workload.get_successors().get_neighbors(task) {
            in_degrees[successor.task as usize] -= 1;
            if in_degrees[successor.task as usize] == 0 {
                ready_stack.push(successor.task);
            }
        }
        if priority == SuccessorPriority::First
            && let [first, .., last] = &mut ready_stack[previous_length..]
        {
            std::mem::swap(first, last);
        }
    }
    order
}

/// Inserts each task of `order` into the earliest slot of the processor that `selection` chooses. Returns the serial
/// plan if `stop_condition` is met first.
pub fn build_list_schedule(
    workload: Workload,
    order: &[u32],
    selection: ProcessorSelection,
    stop_condition: &StopCondition,
) -> Plan {
    let (processors, work) = (workload.processors, workload.graph.get_work());
    let min_work = work.iter().copied().fold(f64::INFINITY, f64::min);
    let mut scheduler = ListScheduler::new(workload);
    for (index, &task) in order.iter().enumerate() {
        if (index + 1).is_multiple_of(STOP_CHECK_INTERVAL) && stop_condition.should_stop() {
            return Plan::new_serial(workload);
        }
        let (processor, ready_time) = match selection {
            ProcessorSelection::Fixed(assignment) => {
                let processor = assignment[task as usize];
                (processor, scheduler.compute_ready_time(task, processor))
            }
            ProcessorSelection::EarliestFinish { locality_weight, expected_assignment, preferred_processor } => {
                scheduler.update_ready_times(task);
                if locality_weight > 0.0 {
                    scheduler.update_penalties(task, locality_weight, expected_assignment);
                }
                let processor = scheduler.select_processor(work[task as usize], preferred_processor);
                (processor as u32, scheduler.ready_times[processor])
            }
        };
        let duration = workload.get_duration(task, processor);
        let idle_intervals = &mut scheduler.idle_intervals[processor as usize];
        let slot = idle_intervals.find_earliest_slot(ready_time, duration);
        idle_intervals.occupy_slot(slot, duration, min_work / processors.get_speeds()[processor as usize]);
        scheduler.assignment[task as usize] = processor;
        scheduler.task_times[task as usize] = TaskTimes { start: slot.start, finish: slot.start + duration };
    }
    let mut order = order.to_vec();
    // Rescheduling needs the reversed order to have the latest finish first. Nonnegative floats sort as their bits do.
    order.sort_by_cached_key(|&task| {
        let TaskTimes { start, finish } = scheduler.task_times[task as usize];
        (finish.to_bits(), start.to_bits())
    });
    Plan { assignment: scheduler.assignment, order }
}

#[derive(Clone, Copy, Default)]
struct TaskTimes {
    start: f64,
    finish: f64,
}

/// A partial schedule, and the per-processor scratch arrays of the task being inserted.
struct ListScheduler<'a> {
    workload: Workload<'a>,
    assignment: Vec<u32>,
    task_times: Vec<TaskTimes>,
    idle_intervals: Vec<IdleIntervals>,
    /// The time at which all inputs of the current task have arrived at each processor.
    ready_times: Vec<f64>,
    /// The weighted transfer time of the current task on each processor.
    penalties: Vec<f64>,
}

impl<'a> ListScheduler<'a> {
    fn new(workload: Workload<'a>) -> Self {
        let (task_count, processor_count) = (workload.graph.task_count(), workload.processors.processor_count());
        Self {
            workload,
            assignment: vec![0; task_count],
            task_times: vec![TaskTimes::default(); task_count],
            idle_intervals: vec![IdleIntervals::default(); processor_count],
            ready_times: vec![0.0; processor_count],
            penalties: vec![0.0; processor_count],
        }
    }

    #[inline]
    fn compute_ready_time(&self, task: u32, processor: u32) -> f64 {
        let distances = self.workload.processors.get_distances(processor);
        let arrival_times = self.workload.get_predecessors().get_neighbors(task).iter().map(|edge| {
            let predecessor = edge.task as usize;
            self.task_times[predecessor].finish + edge.volume * distances[self.assignment[predecessor] as usize]
        });
        arrival_times.fold(0.0, f64::max)
    }

    #[inline]
    fn update_ready_times(&mut self, task: u32) {
        self.ready_times.fill(0.0);
        for edge in self.workload.get_predecessors().get_neighbors(task) {
            let (finish, volume) = (self.task_times[edge.task as usize].finish, edge.volume);
            let distances = self.workload.processors.get_distances(self.assignment[edge.task as usize]);
            for (ready_time, distance) in self.ready_times.iter_mut().zip(distances) {
                // Unlike `f64::max`, this comparison needs no NaN handling, so it is a single vector instruction.
                let arrival_time = finish + volume * distance;
                *ready_time = if arrival_time > *ready_time { arrival_time } else { *ready_time };
            }
        }
    }

    #[inline]
    fn update_penalties(&mut self, task: u32, locality_weight: f64, expected_assignment: Option<&[u32]>) {
        self.penalties.fill(0.0);
        let mut add_penalty = |volume: f64, other_processor: u32| {
            let distances = self.workload.processors.get_distances(other_processor);
            for (penalty, distance) in self.penalties.iter_mut().zip(distances) {
                *penalty += locality_weight * volume * distance;
            }
        };
        for edge in self.workload.get_predecessors().get_neighbors(task) {
            add_penalty(edge.volume, self.assignment[edge.task as usize]);
        }
        if let Some(expected_assignment) = expected_assignment {
            for edge in self.workload.get_successors().get_neighbors(task) {
                add_penalty(edge.volume, expected_assignment[edge.task as usize]);
            }
        }
    }

    /// Returns the processor with the lowest finish time plus penalty, for a task of size `work`.
    fn select_processor(&self, work: f64, preferred_processor: usize) -> usize {
        let speeds = self.workload.processors.get_speeds();
        let candidates = self.idle_intervals.iter().zip(&self.ready_times).zip(&self.penalties).zip(speeds).enumerate();
        let get_tie_rank = |processor: usize| processor.wrapping_sub(preferred_processor);
        let (mut best_processor, mut best_score) = (0, f64::INFINITY);
        // Appending is evaluated in constant time, and its best score prunes most searches for an idle interval.
        for (processor, (((intervals, &ready_time), penalty), speed)) in candidates.clone() {
            let start = if intervals.available_time > ready_time { intervals.available_time } else { ready_time };
            let score = start + work / speed + penalty;
            if score < best_score || score == best_score && get_tie_rank(processor) < get_tie_rank(best_processor) {
                (best_processor, best_score) = (processor, score);
            }
        }
        for (processor, (((intervals, &ready_time), penalty), speed)) in candidates {
            let duration = work / speed;
            let is_better = |start: f64| {
                (start + duration + penalty, get_tie_rank(processor)) < (best_score, get_tie_rank(best_processor))
            };
            if ready_time < intervals.available_time && is_better(ready_time) {
                let start = intervals.find_earliest_slot(ready_time, duration).start;
                if is_better(start) {
                    (best_processor, best_score) = (processor, start + duration + penalty);
                }
            }
        }
        best_processor
    }
}

/// Reschedules `plan` in alternating backward and forward passes, and returns the best plan of any pass.
///
/// Each pass packs the tasks against the opposite end, which closes idle intervals that the previous pass left.
pub fn reschedule_plan(
    workload: Workload,
    mut plan: Plan,
    pass_count: usize,
    locality_weight: f64,
    stop_condition: &StopCondition,
) -> EvaluatedPlan {
    let mut best = EvaluatedPlan { plan: plan.clone(), makespan: plan.makespan(workload) };
    let mut directed_workload = workload;
    for pass in 0..pass_count {
        if stop_condition.should_stop() {
            break;
        }
        directed_workload = directed_workload.reverse_edges();
        let Plan { assignment, order } = plan.into_reversed();
        let expected_assignment = Some(&assignment[..]);
        let selection =
            ProcessorSelection::EarliestFinish { locality_weight, expected_assignment, preferred_processor: 0 };
        plan = build_list_schedule(directed_workload, &order, selection, stop_condition);
        let forward_plan = if pass % 2 == 0 { plan.clone().into_reversed() } else { plan.clone() };
        let makespan = forward_plan.makespan(workload);
        if makespan < best.makespan {
            best = EvaluatedPlan { plan: forward_plan, makespan };
        }
    }
    best
}
