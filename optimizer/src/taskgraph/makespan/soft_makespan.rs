//! Incremental evaluation of a smoothed makespan, in time proportional to the window of the order that a move changes.
//!
//! The makespan is the longest path along the graph's edges and the processors' sequences. Most moves leave it
//! unchanged, since many paths are nearly critical. The annealer therefore minimizes the log-sum-exp
//! `ln(sum over paths of exp(length / softness))`, which falls when any long path shortens, and which converges to the
//! makespan as the softness falls. The top and bottom levels below are such log-sum-exps, in units of the softness.
//!
//! A cut sweeps through the order. Top levels are valid for the tasks before it, and bottom levels for the tasks after
//! it. A move that starts at the cut invalidates only the bottom levels within its own window.

use std::mem;

use gamap_model::taskgraph::{AdjacencyList, Processors, Workload};

use super::log_sum_exp::{LOG_SUM_EXP_TABLE, LOG_ZERO, LogSumExpTable, MAX_EXP_ARGUMENT};
use crate::taskgraph::Plan;

/// The relative error of the lookup tables, by which each update makes the running total drift.
const TABLE_ERROR: f64 = 0.003;
/// The running total is recomputed when its error bound exceeds this.
const MAX_DRIFT: f64 = 0.2;

/// A change to the tasks that immediately follow the cut.
#[derive(Default)]
pub struct Move {
    /// The tasks of the window, in their new order.
    pub window: Vec<u32>,
    /// Pairs of a task in the window and its new processor.
    pub reassignments: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Default)]
struct TaskState {
    /// The paths that reach the task's start by an edge that crosses the cut.
    log_arrival: f64,
    /// The paths from the task's start to an exit.
    log_bottom_level: f64,
    /// The bottom level of the next task on the same processor.
    log_next_bottom_level: f64,
    /// The paths from an entry to the task's finish. Valid once the cut has passed the task.
    log_top_level: f64,
}

#[derive(Clone, Copy, Default)]
struct ProcessorState {
    time_per_work: f64,
    /// The top level of the processor's last task before the cut.
    log_top_level: f64,
    /// The bottom level of its first task after the cut.
    log_bottom_level: f64,
    /// That bottom level under the move being evaluated.
    log_trial_bottom_level: f64,
    is_touched: bool,
}

/// A plan, a cut through its order, and the path sums on either side of the cut.
pub struct SoftMakespanEvaluator<'a> {
    /// The current plan.
    pub plan: Plan,
    /// The index in the order of the first task after the cut.
    pub cut: usize,
    /// The workload, whose edges are reversed in every other pass.
    pub workload: Workload<'a>,
    /// Each task's index in the order.
    positions: Vec<u32>,
    predecessors: &'a AdjacencyList,
    successors: &'a AdjacencyList,
    work: &'a [f64],
    processors: &'a Processors,
    table: &'a LogSumExpTable,
    inverse_softness: f64,
    task_states: Vec<TaskState>,
    processor_states: Vec<ProcessorState>,
    /// The running log-sum-exp over all paths.
    log_total: f64,
    /// A bound on the error that `log_total` has accumulated.
    drift: f64,
    /// No edge that crosses the cut reaches a task at this index or later.
    frontier_end: usize,
    touched_processors: Vec<u32>,
    /// The previous processor and `log_arrival` of each task that the current move reassigns.
    reassignment_undo_log: Vec<(u32, f64)>,
    /// The previous `log_bottom_level` and `log_next_bottom_level` of its window, from the last task backward.
    level_undo_log: Vec<(f64, f64)>,
}

impl<'a> SoftMakespanEvaluator<'a> {
    /// Creates an evaluator, on which [`Self::begin_pass`] must be called next.
    pub fn new(workload: Workload<'a>, plan: Plan) -> Self {
        let task_count = plan.order.len();
        Self {
            plan,
            cut: 0,
            workload,
            positions: vec![0; task_count],
            predecessors: workload.get_predecessors(),
            successors: workload.get_successors(),
            work: workload.graph.get_work(),
            processors: workload.processors,
            table: &LOG_SUM_EXP_TABLE,
            inverse_softness: 1.0,
            task_states: vec![TaskState::default(); task_count],
            processor_states: vec![ProcessorState::default(); workload.processors.processor_count()],
            log_total: 0.0,
            drift: 0.0,
            frontier_end: 0,
            touched_processors: Vec::new(),
            reassignment_undo_log: Vec::new(),
            level_undo_log: Vec::new(),
        }
    }

    #[inline]
    pub fn get_processor(&self, task: u32) -> u32 {
        self.plan.assignment[task as usize]
    }

    /// Returns the tasks after the cut.
    #[inline]
    pub fn get_remaining_tasks(&self) -> &[u32] {
        &self.plan.order[self.cut..]
    }

    /// Returns the index of `task` relative to the cut. It wraps around to a huge value for a task before the cut.
    #[inline]
    pub fn get_offset(&self, task: u32) -> usize {
        (self.positions[task as usize] as usize).wrapping_sub(self.cut)
    }

    #[inline]
    pub fn is_before_cut(&self, task: u32) -> bool {
        (self.positions[task as usize] as usize) < self.cut
    }

    /// Reverses the edges and the order. [`Self::begin_pass`] must be called next.
    pub fn reverse_direction(&mut self) {
        self.workload = self.workload.reverse_edges();
        mem::swap(&mut self.predecessors, &mut self.successors);
        self.plan.order.reverse();
    }

    /// Puts the cut before the first task, and computes every bottom level for `softness`.
    pub fn begin_pass(&mut self, softness: f64) {
        self.inverse_softness = 1.0 / softness;
        for (state, speed) in self.processor_states.iter_mut().zip(self.processors.get_speeds()) {
            *state = ProcessorState { time_per_work: self.inverse_softness / speed, ..ProcessorState::default() };
        }
        for index in (0..self.plan.order.len()).rev() {
            let task = self.plan.order[index];
            let processor = self.get_processor(task);
            let log_next_bottom_level = self.processor_states[processor as usize].log_bottom_level;
            let log_bottom_level = self.compute_bottom_level(task, processor, log_next_bottom_level);
            self.task_states[task as usize] =
                TaskState { log_arrival: LOG_ZERO, log_bottom_level, log_next_bottom_level, log_top_level: LOG_ZERO };
            self.processor_states[processor as usize].log_bottom_level = log_bottom_level;
            self.positions[task as usize] = index as u32;
        }
        (self.cut, self.frontier_end) = (0, 0);
        self.recompute_total();
    }

    /// Moves the cut past one task.
    pub fn advance_cut(&mut self) {
        let task = self.plan.order[self.cut];
        let processor = self.get_processor(task);
        let task_state = &mut self.task_states[task as usize];
        let processor_state = &mut self.processor_states[processor as usize];
        let log_top_level = self.table.log_add_exp(processor_state.log_top_level, task_state.log_arrival)
            + self.work[task as usize] * processor_state.time_per_work;
        task_state.log_top_level = log_top_level;
        processor_state.log_top_level = log_top_level;
        processor_state.log_bottom_level = task_state.log_next_bottom_level;
        let distances = self.processors.get_distances(processor);
        for edge in self.successors.get_neighbors(task) {
            let other_processor = self.get_processor(edge.task);
            let transfer_time = edge.volume * distances[other_processor as usize];
            let log_paths = self.extend_paths(log_top_level, transfer_time, other_processor != processor);
            let log_arrival = &mut self.task_states[edge.task as usize].log_arrival;
            *log_arrival = self.table.log_add_exp(*log_arrival, log_paths);
            self.frontier_end = self.frontier_end.max(self.positions[edge.task as usize] as usize + 1);
        }
        self.cut += 1;
    }

    /// Applies `candidate` if it raises the soft makespan plus `locality_weight` times the transfer time by at most
    /// `threshold` times the softness. Returns whether it did.
    pub fn try_move(&mut self, candidate: &Move, locality_weight: f64, threshold: f64) -> bool {
        // Both fractions are relative to the current total, and cover the paths that the move can change.
        let mut old_fraction = 0.0;
        for index in self.cut..self.cut + candidate.window.len() {
            let task = self.plan.order[index];
            let TaskState { log_arrival, log_bottom_level, log_next_bottom_level, .. } =
                self.task_states[task as usize];
            old_fraction += self.to_total_fraction(log_arrival + log_bottom_level);
            self.touch_processor(self.get_processor(task)).log_trial_bottom_level = log_next_bottom_level;
        }
        self.reassignment_undo_log.clear();
        let mut transfer_delta = 0.0;
        for &(task, destination) in &candidate.reassignments {
            self.touch_processor(destination);
            transfer_delta += self.reassign_task(task, destination);
        }
        for &processor in &self.touched_processors {
            let state = &self.processor_states[processor as usize];
            old_fraction += self.to_total_fraction(state.log_top_level + state.log_bottom_level);
        }
        let max_log_growth = threshold - locality_weight * transfer_delta * self.inverse_softness;
        let max_fraction = old_fraction + max_log_growth.min(MAX_EXP_ARGUMENT - 1.0).exp() - 1.0;
        let new_fraction = self.evaluate_window(&candidate.window, max_fraction);
        let is_accepted = new_fraction <= max_fraction;
        for processor in self.touched_processors.drain(..) {
            let state = &mut self.processor_states[processor as usize];
            state.is_touched = false;
            state.log_bottom_level = if is_accepted { state.log_trial_bottom_level } else { state.log_bottom_level };
        }
        if is_accepted {
            self.commit_move(candidate, old_fraction, new_fraction);
        } else {
            self.undo_move(candidate);
        }
        is_accepted
    }

    #[inline]
    fn commit_move(&mut self, candidate: &Move, old_fraction: f64, new_fraction: f64) {
        let window_end = self.cut + candidate.window.len();
        self.plan.order[self.cut..window_end].copy_from_slice(&candidate.window);
        for (index, &task) in (self.cut..window_end).zip(&candidate.window) {
            self.positions[task as usize] = index as u32;
        }
        self.frontier_end = self.frontier_end.max(window_end);
        let growth = (1.0 + new_fraction - old_fraction).max(TABLE_ERROR);
        self.log_total += growth.ln();
        self.drift = (self.drift + TABLE_ERROR * (old_fraction + new_fraction)) / growth;
        if self.drift > MAX_DRIFT {
            self.recompute_total();
        }
    }

    #[inline]
    fn undo_move(&mut self, candidate: &Move) {
        for (&task, &levels) in candidate.window.iter().rev().zip(&self.level_undo_log) {
            let state = &mut self.task_states[task as usize];
            (state.log_bottom_level, state.log_next_bottom_level) = levels;
        }
        for (&(task, _), &(processor, log_arrival)) in candidate.reassignments.iter().zip(&self.reassignment_undo_log) {
            self.plan.assignment[task as usize] = processor;
            self.task_states[task as usize].log_arrival = log_arrival;
        }
    }

    /// Updates the bottom levels of `window`, and returns the fraction of the total that its paths now have. It returns
    /// early once that exceeds `max_fraction`.
    fn evaluate_window(&mut self, window: &[u32], max_fraction: f64) -> f64 {
        self.level_undo_log.clear();
        let mut fraction = 0.0;
        for &task in window.iter().rev() {
            let processor = self.get_processor(task);
            let log_next_bottom_level = self.processor_states[processor as usize].log_trial_bottom_level;
            let log_bottom_level = self.compute_bottom_level(task, processor, log_next_bottom_level);
            let state = &mut self.task_states[task as usize];
            self.level_undo_log.push((state.log_bottom_level, state.log_next_bottom_level));
            (state.log_bottom_level, state.log_next_bottom_level) = (log_bottom_level, log_next_bottom_level);
            let log_paths = state.log_arrival + log_bottom_level;
            self.processor_states[processor as usize].log_trial_bottom_level = log_bottom_level;
            fraction += self.to_total_fraction(log_paths);
            if fraction > max_fraction {
                return fraction;
            }
        }
        let processor_fractions = self.touched_processors.iter().map(|&processor| {
            let state = &self.processor_states[processor as usize];
            self.to_total_fraction(state.log_top_level + state.log_trial_bottom_level)
        });
        fraction + processor_fractions.sum::<f64>()
    }

    /// Moves `task` to `destination`, and returns the change in total transfer time.
    fn reassign_task(&mut self, task: u32, destination: u32) -> f64 {
        let source = mem::replace(&mut self.plan.assignment[task as usize], destination);
        let old_distances = self.processors.get_distances(source);
        let new_distances = self.processors.get_distances(destination);
        let (mut log_arrival, mut transfer_delta) = (LOG_ZERO, 0.0);
        for edge in self.predecessors.get_neighbors(task) {
            let other_processor = self.get_processor(edge.task) as usize;
            let is_counted = other_processor != destination as usize && self.is_before_cut(edge.task);
            let log_top_level = self.task_states[edge.task as usize].log_top_level;
            let log_paths = self.extend_paths(log_top_level, edge.volume * new_distances[other_processor], is_counted);
            log_arrival = self.table.log_add_exp(log_arrival, log_paths);
            transfer_delta += edge.volume * (new_distances[other_processor] - old_distances[other_processor]);
        }
        for edge in self.successors.get_neighbors(task) {
            let other_processor = self.get_processor(edge.task) as usize;
            transfer_delta += edge.volume * (new_distances[other_processor] - old_distances[other_processor]);
        }
        let old_log_arrival = mem::replace(&mut self.task_states[task as usize].log_arrival, log_arrival);
        self.reassignment_undo_log.push((source, old_log_arrival));
        transfer_delta
    }

    #[inline]
    fn compute_bottom_level(&self, task: u32, processor: u32, log_next_bottom_level: f64) -> f64 {
        let distances = self.processors.get_distances(processor);
        let mut log_sum = log_next_bottom_level;
        for edge in self.successors.get_neighbors(task) {
            let other_processor = self.get_processor(edge.task);
            let log_bottom_level = self.task_states[edge.task as usize].log_bottom_level;
            let transfer_time = edge.volume * distances[other_processor as usize];
            let log_paths = self.extend_paths(log_bottom_level, transfer_time, other_processor != processor);
            log_sum = self.table.log_add_exp(log_sum, log_paths);
        }
        log_sum + self.work[task as usize] * self.processor_states[processor as usize].time_per_work
    }

    /// Extends paths by one edge, without a branch. An edge within a processor must not be counted, because the
    /// processor's sequence already implies it.
    #[inline]
    fn extend_paths(&self, log_paths: f64, transfer_time: f64, is_counted: bool) -> f64 {
        log_paths + (transfer_time * self.inverse_softness + [LOG_ZERO, 0.0][usize::from(is_counted)])
    }

    #[inline]
    fn to_total_fraction(&self, log_paths: f64) -> f64 {
        self.table.saturating_exp(log_paths - self.log_total)
    }

    /// Adds `processor` to those that the current move affects.
    #[inline]
    fn touch_processor(&mut self, processor: u32) -> &mut ProcessorState {
        let state = &mut self.processor_states[processor as usize];
        if !state.is_touched {
            state.is_touched = true;
            state.log_trial_bottom_level = state.log_bottom_level;
            self.touched_processors.push(processor);
        }
        state
    }

    /// Sums the paths at the cut. Every path crosses it exactly once, along a processor's sequence or along an edge.
    fn recompute_total(&mut self) {
        let processor_paths = self.processor_states.iter().map(|state| state.log_top_level + state.log_bottom_level);
        let edge_paths = self.plan.order[self.cut..self.frontier_end.max(self.cut)].iter().map(|&task| {
            let state = &self.task_states[task as usize];
            state.log_arrival + state.log_bottom_level
        });
        let log_terms = processor_paths.chain(edge_paths);
        let max_log_term = log_terms.clone().fold(0.0, f64::max);
        let scaled_sum: f64 = log_terms.map(|log_term| self.table.saturating_exp(log_term - max_log_term)).sum();
        self.log_total = max_log_term + scaled_sum.ln();
        self.drift = 0.0;
    }
}

#[cfg(test)]
mod tests {
    use gamap_model::taskgraph::{Edge, TaskGraph};
    use rand::SeedableRng;

    use super::*;
    use crate::{
        ga::Rng,
        parameters::scheduling::MoveParameters,
        taskgraph::{makespan::moves::MoveGenerator, sampling::sample_index},
    };

    #[test]
    fn running_total_matches_recomputation_and_order_stays_topological() {
        let rng = &mut Rng::seed_from_u64(1);
        let edges = (0..150).map(|index| (index % 59, 1 + sample_index(rng, 12) as u32));
        let edges: Vec<_> =
            edges.map(|(from, span)| Edge { from, to: 59.min(from + span), volume: span.into() }).collect();
        let work = (0..60).map(|_| sample_index(rng, 8) as f64).collect();
        let graph = TaskGraph::new((0..60).map(|task| task.to_string()).collect(), work, &edges).unwrap();
        let processors = Processors::new(vec![2.0, 1.0, 1.0], &[(0, 1, 4.0), (1, 2, 2.0)]).unwrap();
        let workload = Workload::new(&graph, &processors);
        let mut evaluator = SoftMakespanEvaluator::new(workload, Plan::new_serial(workload));
        let mut generator = MoveGenerator::new(3, MoveParameters::default());
        let mut accepted_count = 0;
        for _ in 0..20 {
            evaluator.begin_pass(3.0);
            while evaluator.cut < 60 {
                for _ in 0..8 {
                    if let Some(candidate) = generator.sample_move(&evaluator, rng) {
                        accepted_count += u32::from(evaluator.try_move(candidate, 0.0, 0.1));
                    }
                    let mut expected = SoftMakespanEvaluator::new(evaluator.workload, evaluator.plan.clone());
                    expected.begin_pass(3.0);
                    let error = (evaluator.log_total - expected.log_total).abs();
                    assert!(error < 0.02 + evaluator.drift, "{} {}", evaluator.log_total, expected.log_total);
                    let mut edges = evaluator.successors.iter_edges();
                    assert!(edges.all(|edge| expected.get_offset(edge.from) < expected.get_offset(edge.to)));
                }
                evaluator.advance_cut();
            }
            evaluator.reverse_direction();
        }
        assert!(accepted_count > 500, "{accepted_count}");
    }
}
