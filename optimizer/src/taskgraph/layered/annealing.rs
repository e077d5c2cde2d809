//! The local search for the layered cost: multilevel simulated annealing.
//!
//! Each V-cycle coarsens the tasks of each processor into larger and larger clusters, and then tries moves at every
//! level from the coarsest to single tasks. Evaluating a move reads only the cluster's own edges and layers.

use gamap_model::taskgraph::{Processors, Workload};

use super::{
    clusters::{ClusterGraph, Grouping, LayerWork},
    loads::LayerLoads,
};
use crate::{
    ga::{Rng, StopCondition},
    parameters::scheduling::{ClusteringParameters, Ratio, SchedulingParameters},
    taskgraph::{
        budget::RunBudget,
        objective::compute_mean_task_duration,
        sampling::{sample_acceptance_threshold, sample_element, sample_index},
    },
};

/// The starting values of one run.
#[derive(Clone, Copy, Debug)]
pub struct CoolingSchedule {
    /// The difference in load that multiplies a processor's weight in a layer's smooth maximum by e.
    pub softness: f64,
    pub temperature: f64,
    /// The weight of the compute time, which decays to 1. A larger weight keeps the work distributed while the
    /// temperature is too high for neighbors to stay together, when all tasks would otherwise collapse onto one processor.
    pub load_weight: f64,
    pub passes_per_level: usize,
}

/// The loads of one assignment, and the moves that change it.
pub struct MultilevelAnnealer<'a> {
    workload: Workload<'a>,
    processors: &'a Processors,
    task_clusters: &'a ClusterGraph,
    parameters: &'a SchedulingParameters,
    /// A copy, since every swap move reads it.
    clustering: ClusteringParameters,
    loads: LayerLoads,
    temperature: f64,
    passes_per_level: usize,
    rng: &'a mut Rng,
    /// A buffer for the net work that a swap moves.
    net_work: Vec<LayerWork>,
    stop_condition: &'a StopCondition<'a>,
}

impl<'a> MultilevelAnnealer<'a> {
    /// Computes the loads of `assignment`, which the next call must receive unchanged.
    pub fn new(
        workload: Workload<'a>,
        task_clusters: &'a ClusterGraph,
        assignment: &[u32],
        parameters: &'a SchedulingParameters,
        rng: &'a mut Rng,
        stop_condition: &'a StopCondition<'a>,
    ) -> Self {
        let mut loads = LayerLoads::new(workload.graph.layer_count(), workload.processors.processor_count());
        for (task, &processor) in (0..).zip(assignment) {
            loads.add_work(task_clusters.get_layer_work(task)[0], processor);
        }
        Self {
            workload,
            processors: workload.processors,
            task_clusters,
            parameters,
            clustering: parameters.clustering,
            loads,
            temperature: 0.0,
            passes_per_level: 0,
            rng,
            net_work: Vec::new(),
            stop_condition,
        }
    }

    /// Returns the assignment with the lowest cost at the end of a V-cycle.
    ///
    /// Unless `second_parent` is empty, the clusters of every other cycle also stay within its parts, so that a
    /// structure from either parent can move as a whole.
    pub fn anneal_assignment(
        mut self,
        mut assignment: Vec<u32>,
        second_parent: &[u32],
        cooling: CoolingSchedule,
        budget: &RunBudget,
    ) -> Vec<u32> {
        let parameters = &self.parameters.layered_annealing;
        let (mut best_assignment, mut best_cost) = (assignment.clone(), f64::INFINITY);
        let single_part = vec![0; assignment.len()];
        self.passes_per_level = cooling.passes_per_level;
        for cycle in 0.. {
            let progress = budget.get_progress(cycle);
            let decay =
                if progress < 1.0 { parameters.final_fraction.powf(progress) } else { parameters.quench_fraction };
            let load_weight = cooling.load_weight.powf((1.0 - parameters.load_weight_decay_rate * progress).max(0.0));
            self.temperature = cooling.temperature * decay;
            self.loads.set_softness(cooling.softness * decay, load_weight, self.processors.get_speeds());
            let constraint = if second_parent.is_empty() || cycle % 2 == 1 { &single_part } else { second_parent };
            self.run_v_cycle(self.task_clusters, &mut assignment, constraint);
            let cost = self.workload.compute_layered_cost(&assignment);
            if cost < best_cost {
                (best_assignment, best_cost) = (assignment.clone(), cost);
            }
            if progress == 1.0 {
                break;
            }
        }
        best_assignment
    }

    /// Anneals the processors of the parts of `assignment` without splitting a part, in about `step_budget` steps.
    pub fn reassign_parts(mut self, assignment: &mut Vec<u32>, step_budget: usize) {
        let parameters = &self.parameters.partitioning;
        let grouping = Grouping::from_assignment(assignment, self.processors.processor_count());
        let part_count = grouping.group_count;
        let parts = self.task_clusters.contract_groups(&grouping);
        let mut part_assignment = grouping.restrict_labels(assignment);
        let steps_per_pass = part_count * self.workload.graph.layer_count() + parts.edges.edge_count();
        let pass_count = (step_budget / steps_per_pass).min(parameters.max_assignment_pass_count);
        let transfer_time = self.workload.compute_transfer_time(assignment);
        let initial_temperature = parameters.assignment_temperature_fraction * transfer_time / part_count as f64;
        let softness = compute_mean_task_duration(self.workload);
        self.loads.set_softness(softness, parameters.assignment_load_weight, self.processors.get_speeds());
        for pass in 0..pass_count {
            self.temperature = initial_temperature * (1.0 - pass as f64 / pass_count as f64).powi(2);
            self.refine_level(&parts, &mut part_assignment, 1);
        }
        let mut candidate = vec![0; assignment.len()];
        grouping.project_labels(&part_assignment, &mut candidate);
        if self.workload.compute_layered_cost(&candidate) < self.workload.compute_layered_cost(assignment) {
            *assignment = candidate;
        }
    }

    /// Coarsens within the parts of both `assignment` and `constraint`, recurses, and then refines this level.
    fn run_v_cycle(&mut self, clusters: &ClusterGraph, assignment: &mut [u32], constraint: &[u32]) {
        if self.stop_condition.should_stop() {
            return;
        }
        let processor_count = self.processors.processor_count();
        let labels: Vec<u32> = assignment
            .iter()
            .zip(constraint)
            .map(|(processor, part)| processor * processor_count as u32 + part)
            .collect();
        let max_group_size = sample_element(self.rng, &self.clustering.max_group_sizes);
        let mut grouping =
            clusters.group_by_heavy_edges(&labels, max_group_size, self.clustering.rating_noise, self.rng);
        let Ratio { numerator, denominator } = self.clustering.max_retained_fraction;
        let is_coarsest = denominator * grouping.group_count > numerator * clusters.cluster_count();
        if is_coarsest {
            grouping = Grouping::from_assignment(assignment, processor_count);
        }
        let coarse_clusters = clusters.contract_groups(&grouping);
        let mut coarse_assignment = grouping.restrict_labels(assignment);
        if is_coarsest {
            let pass_count = self.passes_per_level + grouping.group_count.min(self.clustering.max_extra_pass_count);
            self.refine_level(&coarse_clusters, &mut coarse_assignment, pass_count);
        } else {
            self.run_v_cycle(&coarse_clusters, &mut coarse_assignment, &grouping.restrict_labels(constraint));
        }
        grouping.project_labels(&coarse_assignment, assignment);
        self.refine_level(clusters, assignment, self.passes_per_level);
    }

    fn refine_level(&mut self, clusters: &ClusterGraph, assignment: &mut [u32], pass_count: usize) {
        for _ in 0..pass_count {
            if self.stop_condition.should_stop() {
                return;
            }
            for (order_index, &cluster) in clusters.layer_order.iter().enumerate() {
                self.try_move(clusters, assignment, cluster, order_index);
            }
        }
    }

    /// Tries to move `cluster` to a neighbor's processor, or occasionally to any. If the move is rejected, tries a swap
    /// with a cluster on that processor.
    #[inline]
    fn try_move(&mut self, clusters: &ClusterGraph, assignment: &mut [u32], cluster: u32, order_index: usize) {
        let source = assignment[cluster as usize];
        let neighbors = clusters.edges.get_neighbors(cluster);
        let destination = match neighbors.get(sample_index(self.rng, neighbors.len() + 1)) {
            Some(neighbor) => assignment[neighbor.task as usize],
            None => sample_index(self.rng, self.processors.processor_count()) as u32,
        };
        if destination == source {
            return;
        }
        let threshold = sample_acceptance_threshold(self.rng, self.temperature);
        let transfer_delta = self.compute_transfer_delta(clusters, assignment, cluster, destination);
        if transfer_delta - self.loads.get_max_saving(clusters.work[cluster as usize], source) > threshold {
            return;
        }
        let layer_work = clusters.get_layer_work(cluster);
        if transfer_delta + self.loads.compute_move_delta(layer_work, source, destination) <= threshold {
            self.loads.commit_move(layer_work, source, destination);
            assignment[cluster as usize] = destination;
            return;
        }

        let Some(partner) = self.sample_swap_partner(clusters, assignment, order_index, destination) else { return };
        assignment[cluster as usize] = destination;
        let transfer_delta = transfer_delta + self.compute_transfer_delta(clusters, assignment, partner, source);
        subtract_layer_work(layer_work, clusters.get_layer_work(partner), &mut self.net_work);
        if transfer_delta + self.loads.compute_move_delta(&self.net_work, source, destination) <= threshold {
            self.loads.commit_move(&self.net_work, source, destination);
            assignment[partner as usize] = source;
        } else {
            assignment[cluster as usize] = source;
        }
    }

    /// Returns the first cluster on `processor` in a random window of the layer order near `order_index`.
    #[inline]
    fn sample_swap_partner(
        &mut self,
        clusters: &ClusterGraph,
        assignment: &[u32],
        order_index: usize,
        processor: u32,
    ) -> Option<u32> {
        let ClusteringParameters { min_swap_window_length, swap_window_bits, max_swap_candidate_count, .. } =
            self.clustering;
        let cluster_count = clusters.cluster_count();
        let length = (min_swap_window_length << sample_index(self.rng, swap_window_bits)).min(cluster_count);
        let start =
            (order_index + sample_index(self.rng, 2 * length)).saturating_sub(length).min(cluster_count - length);
        let candidates = &clusters.layer_order[start..start + length.min(max_swap_candidate_count)];
        candidates.iter().copied().find(|&candidate| assignment[candidate as usize] == processor)
    }

    /// Returns the change in total transfer time if `cluster` moves to `destination`.
    #[inline]
    fn compute_transfer_delta(
        &self,
        clusters: &ClusterGraph,
        assignment: &[u32],
        cluster: u32,
        destination: u32,
    ) -> f64 {
        let old_distances = self.processors.get_distances(assignment[cluster as usize]);
        let new_distances = self.processors.get_distances(destination);
        let edge_deltas = clusters.edges.get_neighbors(cluster).iter().map(|edge| {
            let other_processor = assignment[edge.task as usize] as usize;
            edge.volume * (new_distances[other_processor] - old_distances[other_processor])
        });
        edge_deltas.sum()
    }
}

/// Sets `difference` to `outgoing - incoming`, by merging the two lists. All three are sorted by layer.
fn subtract_layer_work(outgoing: &[LayerWork], incoming: &[LayerWork], difference: &mut Vec<LayerWork>) {
    difference.clear();
    let mut negated = incoming.iter().map(|entry| LayerWork { work: -entry.work, ..*entry }).peekable();
    for entry in outgoing {
        while let Some(earlier) = negated.next_if(|other| other.layer < entry.layer) {
            difference.push(earlier);
        }
        let negated_work = negated.next_if(|other| other.layer == entry.layer).map_or(0.0, |other| other.work);
        difference.push(LayerWork { work: entry.work + negated_work, ..*entry });
    }
    difference.extend(negated);
}
