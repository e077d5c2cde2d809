//! The costs of assigning tasks to processors, and their lower bounds.
//!
//! An `assignment` parameter holds the processor of each task.

use super::{
    adjacency::{AdjacencyList, Neighbor},
    graph::TaskGraph,
    processors::Processors,
};

/// An instance of the scheduling problem.
#[derive(Clone, Copy, Debug)]
pub struct Workload<'a> {
    /// The tasks.
    pub graph: &'a TaskGraph,
    /// The processors.
    pub processors: &'a Processors,
    /// Whether the edges are reversed. A schedule of the reversed graph, read backward, is a schedule of the graph.
    is_reversed: bool,
}

/// The start and finish times of a schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// The start time of each task.
    pub starts: Vec<f64>,
    /// The finish time of each task.
    pub finishes: Vec<f64>,
    /// The latest finish time.
    pub makespan: f64,
}

impl<'a> Workload<'a> {
    /// Creates the problem of scheduling `graph` on `processors`.
    pub fn new(graph: &'a TaskGraph, processors: &'a Processors) -> Self {
        Self { graph, processors, is_reversed: false }
    }

    /// Returns the same workload with every edge reversed.
    pub fn reverse_edges(self) -> Self {
        Self { is_reversed: !self.is_reversed, ..self }
    }

    /// Returns the tasks that each task depends on.
    pub fn get_predecessors(&self) -> &'a AdjacencyList {
        if self.is_reversed { self.graph.get_successors() } else { self.graph.get_predecessors() }
    }

    /// Returns the tasks that depend on each task.
    pub fn get_successors(&self) -> &'a AdjacencyList {
        self.reverse_edges().get_predecessors()
    }

    /// Returns the tasks in a topological order.
    pub fn get_topological_order(&self) -> Vec<u32> {
        let tasks = self.graph.get_tasks_by_layer().iter().copied();
        if self.is_reversed { tasks.rev().collect() } else { tasks.collect() }
    }

    /// Returns the execution time of `task` on `processor`.
    #[inline]
    pub fn get_duration(&self, task: u32, processor: u32) -> f64 {
        self.graph.get_work()[task as usize] / self.processors.get_speeds()[processor as usize]
    }

    /// Returns T1, the execution time of all tasks on the fastest processor.
    pub fn compute_serial_time(&self) -> f64 {
        self.graph.get_total_work() / self.processors.get_max_speed()
    }

    /// Returns the earliest start times when each processor runs its tasks in `order`, which must be topological.
    pub fn compute_timing(&self, assignment: &[u32], order: &[u32]) -> Timing {
        let (mut starts, mut finishes) = (vec![0.0; order.len()], vec![0.0; order.len()]);
        let mut available_times = vec![0.0f64; self.processors.processor_count()];
        let predecessors = self.get_predecessors();
        for &task in order {
            let processor = assignment[task as usize];
            let distances = self.processors.get_distances(processor);
            let mut start = available_times[processor as usize];
            for &Neighbor { task: predecessor, volume } in predecessors.get_neighbors(task) {
                let transfer_time = volume * distances[assignment[predecessor as usize] as usize];
                start = start.max(finishes[predecessor as usize] + transfer_time);
            }
            let finish = start + self.get_duration(task, processor);
            starts[task as usize] = start;
            finishes[task as usize] = finish;
            available_times[processor as usize] = finish;
        }
        Timing { starts, finishes, makespan: available_times.into_iter().fold(0.0, f64::max) }
    }

    /// Returns the sum over edges of volume times distance.
    pub fn compute_transfer_time(&self, assignment: &[u32]) -> f64 {
        let mut total = 0.0;
        for (task, &processor) in (0..).zip(assignment) {
            let distances = self.processors.get_distances(processor);
            let successors = self.graph.get_successors().get_neighbors(task).iter();
            total += successors
                .map(|successor| successor.volume * distances[assignment[successor.task as usize] as usize])
                .sum::<f64>();
        }
        total
    }

    /// Returns J = (sum over layers of the maximum processor time + transfer time) / serial time.
    pub fn compute_layered_cost(&self, assignment: &[u32]) -> f64 {
        let (work, speeds) = (self.graph.get_work(), self.processors.get_speeds());
        let mut loads = vec![0.0; speeds.len()];
        let mut computation_time = 0.0;
        for layer in self.graph.iter_layers() {
            for &task in layer {
                loads[assignment[task as usize] as usize] += work[task as usize];
            }
            // Reading and resetting only the used processors keeps the time linear in the task count.
            let mut layer_time = 0.0f64;
            for &task in layer {
                let processor = assignment[task as usize] as usize;
                layer_time = layer_time.max(std::mem::take(&mut loads[processor]) / speeds[processor]);
            }
            computation_time += layer_time;
        }
        (computation_time + self.compute_transfer_time(assignment)) / self.compute_serial_time()
    }

    /// Returns a lower bound on the makespan, which ignores transfers.
    ///
    /// One bound is the critical path on the fastest processor. The other applies to any set of tasks that cannot
    /// start before time `a` and must finish `b` before the end: `a + b +` their work at the total speed.
    pub fn compute_makespan_bound(&self) -> f64 {
        let (max_speed, total_speed) =
            (self.processors.get_max_speed(), self.processors.get_speeds().iter().sum::<f64>());
        let work = self.graph.get_work();
        let (release_times, delivery_times) = (self.compute_top_levels(), self.reverse_edges().compute_top_levels());
        let mut bound = (0..work.len()).map(|task| release_times[task] + work[task] / max_speed).fold(0.0, f64::max);
        for (sort_keys, opposite_times) in [(&release_times, &delivery_times), (&delivery_times, &release_times)] {
            let mut tasks: Vec<usize> = (0..work.len()).collect();
            tasks.sort_unstable_by(|&a, &b| sort_keys[b].total_cmp(&sort_keys[a]));
            let (mut prefix_work, mut min_opposite_time) = (0.0, f64::INFINITY);
            for task in tasks {
                prefix_work += work[task];
                min_opposite_time = min_opposite_time.min(opposite_times[task]);
                bound = bound.max(sort_keys[task] + prefix_work / total_speed + min_opposite_time);
            }
        }
        bound
    }

    /// Returns the length of the longest path before each task, on the fastest processor and without transfers.
    fn compute_top_levels(&self) -> Vec<f64> {
        let (work, max_speed) = (self.graph.get_work(), self.processors.get_max_speed());
        let mut top_levels = vec![0.0; work.len()];
        for task in self.get_topological_order() {
            let predecessors = self.get_predecessors().get_neighbors(task).iter().map(|edge| edge.task as usize);
            top_levels[task as usize] = predecessors
                .map(|predecessor| top_levels[predecessor] + work[predecessor] / max_speed)
                .fold(0.0, f64::max);
        }
        top_levels
    }

    /// Returns a lower bound on J.
    ///
    /// A layer of n tasks takes at least the time of its largest task on the fastest processor, and at least the time
    /// of its total work on the n fastest processors.
    pub fn compute_layered_bound(&self) -> f64 {
        let mut speeds = self.processors.get_speeds().to_vec();
        speeds.sort_unstable_by(|a, b| b.total_cmp(a));
        let layer_bounds = self.graph.iter_layers().map(|layer| {
            let work = layer.iter().map(|&task| self.graph.get_work()[task as usize]);
            let balanced_time = work.clone().sum::<f64>() / speeds.iter().take(layer.len()).sum::<f64>();
            balanced_time.max(work.fold(0.0, f64::max) / speeds[0])
        });
        layer_bounds.sum::<f64>() / self.compute_serial_time()
    }
}
