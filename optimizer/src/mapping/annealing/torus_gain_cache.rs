//! Z on a torus. Hop counts are separable by axis, so a short table for each rank evaluates a swap in constant time.

use gamap_model::RankId;

use super::{assignment::Assignment, delta_evaluator::DeltaEvaluator, lanes::Lanes};
use crate::mapping::{
    graph::Graph,
    indices::{NO_RANK, SlotId},
    topology::{Geometry, TargetTopology, count_ring_hops},
};

const LANE_COUNT: usize = 16;
/// With longer rows, a column index does not fit in `u8`, and updates cost more than the tables save.
const MAX_ROW_CHUNKS: usize = 16;
/// The same holds for more ranks. This is 128 MiB.
const MAX_TABLE_CHUNKS: usize = 1 << 21;
/// Weights are shifted until a table entry is below 2^(this + 1), so that a delta fits in `i32`.
const MAX_COST_LOG2: u32 = 28;

/// A row has a column for each coordinate of each axis, and each axis starts a new chunk.
type Chunk = Lanes<LANE_COUNT>;

/// The cost of each rank at each coordinate of each of up to `AXES` axes, with all other ranks fixed.
pub(crate) struct TorusGainCache<'a, const AXES: usize> {
    graph: &'a Graph,
    /// The low bits that weights lose to fit the tables.
    weight_shift: u32,
    /// The cost that a table entry of 1 stands for.
    cost_scale: f64,
    chunks_per_row: usize,
    /// The first chunk of each axis, and the chunk after its last.
    axis_chunks: [(usize, usize); AXES],
    /// Each slot's column on each axis.
    slot_columns: Vec<[u8; AXES]>,
    /// A row for each column, with the hops to the other columns of its axis.
    hop_table: Vec<Chunk>,
    /// A row for each rank.
    cost_table: Vec<Chunk>,
}

impl<'a, const AXES: usize> TorusGainCache<'a, AXES> {
    /// Returns `None` unless the machine is a torus of single slots within the size limits, and the graph has an edge.
    pub fn new(graph: &'a Graph, topology: &TargetTopology, slots: &[SlotId]) -> Option<Self> {
        let Geometry::Torus(torus) = &topology.network.as_ref()?.geometry else { return None };
        let (mut axis_chunks, mut chunks_per_row) = ([(0, 0); AXES], 0);
        for (chunks, &size) in axis_chunks.iter_mut().zip(&torus.sizes) {
            *chunks = (chunks_per_row, chunks_per_row + (size as usize).div_ceil(LANE_COUNT));
            chunks_per_row = chunks.1;
        }
        let table_size = chunks_per_row * graph.vertex_count();
        if topology.levels.len() > 1
            || torus.sizes.len() > AXES
            || chunks_per_row > MAX_ROW_CHUNKS
            || table_size > MAX_TABLE_CHUNKS
        {
            return None;
        }

        let mut hop_table = vec![Chunk::ZERO; chunks_per_row * chunks_per_row * LANE_COUNT];
        for (&size, (first_chunk, _)) in torus.sizes.iter().zip(axis_chunks) {
            for from in 0..size {
                let row_start = (first_chunk * LANE_COUNT + from as usize) * chunks_per_row;
                for to in 0..size {
                    let chunk = &mut hop_table[row_start + first_chunk + to as usize / LANE_COUNT];
                    chunk.0[to as usize % LANE_COUNT] = count_ring_hops(from, to, size) as i32;
                }
            }
        }
        let compute_columns = |slot| {
            let coordinates = torus.get_coordinates(topology.get_node(slot));
            std::array::from_fn(|axis| {
                let coordinate = coordinates.get(axis).map_or(0, |&coordinate| coordinate as usize);
                (axis_chunks[axis].0 * LANE_COUNT + coordinate) as u8
            })
        };
        let max_degree = graph.iter_vertices().map(|vertex| graph.get_weighted_degree(vertex)).max()?;
        let max_cost = max_degree * i64::from(torus.sizes.iter().sum::<u32>());
        let weight_shift = max_cost.checked_ilog2()?.saturating_sub(MAX_COST_LOG2);
        let mut cache = Self {
            graph,
            weight_shift,
            cost_scale: (torus.hop_distance << weight_shift) as f64,
            chunks_per_row,
            axis_chunks,
            slot_columns: SlotId::iter_range(topology.slot_count()).map(compute_columns).collect(),
            hop_table,
            cost_table: vec![Chunk::ZERO; table_size],
        };
        for (rank, slot) in RankId::iter_range(slots.len()).zip(slots) {
            for axis in 0..AXES {
                cache.update_neighbor_costs(rank, axis, None, cache.slot_columns[slot.to_usize()][axis]);
            }
        }
        Some(cache)
    }

    /// Accounts for a move of `rank` between two columns of `axis`. `from` is `None` for its initial placement.
    #[inline(always)]
    fn update_neighbor_costs(&mut self, rank: RankId, axis: usize, from: Option<u8>, to: u8) {
        for chunk in self.axis_chunks[axis].0..self.axis_chunks[axis].1 {
            let get_hops = |column: u8| self.hop_table[usize::from(column) * self.chunks_per_row + chunk];
            let hop_changes = get_hops(to).subtract_lanes(&from.map_or(Chunk::ZERO, get_hops));
            for (neighbor, weight) in self.graph.iter_edges(rank.to_u32()) {
                let costs = &mut self.cost_table[neighbor as usize * self.chunks_per_row + chunk];
                costs.add_scaled((weight >> self.weight_shift) as i32, &hop_changes);
            }
        }
    }

    #[inline(always)]
    fn get_entry(&self, table: &[Chunk], row: usize, column: u8) -> i32 {
        table[row * self.chunks_per_row + usize::from(column) / LANE_COUNT].0[usize::from(column) % LANE_COUNT]
    }
}

impl<const AXES: usize> DeltaEvaluator for TorusGainCache<'_, AXES> {
    #[inline(always)]
    fn try_swap(&mut self, assignment: &Assignment, rank: RankId, target: SlotId, threshold: f64) -> Option<f64> {
        let displaced = assignment.get_rank(target);
        let from = self.slot_columns[assignment.get_slot(rank).to_usize()];
        let to = self.slot_columns[target.to_usize()];
        let mut table_delta = 0;
        for axis in 0..AXES {
            let get_increase = |moved: RankId| {
                self.get_entry(&self.cost_table, moved.to_usize(), to[axis])
                    - self.get_entry(&self.cost_table, moved.to_usize(), from[axis])
            };
            table_delta += get_increase(rank) - if displaced == NO_RANK { 0 } else { get_increase(displaced) };
        }
        // Both rows count the edge between the two ranks as shrinking to 0, but it keeps its length. So `table_delta`
        // is a lower bound, which rejects most swaps before that edge is looked up.
        if f64::from(table_delta) * self.cost_scale >= threshold {
            return None;
        }
        let edges = self.graph.iter_edges(rank.to_u32());
        let pair_weight: i64 = edges.map(|(neighbor, weight)| weight * i64::from(neighbor == displaced.to_u32())).sum();
        let hop_count: i32 = (0..AXES).map(|axis| self.get_entry(&self.hop_table, from[axis].into(), to[axis])).sum();
        let correction = 2 * (pair_weight >> self.weight_shift) as i32 * hop_count;
        let delta = f64::from(table_delta + correction) * self.cost_scale;
        if delta >= threshold {
            return None;
        }
        for axis in 0..AXES {
            if from[axis] != to[axis] {
                self.update_neighbor_costs(rank, axis, Some(from[axis]), to[axis]);
                if displaced != NO_RANK {
                    self.update_neighbor_costs(displaced, axis, Some(to[axis]), from[axis]);
                }
            }
        }
        Some(delta)
    }
}
