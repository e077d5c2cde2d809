//! The change in cost of every swap. One swap changes this table by outer products of vectors, which suits SIMD.

use pulp::Simd;

use super::{aligned_matrix::AlignedMatrix, matrices::QapMatrices};
use crate::mapping::indices::SlotId;

/// The cost matrix receives this many rank-one updates at once, since memory traffic dominates their time.
const UPDATE_BATCH_SIZE: usize = 8;

/// Adds `factor` times `source` to `target` (AXPY).
#[inline(always)]
fn add_scaled<S: Simd>(simd: S, target: &mut [f32], factor: f32, source: &[f32]) {
    let factor = simd.splat_f32s(factor);
    for (target, &source) in S::as_mut_simd_f32s(target).0.iter_mut().zip(S::as_simd_f32s(source).0) {
        *target = simd.mul_add_e_f32s(factor, source, *target);
    }
}

/// Stores row `minuend` of `matrix` minus row `subtrahend` in `difference`, whose length is the stride.
#[inline(always)]
fn subtract_rows<S: Simd>(simd: S, difference: &mut [f32], matrix: &[f32], minuend: usize, subtrahend: usize) {
    let stride = difference.len();
    difference.copy_from_slice(&matrix[minuend * stride..][..stride]);
    add_scaled(simd, difference, -1.0, &matrix[subtrahend * stride..][..stride]);
}

/// A permutation, and the delta of each swap. Ranks are plain row indices here, and include the dummy ranks.
pub(super) struct SwapTable<'a> {
    matrices: &'a QapMatrices,
    pub slots: Vec<SlotId>,
    /// The cost of each rank on each slot with all other ranks fixed, without the pending updates.
    costs: AlignedMatrix,
    /// A pending update is the outer product of a row of this, by rank, and a row of `pending_distances`, by slot.
    pending_flows: AlignedMatrix,
    pending_distances: AlignedMatrix,
    pending_count: usize,
    /// The cost of each rank on its current slot.
    current_costs: Vec<f32>,
    /// Below the diagonal, the delta of swapping two ranks. Elsewhere, and for a tabu swap, infinity.
    deltas: AlignedMatrix,
    scratch_rows: [AlignedMatrix; 2],
}

impl<'a> SwapTable<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, matrices: &'a QapMatrices, slots: Vec<SlotId>) -> Self {
        let QapMatrices { size, stride, .. } = *matrices;
        let mut costs = AlignedMatrix::new(size, stride, 0.0);
        for (rank, row) in costs.iter_rows_mut().enumerate() {
            for (cost, distance) in row.iter_mut().zip(&matrices.diagonal_distances) {
                *cost = matrices.diagonal_flows[rank] * distance;
            }
            for term in &matrices.terms {
                for (&flow, slot) in term.flows[rank * stride..].iter().zip(&slots) {
                    if flow != 0.0 {
                        add_scaled(
                            simd,
                            row,
                            term.parity * flow,
                            &term.distances[slot.to_usize() * stride..][..stride],
                        );
                    }
                }
            }
        }
        let mut table = Self {
            matrices,
            current_costs: costs.iter_rows().zip(&slots).map(|(row, slot)| row[slot.to_usize()]).collect(),
            slots,
            costs,
            pending_flows: AlignedMatrix::new(UPDATE_BATCH_SIZE, stride, 0.0),
            pending_distances: AlignedMatrix::new(UPDATE_BATCH_SIZE, stride, 0.0),
            pending_count: 0,
            deltas: AlignedMatrix::new(size, stride, f32::INFINITY),
            scratch_rows: std::array::from_fn(|_| AlignedMatrix::new(1, stride, 0.0)),
        };
        for rank in 0..size {
            table.recompute_deltas(simd, rank);
        }
        table
    }

    /// Returns the cost of `rank` on `slot`, with the pending updates.
    #[inline(always)]
    fn compute_cost(&self, rank: usize, slot: SlotId) -> f32 {
        let mut cost = self.costs.get_row(rank)[slot.to_usize()];
        let updates = self.pending_flows.iter_rows().zip(self.pending_distances.iter_rows());
        for (flows, distances) in updates.take(self.pending_count) {
            cost += flows[rank] * distances[slot.to_usize()];
        }
        cost
    }

    /// Excludes the swap of `a` with `b < a`, until either rank moves or [`Self::clear_tabu`] is called.
    #[inline(always)]
    pub fn mark_tabu(&mut self, a: usize, b: usize) {
        self.deltas.get_row_mut(a)[b] = f32::INFINITY;
    }

    #[inline(always)]
    pub fn clear_tabu(&mut self, a: usize, b: usize) {
        let (stride, symmetric) = (self.matrices.stride, &self.matrices.terms[0]);
        let (slot_a, slot_b) = (self.slots[a], self.slots[b]);
        let pair_distance = symmetric.distances[slot_a.to_usize() * stride + slot_b.to_usize()];
        let pair_cost = symmetric.flows[a * stride + b] * pair_distance;
        let delta_a = self.compute_cost(a, slot_b) - self.current_costs[a];
        let delta_b = self.compute_cost(b, slot_a) - self.current_costs[b];
        self.deltas.get_row_mut(a)[b] = delta_a + delta_b + 2.0 * pair_cost;
    }

    /// Recomputes the delta of every swap that moves `rank`.
    #[inline(always)]
    fn recompute_deltas<S: Simd>(&mut self, simd: S, rank: usize) {
        let (stride, slot) = (self.matrices.stride, self.slots[rank].to_usize());
        let [cost_row, delta_row] = &mut self.scratch_rows;
        let (cost_by_slot, delta_by_rank) = (cost_row.get_row_mut(0), delta_row.get_row_mut(0));
        cost_by_slot.copy_from_slice(self.costs.get_row(rank));
        delta_by_rank.fill(0.0);
        let updates = self.pending_flows.iter_rows().zip(self.pending_distances.iter_rows());
        for (flows, distances) in updates.take(self.pending_count) {
            add_scaled(simd, cost_by_slot, flows[rank], distances);
            add_scaled(simd, delta_by_rank, distances[slot], flows);
        }
        let symmetric = &self.matrices.terms[0];
        let flows = &symmetric.flows[rank * stride..][..stride];
        let distances = &symmetric.distances[slot * stride..][..stride];
        let current_cost = self.current_costs[rank];
        let others = self.slots.iter().zip(&self.current_costs).zip(self.costs.iter_rows().zip(flows));
        for (delta, ((other_slot, other_cost), (other_costs, flow))) in delta_by_rank.iter_mut().zip(others) {
            let own_delta = cost_by_slot[other_slot.to_usize()] - current_cost;
            let other_delta = other_costs[slot] - other_cost;
            *delta += own_delta + other_delta + 2.0 * flow * distances[other_slot.to_usize()];
        }
        self.deltas.get_row_mut(rank)[..rank].copy_from_slice(&delta_by_rank[..rank]);
        for (row, &delta) in self.deltas.iter_rows_mut().zip(&*delta_by_rank).skip(rank + 1) {
            row[rank] = delta;
        }
    }

    /// Swaps the slots of ranks `a` and `b`, and updates every delta in constant time each.
    #[inline(always)]
    pub fn apply_swap<S: Simd>(&mut self, simd: S, a: usize, b: usize) {
        let (slot_a, slot_b) = (self.slots[a].to_usize(), self.slots[b].to_usize());
        for term in &self.matrices.terms {
            let flow_changes = self.pending_flows.get_row_mut(self.pending_count);
            let distance_changes_by_slot = self.pending_distances.get_row_mut(self.pending_count);
            subtract_rows(simd, flow_changes, &term.flows, a, b);
            subtract_rows(simd, distance_changes_by_slot, &term.distances, slot_b, slot_a);
            let distance_changes = self.scratch_rows[0].get_row_mut(0);
            for (change, slot) in distance_changes.iter_mut().zip(&self.slots) {
                *change = distance_changes_by_slot[slot.to_usize()];
            }

            let changes = flow_changes.iter().zip(&*distance_changes);
            for (cost, (flow, distance)) in self.current_costs.iter_mut().zip(changes.clone()) {
                *cost += flow * distance;
            }
            let flow_vectors = S::as_simd_f32s(flow_changes).0;
            let distance_vectors = S::as_simd_f32s(distance_changes).0;
            for (rank, (row, (&flow, &distance))) in self.deltas.iter_rows_mut().zip(changes).enumerate() {
                let (flow, distance) = (simd.splat_f32s(flow), simd.splat_f32s(distance));
                let deltas = &mut S::as_mut_simd_f32s(row).0[..rank.div_ceil(S::F32_LANES)];
                for ((delta, &flows), &distances) in deltas.iter_mut().zip(flow_vectors).zip(distance_vectors) {
                    *delta =
                        simd.mul_add_e_f32s(simd.sub_f32s(flow, flows), simd.sub_f32s(distances, distance), *delta);
                }
            }
            self.pending_count += 1;
            if self.pending_count == UPDATE_BATCH_SIZE {
                self.flush_pending_updates(simd);
            }
        }
        self.slots.swap(a, b);
        for rank in [a, b] {
            self.current_costs[rank] = self.compute_cost(rank, self.slots[rank]);
        }
        self.recompute_deltas(simd, a);
        self.recompute_deltas(simd, b);
    }

    /// Adds a full batch of pending updates to `costs`.
    #[inline(always)]
    fn flush_pending_updates<S: Simd>(&mut self, simd: S) {
        let flows: [&[f32]; UPDATE_BATCH_SIZE] = std::array::from_fn(|update| self.pending_flows.get_row(update));
        for chunk in 0..self.matrices.stride / S::F32_LANES {
            let distances: [S::f32s; UPDATE_BATCH_SIZE] =
                std::array::from_fn(|update| S::as_simd_f32s(self.pending_distances.get_row(update)).0[chunk]);
            for (rank, row) in self.costs.iter_rows_mut().enumerate() {
                let cost = &mut S::as_mut_simd_f32s(row).0[chunk];
                let mut sum = *cost;
                for update in 0..UPDATE_BATCH_SIZE {
                    sum = simd.mul_add_e_f32s(simd.splat_f32s(flows[update][rank]), distances[update], sum);
                }
                *cost = sum;
            }
        }
        self.pending_count = 0;
    }

    /// Returns the two ranks, higher first, and the delta of the best swap that is not tabu.
    #[inline(always)]
    pub fn find_best_swap<S: Simd>(&self, simd: S) -> Option<(usize, usize, f32)> {
        let infinity = simd.splat_f32s(f32::INFINITY);
        // Each lane's minimum, and the first row that has it.
        let (mut lane_minima, mut lane_rows) = (infinity, infinity);
        for (rank, row) in self.deltas.iter_rows().enumerate() {
            let mut row_minima = infinity;
            for &deltas in &S::as_simd_f32s(row).0[..rank.div_ceil(S::F32_LANES)] {
                row_minima = simd.min_f32s(row_minima, deltas);
            }
            let is_lower = simd.less_than_f32s(row_minima, lane_minima);
            lane_rows = simd.select_f32s(is_lower, simd.splat_f32s(rank as f32), lane_rows);
            lane_minima = simd.min_f32s(lane_minima, row_minima);
        }
        let min_delta = simd.reduce_min_f32s(lane_minima);
        if !min_delta.is_finite() {
            return None;
        }
        let is_minimum = simd.equal_f32s(lane_minima, simd.splat_f32s(min_delta));
        let rank = simd.reduce_min_f32s(simd.select_f32s(is_minimum, lane_rows, infinity)) as usize;
        let other = self.deltas.get_row(rank).iter().position(|&delta| delta == min_delta)?;
        Some((rank, other, min_delta))
    }
}

#[cfg(test)]
mod tests {
    use gamap_model::{Machine, RankId, Traffic, UnitId, traffic::Flow};
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::{ga::Rng, mapping::instance::Instance, parameters::mapping::MappingParameters};

    #[test]
    fn deltas_match_recomputation_for_asymmetric_matrices_with_diagonals() {
        const SIZE: usize = 19;
        // Normalization divides both matrices by 8, and the table doubles Z.
        const DELTA_SCALE: f64 = 8.0 * 8.0 / 2.0;
        let rng = &mut Rng::seed_from_u64(1);
        let pairs = RankId::iter_range(SIZE).flat_map(|a| RankId::iter_range(SIZE).map(move |b| (a, b)));
        let flows = pairs.map(|(a, b)| Flow::from_weight(a, b, rng.random_range(0..16))).collect();
        let traffic = Traffic::new(SIZE, flows).unwrap();
        let distances = (0..SIZE * SIZE).map(|_| rng.random_range(0..16).into()).collect();
        let machine = Machine::from_distances(SIZE, distances).unwrap();
        let (placement, parameters) = (UnitId::iter_range(SIZE).collect::<Vec<_>>(), MappingParameters::default());
        let instance = Instance::new(&traffic, &machine, 0, &[&placement], &parameters);
        let (matrices, simd) = (QapMatrices::new(&instance), pulp::Scalar::new());
        assert_eq!(matrices.terms.len(), 2);

        let mut table = SwapTable::new(simd, &matrices, instance.get_default_mapping().to_vec());
        for _ in 0..20 {
            let a = rng.random_range(1..SIZE);
            table.apply_swap(simd, a, rng.random_range(0..a));
            let mut min_delta = f64::INFINITY;
            for (a, b) in (0..SIZE).flat_map(|a| (0..a).map(move |b| (a, b))) {
                let mut swapped = table.slots.clone();
                swapped.swap(a, b);
                let expected = instance.compute_qap_cost(&swapped) - instance.compute_qap_cost(&table.slots);
                assert_eq!(f64::from(table.deltas.get_row(a)[b]) * DELTA_SCALE, expected);
                table.mark_tabu(a, b);
                table.clear_tabu(a, b);
                assert_eq!(f64::from(table.deltas.get_row(a)[b]) * DELTA_SCALE, expected);
                min_delta = min_delta.min(expected);
            }

            let (a, b, delta) = table.find_best_swap(simd).unwrap();
            assert_eq!(f64::from(delta) * DELTA_SCALE, min_delta);
            table.mark_tabu(a, b);
            let (next_a, next_b, _) = table.find_best_swap(simd).unwrap();
            assert_ne!((next_a, next_b), (a, b));
            table.clear_tabu(a, b);
        }
    }
}
