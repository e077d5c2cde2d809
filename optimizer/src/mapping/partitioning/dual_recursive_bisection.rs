//! Dual recursive bisection: the graph and the network are bisected together, breadth first. Terminal propagation
//! biases each cut toward the neighbors that earlier cuts assigned to other domains.

use std::collections::VecDeque;

use gamap_model::NodeId;
use rand::seq::IndexedRandom;

use super::bisection::bisect_graph;
use crate::{
    ga::{Rng, StopCondition},
    mapping::{
        graph::Graph,
        sparse_set::SparseSet,
        topology::{Geometry, Network, TopologyLevel, TorusGeometry},
    },
    parameters::mapping::BisectionParameters,
};

/// The location of a domain (a set of nodes): its doubled center coordinates on a torus, and otherwise sample nodes.
type DomainCenter = Vec<u32>;

/// Returns a group of `nodes`, the top level, for each vertex.
pub(super) fn map_by_dual_recursive_bisection(
    graph: &Graph,
    nodes: &TopologyLevel,
    network: &Network,
    attempt_count: usize,
    parameters: &BisectionParameters,
    stop_condition: &StopCondition,
    rng: &mut Rng,
) -> Vec<u32> {
    let vertex_count = graph.vertex_count();
    let get_capacity = |node: &NodeId| nodes.get_group_size(node.to_u32());
    let all_nodes: Vec<NodeId> = network.iter_nodes().collect();
    let mut domain_centers = vec![compute_center(network, &all_nodes, parameters.domain_sample_size)];
    let mut domain_of_vertex = vec![0; vertex_count];
    let mut node_of_vertex = vec![0; vertex_count];
    let mut member_set = SparseSet::new(vertex_count);
    let mut queue = VecDeque::from([(all_nodes, graph.iter_vertices().collect::<Vec<_>>())]);
    while let Some((domain, members)) = queue.pop_front() {
        if domain.len() == 1 || members.is_empty() || stop_condition.should_stop() {
            let slot_nodes = domain.iter().flat_map(|node| std::iter::repeat_n(node.to_u32(), get_capacity(node)));
            for (&member, node) in members.iter().zip(slot_nodes) {
                node_of_vertex[member as usize] = node;
            }
            continue;
        }
        let halves = bisect_domain(network, domain, rng);
        let centers = halves.each_ref().map(|half| compute_center(network, half, parameters.domain_sample_size));
        let capacities = halves.each_ref().map(|half| half.iter().map(get_capacity).sum());

        member_set.insert_all(&members);
        // The bias is in units of the distance between the halves, which is what a cut edge costs.
        let cut_distance = compute_center_distance(network, &centers[0], &centers[1]).max(1.0);
        let compute_terminal_propagation_bias = |&member: &u32| {
            let mut bias = 0.0;
            for (neighbor, weight) in graph.iter_edges(member).filter(|&(neighbor, _)| !member_set.contains(neighbor)) {
                let terminal = &domain_centers[domain_of_vertex[neighbor as usize]];
                let distances = centers.each_ref().map(|center| compute_center_distance(network, center, terminal));
                bias += weight as f64 * (distances[1] - distances[0]);
            }
            (bias / cut_distance) as i64
        };
        let biases: Vec<i64> = members.iter().map(compute_terminal_propagation_bias).collect();
        let sides = if members.len() == vertex_count && capacities[0] >= vertex_count {
            vec![0; vertex_count]
        } else {
            bisect_graph(&graph.extract_subgraph(&member_set), &biases, capacities, attempt_count, parameters, rng)
        };
        member_set.clear();

        for (side, (half, center)) in (0..).zip(halves.into_iter().zip(centers)) {
            let mut half_members = Vec::new();
            for (&member, _) in members.iter().zip(&sides).filter(|(_, member_side)| **member_side == side) {
                domain_of_vertex[member as usize] = domain_centers.len();
                half_members.push(member);
            }
            domain_centers.push(center);
            queue.push_back((half, half_members));
        }
    }
    node_of_vertex
}

/// Yields the minimum and the maximum coordinate of `domain` on each axis.
fn iter_bounding_box(torus: &TorusGeometry, domain: &[NodeId]) -> impl Iterator<Item = (u32, u32)> {
    (0..torus.sizes.len()).map(move |axis| {
        let coordinates = domain.iter().map(|&node| torus.get_coordinates(node)[axis]);
        coordinates.fold((u32::MAX, 0), |(min, max), coordinate| (min.min(coordinate), max.max(coordinate)))
    })
}

/// Splits two or more nodes: on a torus across the longest axis, and otherwise between two pseudo-peripheral nodes.
fn bisect_domain(network: &Network, mut domain: Vec<NodeId>, rng: &mut Rng) -> [Vec<NodeId>; 2] {
    let mut split_index = domain.len().div_ceil(2);
    match &network.geometry {
        Geometry::Torus(torus) => {
            let extents = iter_bounding_box(torus, &domain).enumerate().filter(|(_, (min, max))| min < max);
            if let Some((axis, (min, max))) = extents.max_by_key(|(_, (min, max))| max - min) {
                domain.sort_by_key(|&node| torus.get_coordinates(node)[axis]);
                split_index = domain.partition_point(|&node| torus.get_coordinates(node)[axis] <= min.midpoint(max));
            }
        }
        Geometry::Matrix(_) => {
            let find_farthest =
                |from| domain.iter().copied().max_by_key(|&node| network.get_distance(from, node)).unwrap_or(from);
            let first_end = find_farthest(domain.choose(rng).copied().unwrap_or_default());
            let second_end = find_farthest(first_end);
            domain.sort_by_key(|&node| network.get_distance(first_end, node) - network.get_distance(second_end, node));
        }
    }
    let second_half = domain.split_off(split_index);
    [domain, second_half]
}

fn compute_center(network: &Network, domain: &[NodeId], sample_size: usize) -> DomainCenter {
    match &network.geometry {
        Geometry::Torus(torus) => iter_bounding_box(torus, domain).map(|(min, max)| min + max).collect(),
        Geometry::Matrix(_) => {
            domain.chunks(domain.len().div_ceil(sample_size)).map(|chunk| chunk[chunk.len() / 2].to_u32()).collect()
        }
    }
}

fn compute_center_distance(network: &Network, a: &DomainCenter, b: &DomainCenter) -> f64 {
    match &network.geometry {
        // Ignoring the wraparound breaks the symmetry, so that every cut has a preferred orientation.
        Geometry::Torus(_) => a.iter().zip(b).map(|(a, b)| a.abs_diff(*b)).sum::<u32>().into(),
        Geometry::Matrix(_) => {
            let (a, b) = (NodeId::from_raw_slice(a), NodeId::from_raw_slice(b));
            let total: i64 = a.iter().flat_map(|&a| b.iter().map(move |&b| network.get_distance(a, b))).sum();
            total as f64 / (a.len() * b.len()) as f64
        }
    }
}
