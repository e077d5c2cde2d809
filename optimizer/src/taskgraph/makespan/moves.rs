//! The move distribution of the makespan annealer. Every move acts on a window that starts at the evaluator's cut.

use std::cmp::Reverse;

use gamap_model::taskgraph::AdjacencyList;
use rand::RngExt;

use super::soft_makespan::{Move, SoftMakespanEvaluator};
use crate::{
    ga::Rng,
    parameters::scheduling::MoveParameters,
    taskgraph::sampling::{sample_bernoulli, sample_index},
};

/// Samples moves that keep the order topological.
///
/// Each method that builds one kind of move returns whether it did. It does not if the move would change nothing.
pub struct MoveGenerator {
    /// The last move sampled, whose buffers the next one reuses.
    candidate: Move,
    parameters: MoveParameters,
    /// The prefix sums of the sampling weights of the move kinds.
    cumulative_weights: [usize; 6],
    /// The length of a window is sampled below a power of two with at most this exponent.
    window_bits: usize,
}

impl MoveGenerator {
    pub fn new(processor_count: usize, parameters: MoveParameters) -> Self {
        let mut cumulative_weights = [
            parameters.reassign_weight,
            parameters.move_later_weight,
            parameters.move_earlier_weight,
            parameters.swap_tasks_weight,
            parameters.move_clusters_weight,
            parameters.swap_sequences_weight,
        ];
        for index in 1..cumulative_weights.len() {
            cumulative_weights[index] += cumulative_weights[index - 1];
        }
        // Most windows hold a few tasks of each processor.
        let window_bits = processor_count.ilog2() as usize + parameters.extra_window_bits;
        Self { candidate: Move::default(), parameters, cumulative_weights, window_bits }
    }

    /// Samples a move, or returns `None` if the sample would change nothing.
    pub fn sample_move(&mut self, evaluator: &SoftMakespanEvaluator, rng: &mut Rng) -> Option<&Move> {
        self.candidate.window.clear();
        self.candidate.reassignments.clear();
        let remaining_tasks = evaluator.get_remaining_tasks();
        let [reassign_end, later_end, earlier_end, swap_end, clusters_end, total_weight] = self.cumulative_weights;
        let kind = sample_index(rng, total_weight);
        if kind < reassign_end {
            let task = remaining_tasks[0];
            self.candidate.window.push(task);
            self.candidate.reassignments.push((task, sample_destination(evaluator, task, rng)?));
            return Some(&self.candidate);
        }
        let window = &remaining_tasks[..remaining_tasks.len().min(self.sample_window_length(rng))];
        let is_built = if kind < later_end {
            self.move_task_later(evaluator, window, rng)
        } else if kind < earlier_end {
            self.move_task_earlier(evaluator, window, rng)
        } else if kind < swap_end {
            self.swap_tasks(evaluator, window, rng)
        } else if kind < clusters_end {
            self.move_clusters(evaluator, rng)
        } else {
            self.swap_sequences(evaluator, window, rng)
        };
        is_built.then_some(&self.candidate)
    }

    #[inline]
    fn sample_window_length(&self, rng: &mut Rng) -> usize {
        let mut bits = 1 + sample_index(rng, self.window_bits);
        if sample_bernoulli(rng, self.parameters.long_window_probability) {
            bits += self.parameters.long_window_bits;
        }
        2 + sample_index(rng, 1 << bits)
    }

    /// Moves the first task as late as its successors allow, and possibly to another processor.
    fn move_task_later(&mut self, evaluator: &SoftMakespanEvaluator, window: &[u32], rng: &mut Rng) -> bool {
        let task = window[0];
        let window = &window[..window.len().min(find_first_successor_offset(evaluator, task))];
        let processor = self.reassign_at_random(evaluator, task, rng);
        let is_on_processor = |&other: &u32| other != task && evaluator.get_processor(other) == processor;
        let Some(last_offset) = window.iter().rposition(is_on_processor) else { return false };
        self.candidate.window.extend(window[1..=last_offset].iter().chain([&task]));
        true
    }

    /// Moves the last ready task of the window to its front, and possibly to another processor.
    fn move_task_earlier(&mut self, evaluator: &SoftMakespanEvaluator, window: &[u32], rng: &mut Rng) -> bool {
        let Some(offset) = (1..window.len()).rev().find(|&offset| is_ready(evaluator, window[offset])) else {
            return false;
        };
        let (task, overtaken_tasks) = (window[offset], &window[..offset]);
        let first_processor = evaluator.get_processor(window[0]);
        if evaluator.get_processor(task) != first_processor && rng.random() {
            self.candidate.reassignments.push((task, first_processor));
        } else {
            let processor = self.reassign_at_random(evaluator, task, rng);
            if !overtaken_tasks.iter().any(|&other| evaluator.get_processor(other) == processor) {
                return false;
            }
        }
        self.candidate.window.extend([&task].into_iter().chain(overtaken_tasks));
        true
    }

    /// Swaps the processors of the first and last tasks, and usually their positions too if their edges allow it.
    fn swap_tasks(&mut self, evaluator: &SoftMakespanEvaluator, window: &[u32], rng: &mut Rng) -> bool {
        let (first, last) = (window[0], window[window.len() - 1]);
        let (first_processor, last_processor) = (evaluator.get_processor(first), evaluator.get_processor(last));
        let is_same_processor = first_processor == last_processor;
        let can_reorder =
            first != last && find_first_successor_offset(evaluator, first) >= window.len() && is_ready(evaluator, last);
        if is_same_processor && !can_reorder {
            return false;
        }
        self.candidate.window.extend(window);
        if can_reorder && (is_same_processor || !sample_bernoulli(rng, self.parameters.keep_order_probability)) {
            self.candidate.window.swap(0, window.len() - 1);
        }
        if !is_same_processor {
            self.candidate.reassignments.extend([(first, last_processor), (last, first_processor)]);
        }
        true
    }

    /// Moves a cluster around the first task to another processor, and possibly a second cluster in the opposite
    /// direction. The clusters keep their positions in the order, or swap those too.
    fn move_clusters(&mut self, evaluator: &SoftMakespanEvaluator, rng: &mut Rng) -> bool {
        let MoveParameters { min_cluster_window_length, cluster_size_spread, partner_skip_spread, .. } =
            self.parameters;
        let remaining_tasks = evaluator.get_remaining_tasks();
        let window_length = remaining_tasks.len().min(min_cluster_window_length << sample_index(rng, self.window_bits));
        let window = &remaining_tasks[..window_length];
        let source = evaluator.get_processor(window[0]);
        let destination = sample_destination(evaluator, window[0], rng).unwrap_or(source);
        let max_size = 2 + sample_index(rng, cluster_size_spread) * (1 + sample_index(rng, cluster_size_spread));
        let mut last_offset = self.grow_cluster(evaluator, window[0], destination, max_size, window_length);
        let first_cluster_size = self.candidate.reassignments.len();

        let skip_count = sample_index(rng, partner_skip_spread) * sample_index(rng, partner_skip_spread);
        let has_second_cluster: bool = rng.random();
        let is_reordered = source == destination || sample_bernoulli(rng, self.parameters.cluster_reorder_probability);
        let mut partners = window.iter().copied().filter(|&task| {
            evaluator.get_processor(task) == destination && !self.candidate.reassignments.contains(&(task, destination))
        });
        if has_second_cluster {
            let Some(partner) = partners.nth(skip_count) else { return false };
            last_offset = last_offset.max(self.grow_cluster(evaluator, partner, source, max_size, window_length));
        } else if is_reordered && let Some(partner) = partners.nth(skip_count) {
            last_offset = last_offset.max(evaluator.get_offset(partner));
        }
        if self.candidate.reassignments.len() <= 1 {
            return false;
        }
        if is_reordered {
            self.reorder_clusters(evaluator, &window[..=last_offset], first_cluster_size);
        } else {
            self.candidate.window.extend(&window[..=last_offset]);
        }
        true
    }

    /// Puts the first cluster at the end of the window and the second at its front, as far as their edges allow.
    fn reorder_clusters(&mut self, evaluator: &SoftMakespanEvaluator, old_window: &[u32], first_cluster_size: usize) {
        let Move { window, reassignments } = &mut self.candidate;
        let (first_cluster, second_cluster) = reassignments.split_at_mut(first_cluster_size);
        first_cluster.sort_unstable_by_key(|&(task, _)| Reverse(evaluator.get_offset(task)));
        second_cluster.sort_unstable_by_key(|&(task, _)| evaluator.get_offset(task));
        // Appends each task whose neighbors on the blocking side are outside the window or were appended before it.
        let mut append_movable_tasks = |cluster: &[(u32, u32)], blocking_edges: &AdjacencyList| {
            let start = window.len();
            for &(task, _) in cluster {
                let is_movable = blocking_edges.get_neighbors(task).iter().all(|edge| {
                    evaluator.get_offset(edge.task) >= old_window.len() || window[start..].contains(&edge.task)
                });
                if is_movable {
                    window.push(task);
                }
            }
            window.len()
        };
        let front_count = append_movable_tasks(second_cluster, evaluator.workload.get_predecessors());
        let moved_count = append_movable_tasks(first_cluster, evaluator.workload.get_successors());
        for &task in old_window {
            if !window[..moved_count].contains(&task) {
                window.push(task);
            }
        }
        // The window now holds the front tasks, the back tasks in reverse, and the unmoved tasks.
        window[front_count..moved_count].reverse();
        window[front_count..].rotate_left(moved_count - front_count);
    }

    /// Reassigns up to `max_size` tasks to `destination`, by breadth-first search from `root` within the window and
    /// the processor of `root`. Returns their largest offset.
    fn grow_cluster(
        &mut self,
        evaluator: &SoftMakespanEvaluator,
        root: u32,
        destination: u32,
        max_size: usize,
        window_length: usize,
    ) -> usize {
        let (successors, predecessors) = (evaluator.workload.get_successors(), evaluator.workload.get_predecessors());
        let source = evaluator.get_processor(root);
        let reassignments = &mut self.candidate.reassignments;
        let cluster_start = reassignments.len();
        let mut last_offset = evaluator.get_offset(root);
        reassignments.push((root, destination));
        let mut queue_index = cluster_start;
        while let Some(&(task, _)) = reassignments.get(queue_index) {
            for edge in successors.get_neighbors(task).iter().chain(predecessors.get_neighbors(task)) {
                if reassignments.len() - cluster_start == max_size {
                    return last_offset;
                }
                let offset = evaluator.get_offset(edge.task);
                let is_eligible = offset < window_length && evaluator.get_processor(edge.task) == source;
                if is_eligible && !reassignments.contains(&(edge.task, destination)) {
                    reassignments.push((edge.task, destination));
                    last_offset = last_offset.max(offset);
                }
            }
            queue_index += 1;
        }
        last_offset
    }

    /// Swaps all tasks of two processors within the window, or occasionally all of their remaining tasks.
    fn swap_sequences(&mut self, evaluator: &SoftMakespanEvaluator, window: &[u32], rng: &mut Rng) -> bool {
        let remaining_tasks = evaluator.get_remaining_tasks();
        let is_full_swap = sample_index(rng, remaining_tasks.len()) < self.parameters.full_swap_task_budget;
        let window = if is_full_swap { remaining_tasks } else { window };
        let source = evaluator.get_processor(window[0]);
        let Some(destination) = sample_destination(evaluator, window[0], rng) else { return false };
        let mut last_offset = 0;
        for (offset, &task) in window.iter().enumerate() {
            let processor = evaluator.get_processor(task);
            if processor == source || processor == destination {
                self.candidate.reassignments.push((task, source + destination - processor));
                last_offset = offset;
            }
        }
        self.candidate.window.extend(&window[..=last_offset]);
        true
    }

    /// With probability 0.5, tries to reassign `task`. Returns its processor after the move.
    fn reassign_at_random(&mut self, evaluator: &SoftMakespanEvaluator, task: u32, rng: &mut Rng) -> u32 {
        if rng.random()
            && let Some(destination) = sample_destination(evaluator, task, rng)
        {
            self.candidate.reassignments.push((task, destination));
            return destination;
        }
        evaluator.get_processor(task)
    }
}

/// Samples the processor of a neighbor of `task`, or else any processor. Returns `None` if both are its current one.
fn sample_destination(evaluator: &SoftMakespanEvaluator, task: u32, rng: &mut Rng) -> Option<u32> {
    let predecessors = evaluator.workload.get_predecessors().get_neighbors(task);
    let successors = evaluator.workload.get_successors().get_neighbors(task);
    let source = evaluator.get_processor(task);
    let index = sample_index(rng, predecessors.len() + successors.len() + 1);
    if let Some(neighbor) = predecessors.get(index).or_else(|| successors.get(index - predecessors.len())) {
        let destination = evaluator.get_processor(neighbor.task);
        if destination != source {
            return Some(destination);
        }
    }
    let destination = sample_index(rng, evaluator.workload.processors.processor_count()) as u32;
    (destination != source).then_some(destination)
}

/// Returns the smallest offset of a successor of `task`, or `usize::MAX` if it has none.
fn find_first_successor_offset(evaluator: &SoftMakespanEvaluator, task: u32) -> usize {
    let successors = evaluator.workload.get_successors().get_neighbors(task).iter();
    successors.map(|successor| evaluator.get_offset(successor.task)).min().unwrap_or(usize::MAX)
}

/// Returns whether every predecessor of `task` is before the cut.
fn is_ready(evaluator: &SoftMakespanEvaluator, task: u32) -> bool {
    let predecessors = evaluator.workload.get_predecessors().get_neighbors(task);
    predecessors.iter().all(|predecessor| evaluator.is_before_cut(predecessor.task))
}
