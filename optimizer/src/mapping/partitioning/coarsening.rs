//! Graph coarsening by size-constrained heavy-edge clustering.

use rand::{RngExt, seq::SliceRandom};

use super::fm_refinement::BisectionProblem;
use crate::{
    ga::Rng,
    mapping::{graph::Graph, indices::INVALID_INDEX},
};

/// A bisection problem whose vertices are clusters of a finer one's.
pub(super) struct CoarseLevel {
    graph: Graph,
    vertex_sizes: Vec<u32>,
    biases: Vec<i64>,
    /// The cluster of each vertex of the finer level.
    pub cluster_of_vertex: Vec<u32>,
}

impl CoarseLevel {
    /// Contracts clusters of at most `max_cluster_size` ranks.
    pub fn new(fine: BisectionProblem, max_cluster_size: u32, shuffle_chunk_size: usize, rng: &mut Rng) -> Self {
        let mut visit_order: Vec<u32> = fine.graph.iter_vertices().collect();
        for chunk in visit_order.chunks_mut(shuffle_chunk_size) {
            chunk.shuffle(rng);
        }
        let (cluster_of_vertex, vertex_sizes) = cluster_vertices(fine, visit_order, max_cluster_size, rng);
        let mut biases = vec![0; vertex_sizes.len()];
        for (&cluster, bias) in cluster_of_vertex.iter().zip(fine.biases) {
            biases[cluster as usize] += bias;
        }
        let graph = fine.graph.contract_clusters(&cluster_of_vertex, vertex_sizes.len());
        Self { graph, vertex_sizes, biases, cluster_of_vertex }
    }

    pub fn as_problem(&self) -> BisectionProblem<'_> {
        BisectionProblem { graph: &self.graph, vertex_sizes: &self.vertex_sizes, biases: &self.biases }
    }
}

/// Joins each vertex to the neighbor, or the neighbor's cluster, with the highest edge weight per merged size.
///
/// Returns each vertex's cluster, and each cluster's size.
fn cluster_vertices(
    fine: BisectionProblem,
    visit_order: Vec<u32>,
    max_cluster_size: u32,
    rng: &mut Rng,
) -> (Vec<u32>, Vec<u32>) {
    let mut cluster_of_vertex = vec![INVALID_INDEX; visit_order.len()];
    let mut cluster_sizes: Vec<u32> = Vec::with_capacity(visit_order.len() / 2 + 1);
    let mut last_isolated_vertex = INVALID_INDEX;
    let hash_multiplier = rng.random::<u32>() | 1;
    for vertex in visit_order {
        if cluster_of_vertex[vertex as usize] != INVALID_INDEX {
            continue;
        }
        let size = fine.vertex_sizes[vertex as usize];
        let get_merged_size = |other: u32| match cluster_of_vertex[other as usize] {
            INVALID_INDEX => size + fine.vertex_sizes[other as usize],
            cluster => size + cluster_sizes[cluster as usize],
        };
        // A vertex that finds no partner is its own.
        let (mut partner, mut best_rating) = (vertex, 0.0);
        for (neighbor, weight) in fine.graph.iter_edges(vertex) {
            let merged_size = get_merged_size(neighbor);
            // A hash of the edge breaks ties, at less cost than a random draw.
            let jitter = 1.0 + (neighbor.wrapping_add(vertex).wrapping_mul(hash_multiplier) >> 16) as f32 * 1e-6;
            let rating = weight as f32 * jitter / merged_size as f32;
            if rating > best_rating && merged_size <= max_cluster_size {
                (partner, best_rating) = (neighbor, rating);
            }
        }
        // Isolated vertices are clustered with each other, so that the graph still shrinks.
        if fine.graph.get_neighbors(vertex).is_empty() {
            let previous = std::mem::replace(&mut last_isolated_vertex, vertex);
            if previous != INVALID_INDEX && get_merged_size(previous) <= max_cluster_size {
                partner = previous;
            }
        }
        if cluster_of_vertex[partner as usize] == INVALID_INDEX {
            cluster_of_vertex[partner as usize] = cluster_sizes.len() as u32;
            cluster_sizes.push(fine.vertex_sizes[partner as usize]);
        }
        if partner != vertex {
            let cluster = cluster_of_vertex[partner as usize];
            cluster_of_vertex[vertex as usize] = cluster;
            cluster_sizes[cluster as usize] += size;
        }
    }
    (cluster_of_vertex, cluster_sizes)
}
