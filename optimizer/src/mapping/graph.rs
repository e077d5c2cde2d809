//! The communication graph: sparse, undirected, with integer weights.

use std::ops::Range;

use gamap_model::{Traffic, mapping::compute_flow_weight, traffic::Flow};

use super::{indices::INVALID_INDEX, sparse_set::SparseSet};

/// A graph in compressed sparse row (CSR) form. Each edge has an entry in the rows of both its endpoints.
///
/// In the graph of the whole traffic, vertex r is rank r. A subgraph or a contracted graph has its own numbering.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    row_offsets: Vec<usize>,
    neighbors: Vec<u32>,
    weights: Vec<i64>,
}

impl Graph {
    /// Creates a graph without vertices, to be built row by row.
    pub fn with_capacity(vertex_count: usize, entry_count: usize) -> Self {
        let mut row_offsets = Vec::with_capacity(vertex_count + 1);
        row_offsets.push(0);
        Self { row_offsets, neighbors: Vec::with_capacity(entry_count), weights: Vec::with_capacity(entry_count) }
    }

    /// Appends an entry to the unfinished row.
    pub fn push(&mut self, neighbor: u32, weight: i64) {
        self.neighbors.push(neighbor);
        self.weights.push(weight);
    }

    pub fn finish_row(&mut self) {
        self.row_offsets.push(self.neighbors.len());
    }

    /// Returns G plus its transpose, with sorted rows and no self-loops, and the traffic that a weight of 1 stands for.
    ///
    /// Weights are scaled down only if their total would otherwise exceed `max_total_weight`.
    pub fn from_traffic(traffic: &Traffic, message_bytes: u64, max_total_weight: f64) -> (Self, f64) {
        let (rank_count, flows, byte_scale) = (traffic.rank_count(), traffic.get_flows(), traffic.get_weight_scale());
        let total_weight: f64 = flows.iter().map(|flow| compute_flow_weight(flow, byte_scale, message_bytes)).sum();
        let weight_scale = byte_scale * (total_weight / byte_scale / max_total_weight).log2().ceil().max(0.0).exp2();
        let quantize_weight =
            |flow: &Flow| (compute_flow_weight(flow, byte_scale, message_bytes) / weight_scale + 0.5).max(1.0) as i64;

        // The transpose, by a counting sort on the receiver.
        let mut offsets = vec![0_usize; rank_count + 1];
        for flow in flows {
            offsets[flow.receiver.to_usize() + 1] += 1;
        }
        for rank in 0..rank_count {
            offsets[rank + 1] += offsets[rank];
        }
        let mut transpose = vec![(0_u32, 0_i64); flows.len()];
        let mut cursors = offsets.clone();
        for flow in flows {
            let cursor = &mut cursors[flow.receiver.to_usize()];
            transpose[*cursor] = (flow.sender.to_u32(), quantize_weight(flow));
            *cursor += 1;
        }

        // Flows are sorted by sender and then receiver, so each row is a merge of two sorted lists.
        let mut graph = Self::with_capacity(rank_count, flows.len());
        let mut outgoing = flows.iter().peekable();
        for rank in 0..rank_count {
            let row_start = graph.entry_count();
            let mut add_edge = |neighbor: u32, weight: i64| match graph.neighbors[row_start..].last() {
                _ if neighbor as usize == rank => {}
                Some(&last) if last == neighbor => graph.weights[graph.neighbors.len() - 1] += weight,
                _ => graph.push(neighbor, weight),
            };
            let mut incoming = transpose[offsets[rank]..offsets[rank + 1]].iter().copied().peekable();
            while let Some(flow) = outgoing.next_if(|flow| flow.sender.to_usize() == rank) {
                let receiver = flow.receiver.to_u32();
                while let Some((sender, weight)) = incoming.next_if(|&(sender, _)| sender <= receiver) {
                    add_edge(sender, weight);
                }
                add_edge(receiver, quantize_weight(flow));
            }
            for (sender, weight) in incoming {
                add_edge(sender, weight);
            }
            graph.finish_row();
        }
        (graph, weight_scale)
    }

    pub fn vertex_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    /// Twice the number of edges.
    pub fn entry_count(&self) -> usize {
        self.neighbors.len()
    }

    pub fn iter_vertices(&self) -> Range<u32> {
        0..self.vertex_count() as u32
    }

    /// Iterates over about `sample_size` evenly spaced vertices. The stride is odd, to avoid aliasing with a grid.
    pub fn iter_sample(&self, sample_size: usize) -> impl Iterator<Item = u32> {
        self.iter_vertices().step_by((self.vertex_count() / sample_size) | 1)
    }

    /// Returns the indices of a vertex's entries.
    #[inline(always)]
    pub fn get_entry_range(&self, vertex: u32) -> Range<usize> {
        self.row_offsets[vertex as usize]..self.row_offsets[vertex as usize + 1]
    }

    #[inline(always)]
    pub fn get_neighbors(&self, vertex: u32) -> &[u32] {
        &self.neighbors[self.get_entry_range(vertex)]
    }

    #[inline(always)]
    pub fn get_weights(&self, vertex: u32) -> &[i64] {
        &self.weights[self.get_entry_range(vertex)]
    }

    /// Iterates over each neighbor of `vertex` with the weight of the edge.
    #[inline(always)]
    pub fn iter_edges(&self, vertex: u32) -> impl Iterator<Item = (u32, i64)> + Clone {
        self.get_neighbors(vertex).iter().copied().zip(self.get_weights(vertex).iter().copied())
    }

    pub fn get_weighted_degree(&self, vertex: u32) -> i64 {
        self.get_weights(vertex).iter().sum()
    }

    /// Returns the total weight, with each edge counted once.
    pub fn get_total_weight(&self) -> i64 {
        self.weights.iter().sum::<i64>() / 2
    }

    /// Returns the minimum weight over all pairs of vertices, which is 0 unless the graph is complete.
    pub fn get_min_pair_weight(&self) -> i64 {
        let is_complete = self.entry_count() == self.vertex_count() * (self.vertex_count() - 1);
        if is_complete { self.weights.iter().copied().min().unwrap_or(0) } else { 0 }
    }

    /// Returns the graph with `transform` applied to each weight. Edges whose new weight is not positive are dropped.
    pub fn map_weights(&self, transform: impl Fn(i64) -> i64) -> Self {
        let mut graph = Self::with_capacity(self.vertex_count(), 0);
        for vertex in self.iter_vertices() {
            for (neighbor, weight) in self.iter_edges(vertex) {
                let new_weight = transform(weight);
                if new_weight > 0 {
                    graph.push(neighbor, new_weight);
                }
            }
            graph.finish_row();
        }
        graph
    }

    /// Returns the subgraph induced by `vertices`, numbered by their local indices.
    pub fn extract_subgraph(&self, vertices: &SparseSet) -> Self {
        self.build_induced_subgraph(vertices.get_members(), |vertex| vertices.get_local_index(vertex))
    }

    /// `get_local_index` returns a vertex's index in `members`, or [`INVALID_INDEX`].
    fn build_induced_subgraph(&self, members: &[u32], get_local_index: impl Fn(u32) -> u32) -> Self {
        let max_entry_count = members.iter().map(|&vertex| self.get_neighbors(vertex).len().min(members.len())).sum();
        let mut graph = Self::with_capacity(members.len(), max_entry_count);
        for &vertex in members {
            for (neighbor, weight) in self.iter_edges(vertex) {
                let local_index = get_local_index(neighbor);
                if local_index != INVALID_INDEX {
                    graph.push(local_index, weight);
                }
            }
            graph.finish_row();
        }
        graph
    }

    /// Returns the quotient graph, which has one vertex for each cluster.
    pub fn contract_clusters(&self, cluster_of_vertex: &[u32], cluster_count: usize) -> Self {
        // A linked list of each cluster's members.
        let mut first_members = vec![INVALID_INDEX; cluster_count];
        let mut next_members = vec![INVALID_INDEX; self.vertex_count()];
        for (vertex, &cluster) in self.iter_vertices().zip(cluster_of_vertex) {
            next_members[vertex as usize] = std::mem::replace(&mut first_members[cluster as usize], vertex);
        }
        let mut graph = Self::with_capacity(cluster_count, self.entry_count().min(cluster_count.pow(2)));
        // One more than the index of the last entry that points to each cluster.
        let mut entry_ends = vec![0; cluster_count];
        for (cluster, mut member) in (0..).zip(first_members) {
            let row_start = graph.entry_count();
            while member != INVALID_INDEX {
                for (neighbor, weight) in self.iter_edges(member) {
                    let other = cluster_of_vertex[neighbor as usize];
                    if entry_ends[other as usize] > row_start {
                        graph.weights[entry_ends[other as usize] - 1] += weight;
                    } else if other != cluster {
                        graph.push(other, weight);
                        entry_ends[other as usize] = graph.entry_count();
                    }
                }
                member = next_members[member as usize];
            }
            graph.finish_row();
        }
        graph
    }

    /// Returns each block's vertices and its induced subgraph.
    pub fn split_by_block(&self, block_of_vertex: &[u32], block_count: usize) -> Vec<(Vec<u32>, Self)> {
        let mut block_members = vec![Vec::new(); block_count];
        let mut local_indices = Vec::with_capacity(self.vertex_count());
        for (vertex, &block) in self.iter_vertices().zip(block_of_vertex) {
            local_indices.push(block_members[block as usize].len() as u32);
            block_members[block as usize].push(vertex);
        }
        let extract_block = |(block, members): (u32, Vec<u32>)| {
            let subgraph = self.build_induced_subgraph(&members, |vertex| {
                if block_of_vertex[vertex as usize] == block { local_indices[vertex as usize] } else { INVALID_INDEX }
            });
            (members, subgraph)
        };
        (0..).zip(block_members).map(extract_block).collect()
    }
}
