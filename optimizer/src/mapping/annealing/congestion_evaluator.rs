//! The predicted time, smoothed for annealing: each maximum becomes a p-norm, so that near-maximal loads count too.

use gamap_model::{RankId, Traffic};
use gamap_predict::{Loads, Routes};

use super::{
    assignment::Assignment,
    delta_evaluator::{DeltaEvaluator, SparseDeltaEvaluator},
    p_norm::IncrementalPNorm,
};
use crate::mapping::{
    graph::Graph,
    indices::{NO_RANK, SlotId},
    instance::Instance,
};

#[derive(Clone, Copy, Default)]
struct Volume {
    bytes: f32,
    messages: f32,
}

/// The outgoing and the incoming volume of each entry of a graph.
pub(crate) struct EdgeVolumes(Vec<[Volume; 2]>);

impl EdgeVolumes {
    /// `graph` must have been built from `traffic`.
    pub fn new(graph: &Graph, traffic: &Traffic) -> Self {
        let mut volumes = vec![[Volume::default(); 2]; graph.entry_count()];
        let byte_scale = traffic.get_weight_scale();
        for flow in traffic.get_flows() {
            let (sender, receiver) = (flow.sender.to_u32(), flow.receiver.to_u32());
            for (direction, vertex, neighbor) in [(0, sender, receiver), (1, receiver, sender)] {
                if let Ok(offset) = graph.get_neighbors(vertex).binary_search(&neighbor) {
                    let volume = &mut volumes[graph.get_entry_range(vertex).start + offset][direction];
                    volume.bytes += (flow.bytes as f64 * byte_scale) as f32;
                    volume.messages += flow.messages as f32;
                }
            }
        }
        Self(volumes)
    }
}

/// The form of the smoothed time.
#[derive(Clone, Copy)]
pub(crate) struct CongestionSmoothing {
    /// The p-norms have p = 2 to this power.
    pub log2_exponent: u32,
    /// The seconds that an integer cost of 1 adds.
    pub qap_weight: f64,
    /// A swap that adds at least this much integer cost is rejected without routing its flows.
    pub max_qap_increase: f64,
}

/// The p-norm of the links' loads, plus that of the ranks' loads, plus a small multiple of Z that keeps the ranks away
/// from the bottleneck close together.
pub(crate) struct CongestionDeltaEvaluator<'a> {
    qap_evaluator: SparseDeltaEvaluator<'a>,
    edge_volumes: &'a EdgeVolumes,
    routes: &'a Routes<'a>,
    link_norm: IncrementalPNorm,
    rank_norm: IncrementalPNorm,
    smoothing: CongestionSmoothing,
}

impl<'a> CongestionDeltaEvaluator<'a> {
    /// `loads` are those of the initial assignment.
    pub fn new(
        instance: &'a Instance,
        edge_volumes: &'a EdgeVolumes,
        routes: &'a Routes<'a>,
        loads: Loads,
        smoothing: CongestionSmoothing,
    ) -> Self {
        Self {
            qap_evaluator: SparseDeltaEvaluator { graph: &instance.graph, topology: &instance.topology },
            edge_volumes,
            routes,
            link_norm: IncrementalPNorm::new(loads.link_seconds, smoothing.log2_exponent),
            rank_norm: IncrementalPNorm::new(loads.rank_seconds, smoothing.log2_exponent),
            smoothing,
        }
    }

    /// Returns the sum of the two norms.
    pub fn get_smoothed_seconds(&self) -> f64 {
        self.link_norm.get_seconds() + self.rank_norm.get_seconds()
    }

    /// Returns the part of the smoothed time that is due to the flows which `rank` sends and receives.
    pub fn compute_load_contribution(&mut self, assignment: &Assignment, rank: RankId) -> f64 {
        self.stage_flows(rank, NO_RANK, 1.0, |rank| assignment.get_slot(rank));
        self.link_norm.take_directional_derivative() + self.rank_norm.take_directional_derivative()
    }

    /// Stages the addition (`sign` 1) or removal (-1) of the flows of `rank`, except those with `excluded_peer`.
    #[inline(always)]
    fn stage_flows(&mut self, rank: RankId, excluded_peer: RankId, sign: f64, get_slot: impl Fn(RankId) -> SlotId) {
        let SparseDeltaEvaluator { graph, topology } = self.qap_evaluator;
        let seconds_per_byte = self.routes.get_seconds_per_byte();
        let unit = topology.get_unit(get_slot(rank));
        let peers = RankId::from_raw_slice(graph.get_neighbors(rank.to_u32()));
        for (&peer, volumes) in peers.iter().zip(&self.edge_volumes.0[graph.get_entry_range(rank.to_u32())]) {
            if peer == excluded_peer {
                continue;
            }
            let peer_unit = topology.get_unit(get_slot(peer));
            let directions = [(rank, unit, peer_unit), (peer, peer_unit, unit)];
            for (volume, (sender, source, destination)) in volumes.iter().zip(directions) {
                let (bytes, messages) = (sign * f64::from(volume.bytes), sign * f64::from(volume.messages));
                let sender_seconds = self.routes.route_flow(source, destination, bytes, messages, |link| {
                    self.link_norm.stage_change(link, bytes * seconds_per_byte[link]);
                });
                if sender_seconds != 0.0 {
                    self.rank_norm.stage_change(sender.to_usize(), sender_seconds);
                }
            }
        }
    }
}

impl DeltaEvaluator for CongestionDeltaEvaluator<'_> {
    fn try_swap(&mut self, assignment: &Assignment, rank: RankId, target: SlotId, threshold: f64) -> Option<f64> {
        let qap_delta = self.qap_evaluator.try_swap(assignment, rank, target, self.smoothing.max_qap_increase)?;
        let (source, displaced) = (assignment.get_slot(rank), assignment.get_rank(target));
        let get_old_slot = |peer: RankId| assignment.get_slot(peer);
        let get_new_slot = |peer: RankId| match peer {
            _ if peer == rank => target,
            _ if peer == displaced => source,
            _ => get_old_slot(peer),
        };
        // The flows between the two ranks are rerouted once, with the first.
        for (moved, excluded_peer) in [(rank, NO_RANK), (displaced, rank)] {
            if moved != NO_RANK {
                self.stage_flows(moved, excluded_peer, -1.0, get_old_slot);
                self.stage_flows(moved, excluded_peer, 1.0, get_new_slot);
            }
        }
        let (link_value, rank_value) = (self.link_norm.apply_changes(), self.rank_norm.apply_changes());
        let norm_delta = link_value.seconds + rank_value.seconds - self.get_smoothed_seconds();
        let delta = norm_delta + self.smoothing.qap_weight * qap_delta;
        // A NaN from overflow is rejected too.
        if delta < threshold {
            self.link_norm.commit_changes(link_value);
            self.rank_norm.commit_changes(rank_value);
            Some(delta)
        } else {
            self.link_norm.roll_back_changes();
            self.rank_norm.roll_back_changes();
            None
        }
    }
}
