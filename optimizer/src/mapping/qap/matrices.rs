//! G and H as dense matrices, split into symmetric and antisymmetric parts so that one formula evaluates any swap.

use gamap_model::mapping::compute_flow_weight;

use super::aligned_matrix::MAX_VECTOR_WIDTH;
use crate::mapping::{annealing::find_positive_max, indices::SlotId, instance::Instance};

/// One term of Z: the sum over pairs of ranks of `flows` times the `distances` between their slots.
pub(super) struct QapTerm {
    pub flows: Vec<f32>,
    pub distances: Vec<f32>,
    /// 1 if both matrices are symmetric, and -1 if both are antisymmetric.
    pub parity: f32,
}

pub(super) struct QapMatrices {
    /// The number of slots. Dummy ranks without traffic make the number of ranks the same.
    pub size: usize,
    /// The row length, padded to whole vectors.
    pub stride: usize,
    /// The symmetric parts, and then the antisymmetric parts if both matrices have one. The cross terms cancel.
    pub terms: Vec<QapTerm>,
    /// Each rank's traffic to itself.
    pub diagonal_flows: Vec<f32>,
    /// Each slot's distance to itself.
    pub diagonal_distances: Vec<f32>,
}

impl QapMatrices {
    pub fn new(instance: &Instance) -> Self {
        let Instance { traffic, machine, topology, message_bytes, .. } = instance;
        let size = topology.slot_count();
        let stride = size.next_multiple_of(MAX_VECTOR_WIDTH);
        let mut flows = vec![0.0; size * size];
        for flow in traffic.get_flows() {
            flows[flow.sender.to_usize() * size + flow.receiver.to_usize()] +=
                compute_flow_weight(flow, traffic.get_weight_scale(), *message_bytes);
        }
        let units = SlotId::iter_range(size).map(|slot| topology.get_unit(slot));
        let mut distances = Vec::with_capacity(size * size);
        for from in units.clone() {
            distances.extend(units.clone().map(|to| machine.get_distance(from, to)));
        }
        normalize_matrix(&mut flows);
        normalize_matrix(&mut distances);

        // The matrix plus or minus its transpose, without the diagonal.
        let extract_part = |matrix: &[f64], parity: f64| {
            let mut part = vec![0.0; size * stride];
            for row in 0..size {
                for column in (0..size).filter(|&column| column != row) {
                    let sum = matrix[row * size + column] + parity * matrix[column * size + row];
                    part[row * stride + column] = sum as f32;
                }
            }
            part
        };
        let [symmetric, antisymmetric] = [1.0, -1.0].map(|parity| QapTerm {
            flows: extract_part(&flows, parity),
            distances: extract_part(&distances, parity),
            parity: parity as f32,
        });
        let mut terms = vec![symmetric];
        let is_nonzero = |matrix: &[f32]| matrix.iter().any(|&entry| entry != 0.0);
        if is_nonzero(&antisymmetric.flows) && is_nonzero(&antisymmetric.distances) {
            terms.push(antisymmetric);
        }
        // Both parts are doubled, and a rank's row holds each pair once for both orders. So the terms count twice.
        let extract_diagonal = |matrix: &[f64], factor: f64| {
            matrix.iter().step_by(size + 1).map(|entry| (factor * entry) as f32).collect()
        };
        Self {
            size,
            stride,
            terms,
            diagonal_flows: extract_diagonal(&flows, 2.0),
            diagonal_distances: extract_diagonal(&distances, 1.0),
        }
    }
}

/// Scales the maximum into `1.0..2.0`, so that products fit in `f32`. The factor is a power of two, which is exact.
fn normalize_matrix(matrix: &mut [f64]) {
    let scale = find_positive_max(matrix).log2().floor().exp2();
    for entry in matrix {
        *entry /= scale;
    }
}
