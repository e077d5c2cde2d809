//! Distances and neighbor lists of nodes that are joined by a torus or a distance matrix.

use gamap_model::{
    NodeId,
    machine::{Fabric, Torus},
};

use super::torus::TorusGeometry;
use crate::{
    mapping::{graph::Graph, sampling::select_item},
    parameters::mapping::NetworkParameters,
};

/// A machine's fabric, with symmetric integer distances.
#[derive(Clone)]
pub(crate) struct Network {
    pub node_count: usize,
    pub geometry: Geometry,
    /// `neighbors_per_node` nearby nodes for each node.
    neighbors: Vec<NodeId>,
    neighbors_per_node: usize,
}

#[derive(Clone)]
pub(crate) enum Geometry {
    Torus(TorusGeometry),
    /// Row-major distances.
    Matrix(Vec<i32>),
}

impl Network {
    /// Node i is the fabric's outermost group `endpoints[i]`.
    pub fn new(
        fabric: &Fabric,
        endpoints: &[u32],
        quantize_distance: impl Fn(f64) -> i64,
        parameters: &NetworkParameters,
    ) -> Self {
        let node_count = endpoints.len();
        let geometry = match fabric {
            Fabric::Torus(torus) => {
                let positions = endpoints.iter().map(|&endpoint| torus.positions[endpoint as usize]).collect();
                let torus = Torus { positions, sizes: torus.sizes.clone(), ..*torus };
                Geometry::Torus(TorusGeometry::new(&torus, quantize_distance(torus.hop_distance)))
            }
            Fabric::Matrix { size, distances } => {
                let symmetrize_distance =
                    |a, b| if a == b { 0.0 } else { f64::midpoint(distances[a * size + b], distances[b * size + a]) };
                let symmetric = endpoints
                    .iter()
                    .flat_map(|&a| endpoints.iter().map(move |&b| symmetrize_distance(a as usize, b as usize)));
                Geometry::Matrix(symmetric.map(|distance| quantize_distance(distance) as i32).collect())
            }
        };
        let mut network = Self { node_count, geometry, neighbors: Vec::new(), neighbors_per_node: 0 };
        network.neighbors = network.build_neighbor_lists(parameters);
        network.neighbors_per_node = network.neighbors.len() / node_count;
        network
    }

    fn build_neighbor_lists(&self, parameters: &NetworkParameters) -> Vec<NodeId> {
        let mut neighbors = Vec::new();
        for node in self.iter_nodes() {
            if let Geometry::Torus(torus) = &self.geometry
                && !torus.sizes.is_empty()
                && (self.node_count == torus.node_at_position.len()
                    || self.node_count > parameters.max_exhaustive_nodes)
            {
                torus.append_adjacent_nodes(node, &mut neighbors);
            } else {
                self.append_nearest_nodes(node, parameters.neighbor_count, &mut neighbors);
            }
        }
        neighbors
    }

    fn append_nearest_nodes(&self, node: NodeId, count: usize, neighbors: &mut Vec<NodeId>) {
        // Ties go to the nodes that follow `node` cyclically, so that no node is in every list.
        let mut candidates: Vec<(i64, u32)> = (self.iter_nodes().filter(|&other| other != node))
            .map(|other| (self.get_distance(node, other), other.to_u32().wrapping_sub(node.to_u32())))
            .collect();
        if candidates.len() > count {
            candidates.select_nth_unstable(count);
            candidates.truncate(count);
        }
        neighbors.extend(candidates.iter().map(|(_, offset)| NodeId::new(offset.wrapping_add(node.to_u32()))));
    }

    pub fn iter_nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        NodeId::iter_range(self.node_count)
    }

    #[inline(always)]
    pub fn get_distance(&self, a: NodeId, b: NodeId) -> i64 {
        match &self.geometry {
            Geometry::Torus(torus) => torus.get_distance(a, b),
            Geometry::Matrix(distances) => distances[a.to_usize() * self.node_count + b.to_usize()].into(),
        }
    }

    #[inline(always)]
    fn get_neighbors(&self, node: NodeId) -> &[NodeId] {
        &self.neighbors[node.to_usize() * self.neighbors_per_node..][..self.neighbors_per_node]
    }

    /// Returns the neighbor of `node` that `random_bits` selects.
    #[inline(always)]
    pub fn select_neighbor(&self, node: NodeId, random_bits: u32) -> NodeId {
        select_item(self.get_neighbors(node), random_bits)
    }

    /// Returns a lower bound on the distance between two different nodes.
    pub fn get_min_distance(&self) -> i64 {
        if let Geometry::Torus(torus) = &self.geometry {
            return torus.hop_distance;
        }
        let iter_distances = |node| self.get_neighbors(node).iter().map(move |&other| self.get_distance(node, other));
        self.iter_nodes().flat_map(iter_distances).min().unwrap_or(0)
    }

    /// Returns the graph of the node pairs within 1.5 times the minimum distance: the links, if distances count hops.
    pub fn infer_link_graph(&self) -> Graph {
        let min_distance = self.get_min_distance();
        let mut graph = Graph::with_capacity(self.node_count, self.neighbors.len());
        for node in self.iter_nodes() {
            for &other in self.get_neighbors(node) {
                if 2 * self.get_distance(node, other) <= 3 * min_distance {
                    graph.push(other.to_u32(), 1);
                }
            }
            graph.finish_row();
        }
        graph
    }
}
