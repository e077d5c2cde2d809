//! Coordinates and adjacency on a torus, of which the job may hold only some nodes.

use gamap_model::{NodeId, machine::Torus};

use crate::mapping::indices::INVALID_INDEX;

/// A torus without its dimensions of size 1.
#[derive(Clone)]
pub(crate) struct TorusGeometry {
    pub sizes: Vec<u32>,
    pub hop_distance: i64,
    coordinates: Vec<u32>,
    /// The node at each position, with the first axis varying fastest, or [`INVALID_INDEX`].
    pub node_at_position: Vec<u32>,
}

impl TorusGeometry {
    pub(super) fn new(torus: &Torus, hop_distance: i64) -> Self {
        let sizes: Vec<u32> = torus.sizes.iter().copied().filter(|&size| size > 1).collect();
        let mut node_at_position = vec![INVALID_INDEX; sizes.iter().product::<u32>() as usize];
        let mut coordinates = Vec::with_capacity(torus.positions.len() * sizes.len());
        for (node, &position) in (0..).zip(&torus.positions) {
            node_at_position[position as usize] = node;
            for (coordinate, &size) in torus.get_coordinates(position).zip(&torus.sizes) {
                if size > 1 {
                    coordinates.push(coordinate);
                }
            }
        }
        Self { sizes, hop_distance, coordinates, node_at_position }
    }

    #[inline(always)]
    pub fn get_coordinates(&self, node: NodeId) -> &[u32] {
        &self.coordinates[node.to_usize() * self.sizes.len()..][..self.sizes.len()]
    }

    #[inline(always)]
    pub(super) fn get_distance(&self, a: NodeId, b: NodeId) -> i64 {
        let axes = self.get_coordinates(a).iter().zip(self.get_coordinates(b)).zip(&self.sizes);
        let hop_count: u32 = axes.map(|((&a, &b), &size)| count_ring_hops(a, b, size)).sum();
        self.hop_distance * i64::from(hop_count)
    }

    /// Appends the next allocated node in both directions of each axis, or `node` itself if it is alone on that ring.
    pub(super) fn append_adjacent_nodes(&self, node: NodeId, neighbors: &mut Vec<NodeId>) {
        let axes = self.get_coordinates(node).iter().zip(&self.sizes);
        let position = axes.clone().rev().fold(0, |position, (coordinate, size)| position * size + coordinate);
        let mut stride = 1;
        for (&coordinate, &size) in axes {
            let ring_start = position - coordinate * stride;
            let mut others = (1..size)
                .map(|step| self.node_at_position[(ring_start + (coordinate + step) % size * stride) as usize])
                .filter(|&other| other != INVALID_INDEX)
                .map(NodeId::new);
            let successor = others.next().unwrap_or(node);
            neighbors.extend([successor, others.next_back().unwrap_or(successor)]);
            stride *= size;
        }
    }
}

/// Returns the hops between two coordinates on a ring, in the shorter direction.
#[inline(always)]
pub(crate) fn count_ring_hops(a: u32, b: u32, size: u32) -> u32 {
    a.abs_diff(b).min(size - a.abs_diff(b))
}
