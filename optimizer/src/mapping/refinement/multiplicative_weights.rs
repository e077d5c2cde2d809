//! Load balancing by the multiplicative weights method.
//!
//! Each link, or each rank, has a weight that multiplies the cost of its traffic. Every round raises the weights of the
//! most loaded ones and anneals the ranks among the nodes. That lets the fast annealer for a sum minimize a maximum.

use gamap_model::UnitId;
use gamap_predict::Routes;
use rand::seq::IndexedRandom;

use super::{hierarchical::assign_free_slots, loads::compute_loads};
use crate::{
    ga::OperatorContext,
    mapping::{
        annealing::{BlockPartition, CoolingSchedule, WindowParameters, find_positive_max},
        graph::Graph,
        indices::SlotId,
        instance::Instance,
        sampling::sample_log_uniform,
        topology::{TargetTopology, TopologyLevel},
    },
};

/// The annealer takes integers: a path cost of 1 is scaled to this distance.
const PATH_COST_SCALE: f64 = 16.0;
/// Edge weights are scaled to about this total.
const TOTAL_EDGE_WEIGHT: f64 = (1u64 << 36) as f64;

/// The resources whose weights are updated.
#[derive(Clone, Copy)]
pub(super) enum ResourceKind {
    Link,
    Rank,
}

pub(super) struct MultiplicativeWeights<'a> {
    routes: &'a Routes<'a>,
    /// The outermost level whose groups contain no shared link.
    node_depth: usize,
    /// The latency of a message across the machine.
    max_latency: f64,
}

impl<'a> MultiplicativeWeights<'a> {
    /// Returns `None` unless there are several nodes of several slots, or if the rounds would take too long.
    pub fn new(instance: &Instance, routes: &'a Routes<'a>) -> Option<Self> {
        let topology = &instance.topology;
        let node_depth =
            topology.levels[1..].iter().take_while(|level| !has_shared_link(topology, level, routes)).count();
        let nodes = &topology.levels[node_depth];
        if node_depth == 0 || nodes.group_count() == 1 || instance.is_large() {
            return None;
        }
        let get_unit = |node| topology.get_unit(nodes.get_slot(node, 0));
        let latencies =
            nodes.iter_groups().map(|node| routes.route_flow(get_unit(0), get_unit(node), 0.0, 1.0, |_| {}));
        Some(Self { routes, node_depth, max_latency: latencies.fold(f64::MIN_POSITIVE, f64::max) })
    }

    /// Leaves in `slots` the mapping of the best round, even if that is worse than the input.
    pub fn rebalance_loads(
        &self,
        instance: &Instance,
        resource_kind: ResourceKind,
        slots: &mut [SlotId],
        context: &mut OperatorContext,
    ) {
        let parameters = &instance.parameters.multiplicative_weights;
        let (mut current_slots, mut best_seconds) = (slots.to_vec(), f64::INFINITY);
        let mut loads = compute_loads(instance, self.routes, slots);
        let step_size = sample_log_uniform(parameters.step_size_range, &mut context.rng);
        let mut link_weights = self.routes.get_seconds_per_byte().to_vec();
        let mut rank_weights = vec![1.0; slots.len()];
        for _ in 0..parameters.round_count {
            if context.stop_condition.should_stop() {
                break;
            }
            match resource_kind {
                ResourceKind::Link => update_weights(&mut link_weights, &loads.link_seconds, step_size),
                ResourceKind::Rank => update_weights(&mut rank_weights, &loads.rank_seconds, step_size),
            }
            let compute_path_cost = |source, destination| {
                let mut path_cost = parameters.base_path_cost;
                let latency =
                    self.routes.route_flow(source, destination, 0.0, 1.0, |link| path_cost += link_weights[link]);
                match resource_kind {
                    ResourceKind::Link => path_cost,
                    ResourceKind::Rank => latency / self.max_latency,
                }
            };
            let graph = apply_rank_weights(&instance.graph, &rank_weights);
            self.anneal_among_nodes(instance, &graph, compute_path_cost, &mut current_slots, context);
            loads = compute_loads(instance, self.routes, &current_slots);
            let seconds = loads.predict_seconds();
            if seconds < best_seconds {
                best_seconds = seconds;
                slots.copy_from_slice(&current_slots);
            }
        }
    }

    /// Minimizes the sum over the edges of `graph` of weight times round-trip path cost.
    fn anneal_among_nodes(
        &self,
        instance: &Instance,
        graph: &Graph,
        compute_path_cost: impl Fn(UnitId, UnitId) -> f64,
        slots: &mut [SlotId],
        context: &mut OperatorContext,
    ) {
        let Instance { topology, parameters, .. } = instance;
        let nodes = &topology.levels[self.node_depth];
        let get_distance = |a: u32, b: u32| {
            if a == b {
                return 0;
            }
            let [a, b] = [a, b].map(|node| topology.get_unit(nodes.get_slot(node, 0)));
            (PATH_COST_SCALE * (compute_path_cost(a, b) + compute_path_cost(b, a))) as i64
        };
        let node_of_rank = nodes.to_groups(slots);
        let node_graph = graph.contract_clusters(&node_of_rank, nodes.group_count());
        let mut total_distance = 0;
        for node in node_graph.iter_vertices() {
            total_distance +=
                node_graph.get_neighbors(node).iter().map(|&other| get_distance(node, other)).sum::<i64>();
        }
        let mean_distance = total_distance as f64 / node_graph.entry_count().max(1) as f64;

        let (annealing, widths) = (&parameters.block_annealing, &parameters.multiplicative_weights.window_widths);
        let capacities = nodes.get_group_sizes(nodes.iter_groups());
        let mut partition = BlockPartition::new(graph, node_of_rank, capacities, &get_distance, annealing);
        let sweeps = instance.get_effort(context.generation).sweeps;
        partition.anneal_windows(nodes.iter_groups(), context.stop_condition, &mut context.rng, |rng| {
            let width = *widths.choose(rng).expect("window_widths is a non-empty array");
            let schedule = CoolingSchedule {
                initial_temperature: sample_log_uniform(annealing.initial_temperature_range, rng),
                final_temperature: annealing.final_temperature,
                sweeps,
            };
            WindowParameters { width, schedule: schedule.scale_temperatures(mean_distance.max(1.0)) }
        });
        assign_free_slots(slots, nodes, partition.get_assignment());
    }
}

/// Whether the route from the first to the last slot of any group crosses a shared link.
fn has_shared_link(topology: &TargetTopology, level: &TopologyLevel, routes: &Routes) -> bool {
    level.iter_groups().any(|group| {
        let last_offset = level.get_group_size(group) as u32 - 1;
        let [first, last] = [0, last_offset].map(|offset| topology.get_unit(level.get_slot(group, offset)));
        let mut crosses_link = false;
        routes.route_flow(first, last, 0.0, 0.0, |_| crosses_link = true);
        crosses_link
    })
}

/// Returns `graph` with each edge multiplied by the sum of its endpoints' weights.
fn apply_rank_weights(graph: &Graph, rank_weights: &[f64]) -> Graph {
    let scale = TOTAL_EDGE_WEIGHT / graph.get_total_weight().max(1) as f64;
    let mut weighted_graph = Graph::with_capacity(graph.vertex_count(), graph.entry_count());
    for vertex in graph.iter_vertices() {
        for (neighbor, weight) in graph.iter_edges(vertex) {
            let multiplier = rank_weights[vertex as usize] + rank_weights[neighbor as usize];
            weighted_graph.push(neighbor, (weight as f64 * scale * multiplier).ceil() as i64);
        }
        weighted_graph.finish_row();
    }
    weighted_graph
}

/// Applies the exponential update, which favors the largest loads, and normalizes the largest weight to 1.
fn update_weights(weights: &mut [f64], loads: &[f64], step_size: f64) {
    let max_load = find_positive_max(loads);
    for (weight, load) in weights.iter_mut().zip(loads) {
        *weight *= (step_size * (load / max_load - 1.0)).exp();
    }
    let max_weight = find_positive_max(weights);
    for weight in weights {
        *weight /= max_weight;
    }
}
