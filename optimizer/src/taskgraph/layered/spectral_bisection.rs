//! Recursive spectral bisection with one balance constraint per layer.
//!
//! An approximate Fiedler vector gives close coordinates to tasks that share heavy edges. Each layer is split at the
//! coordinate that divides its work in proportion to the total speeds of the two halves of the processors.

use gamap_model::taskgraph::{AdjacencyList, Edge, Processors, Workload};
use rand::RngExt;

use crate::{
    ga::{OperatorContext, Rng, StopCondition},
    parameters::scheduling::PartitioningParameters,
    taskgraph::sampling::{sample_element, sample_index},
};

const NOT_IN_SUBGRAPH: u32 = u32::MAX;
/// A task joins the first half if this fraction of it fits. Just below 0.5, so that rounding error cannot decide a tie.
const MIN_FITTING_FRACTION: f64 = 0.499;
/// The number of iterations between two checks of the stop condition, which reads the clock.
const STOP_CHECK_INTERVAL: usize = 16;

/// Assigns the tasks to the processors in `processor_set`. `edges` must hold each edge in both directions.
pub fn partition_tasks(
    workload: Workload,
    edges: &AdjacencyList,
    processor_set: &mut [u32],
    iteration_limit: usize,
    parameters: &PartitioningParameters,
    context: &mut OperatorContext,
) -> Vec<u32> {
    let task_count = workload.graph.task_count();
    let mut partitioner = SpectralPartitioner {
        workload,
        edges,
        iteration_limit,
        parameters,
        rng: &mut context.rng,
        stop_condition: context.stop_condition,
        local_indices: vec![NOT_IN_SUBGRAPH; task_count],
        assignment: vec![processor_set[0]; task_count],
    };
    partitioner.bisect_recursively(workload.graph.get_tasks_by_layer().to_vec(), processor_set);
    partitioner.assignment
}

struct SpectralPartitioner<'a> {
    workload: Workload<'a>,
    edges: &'a AdjacencyList,
    iteration_limit: usize,
    parameters: &'a PartitioningParameters,
    rng: &'a mut Rng,
    stop_condition: &'a StopCondition<'a>,
    /// Scratch space for each task's index in a subgraph. It holds `NOT_IN_SUBGRAPH` between uses.
    local_indices: Vec<u32>,
    assignment: Vec<u32>,
}

impl SpectralPartitioner<'_> {
    /// Assigns `tasks`, which are sorted by layer, to `processor_set`.
    fn bisect_recursively(&mut self, tasks: Vec<u32>, processor_set: &mut [u32]) {
        for &task in &tasks {
            self.assignment[task as usize] = processor_set[0];
        }
        if processor_set.len() == 1 || tasks.is_empty() || self.stop_condition.should_stop() {
            return;
        }
        let Workload { graph, processors, .. } = self.workload;
        let (left_set, right_set) = bisect_processors(processors, processor_set, self.parameters, self.rng);
        let sum_speeds =
            |set: &[u32]| set.iter().map(|&processor| processors.get_speeds()[processor as usize]).sum::<f64>();
        let left_fraction = sum_speeds(left_set) / (sum_speeds(left_set) + sum_speeds(right_set));

        let (task_layers, work) = (graph.get_task_layers(), graph.get_work());
        let layers = tasks.chunk_by(|&a, &b| task_layers[a as usize] == task_layers[b as usize]);
        let layer_widths: Vec<usize> = layers.map(<[u32]>::len).collect();
        let subgraph = self.build_subgraph(&tasks);
        let coordinates = self.approximate_fiedler_vector(&subgraph, tasks.len(), &layer_widths);
        // The recursion would otherwise keep one subgraph per level in memory.
        drop(subgraph);

        let mut keyed_tasks: Vec<(f64, u32)> = coordinates.into_iter().zip(tasks).collect();
        let (mut left_tasks, mut right_tasks) = (Vec::new(), Vec::new());
        let mut layer_start = 0;
        for width in layer_widths {
            let layer = &mut keyed_tasks[layer_start..layer_start + width];
            layer.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let mut left_capacity = left_fraction * layer.iter().map(|&(_, task)| work[task as usize]).sum::<f64>();
            for &(_, task) in &*layer {
                if left_capacity < MIN_FITTING_FRACTION * work[task as usize] {
                    right_tasks.push(task);
                } else {
                    left_tasks.push(task);
                }
                left_capacity -= work[task as usize];
            }
            layer_start += width;
        }
        self.bisect_recursively(left_tasks, left_set);
        self.bisect_recursively(right_tasks, right_set);
    }

    /// Returns the subgraph that `tasks` induce, with each vertex numbered by its index in `tasks`.
    fn build_subgraph(&mut self, tasks: &[u32]) -> AdjacencyList {
        for (index, &task) in (0..).zip(tasks) {
            self.local_indices[task as usize] = index;
        }
        let local_indices = &self.local_indices;
        let edges = (0..).zip(tasks).flat_map(|(from, &task)| {
            let neighbors = self.edges.get_neighbors(task).iter();
            neighbors.map(move |edge| Edge { from, to: local_indices[edge.task as usize], volume: edge.volume })
        });
        let subgraph = AdjacencyList::from_edges(tasks.len(), edges.filter(|edge| edge.to != NOT_IN_SUBGRAPH));
        for &task in tasks {
            self.local_indices[task as usize] = NOT_IN_SUBGRAPH;
        }
        subgraph
    }

    /// Approximates the smoothest vector whose degree-weighted mean is 0 in every layer, by power iteration with
    /// momentum on the random-walk matrix.
    fn approximate_fiedler_vector(
        &mut self,
        subgraph: &AdjacencyList,
        task_count: usize,
        layer_widths: &[usize],
    ) -> Vec<f64> {
        let PartitioningParameters { self_weight, momentum_gap_scale, max_total_damping, .. } = *self.parameters;
        let neighbor_weight = 1.0 - self_weight;
        let compute_degree = |task| subgraph.get_neighbors(task).iter().map(|edge| edge.volume).sum();
        let degrees: Vec<f64> = (0..task_count as u32).map(compute_degree).collect();

        let mut current = compute_bfs_ordering(subgraph, task_count, self.rng);
        // Holds the previous iterate, and is overwritten with the next one.
        let mut other = current.clone();
        let (mut momentum, mut total_damping) = (0.0, 0.0);
        for iteration in 0..self.iteration_limit {
            let (mut rayleigh_numerator, mut squared_norm) = (0.0, 0.0);
            let mut layer_start = 0;
            for width in layer_widths {
                let connected_tasks = (layer_start..layer_start + width).filter(|&task| degrees[task] > 0.0);
                let (mut weighted_sum, mut total_degree) = (0.0, 0.0);
                for task in connected_tasks.clone() {
                    let neighbors = subgraph.get_neighbors(task as u32).iter();
                    let neighbor_sum: f64 = neighbors.map(|edge| edge.volume * current[edge.task as usize]).sum();
                    let smoothed = self_weight * current[task] + neighbor_weight * neighbor_sum / degrees[task];
                    rayleigh_numerator += degrees[task] * current[task] * smoothed;
                    squared_norm += degrees[task] * current[task] * current[task];
                    other[task] = (1.0 + momentum) * smoothed - momentum * other[task];
                    weighted_sum += degrees[task] * other[task];
                    total_degree += degrees[task];
                }
                for task in connected_tasks {
                    other[task] -= weighted_sum / total_degree;
                }
                layer_start += width;
            }
            std::mem::swap(&mut current, &mut other);
            momentum = 1.0 - (momentum_gap_scale * (1.0 - rayleigh_numerator / squared_norm)).max(0.0).sqrt().min(1.0);
            total_damping += 1.0 - momentum;
            if total_damping > max_total_damping
                || iteration.is_multiple_of(STOP_CHECK_INTERVAL) && self.stop_condition.should_stop()
            {
                break;
            }
        }
        current
    }
}

/// Returns each task's hop count from a pseudo-peripheral task of its component, plus noise. Each component gets a
/// disjoint range. Power iteration alone would converge slowly to this large-scale order in a wide graph.
fn compute_bfs_ordering(graph: &AdjacencyList, task_count: usize, rng: &mut Rng) -> Vec<f64> {
    let mut queue = Vec::new();
    // NaN marks an unvisited task. Returns the last task visited.
    let mut run_bfs = |root: usize, root_depth: f64, depths: &mut [f64]| {
        depths[root] = root_depth;
        queue.clear();
        queue.push(root);
        let mut queue_index = 0;
        while let Some(&task) = queue.get(queue_index) {
            for neighbor in graph.get_neighbors(task as u32).iter().map(|edge| edge.task as usize) {
                if depths[neighbor].is_nan() {
                    depths[neighbor] = depths[task] + 1.0;
                    queue.push(neighbor);
                }
            }
            queue_index += 1;
        }
        queue[queue_index - 1]
    };
    let (mut first_pass_depths, mut depths) = (vec![f64::NAN; task_count], vec![f64::NAN; task_count]);
    let first_task = sample_index(rng, task_count);
    let mut range_end = 0.0;
    for task in (first_task..task_count).chain(0..first_task) {
        if first_pass_depths[task].is_nan() {
            let peripheral_task = run_bfs(task, 0.0, &mut first_pass_depths);
            let deepest_task = run_bfs(peripheral_task, range_end, &mut depths);
            range_end = depths[deepest_task] + 1.0;
        }
    }
    depths.into_iter().map(|depth| depth - range_end / 2.0 + rng.random::<f64>()).collect()
}

/// Splits `set` into two distant halves, by the difference of each processor's distances to two poles.
fn bisect_processors<'a>(
    processors: &Processors,
    set: &'a mut [u32],
    parameters: &PartitioningParameters,
    rng: &mut Rng,
) -> (&'a mut [u32], &'a mut [u32]) {
    let get_distance = |from: u32, to: u32| processors.get_distances(from)[to as usize];
    let find_farthest = |from: u32| {
        set.iter().copied().max_by(|&a, &b| get_distance(from, a).total_cmp(&get_distance(from, b))).unwrap_or(from)
    };
    let estimate_separation = |order: &[u32]| {
        let (left, right) = order.split_at(order.len() / 2);
        let samples = left.iter().step_by(left.len().div_ceil(parameters.distance_sample_count));
        let row_sums = samples.map(|&from| {
            let distances = processors.get_distances(from);
            right.iter().map(|&to| distances[to as usize]).sum::<f64>()
        });
        row_sums.sum::<f64>()
    };
    let first_pole = find_farthest(sample_element(rng, set));
    // Opposite corners split a mesh along a diagonal, so random second poles are tried as well.
    let random_poles = (0..parameters.pole_candidate_count).map(|_| sample_element(rng, set));
    let candidates = [find_farthest(first_pole)].into_iter().chain(random_poles).map(|second_pole| {
        let compute_key = |processor: u32| get_distance(first_pole, processor) - get_distance(second_pole, processor);
        let mut order = set.to_vec();
        order.sort_by(|&a, &b| compute_key(a).total_cmp(&compute_key(b)));
        (estimate_separation(&order), order)
    });
    if let Some((_, best_order)) = candidates.max_by(|a, b| a.0.total_cmp(&b.0)) {
        set.copy_from_slice(&best_order);
    }
    set.split_at_mut(set.len() / 2)
}
