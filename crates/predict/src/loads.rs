//! The predicted communication time: the completion time of the shared links, plus the maximum time of any sender.

use gamap_model::{Traffic, UnitId, mapping::Prediction};

use crate::{max_min_fairness::simulate_completion_time, routes::Routes};

/// The busy time of each shared link and each rank under one placement.
pub struct Loads {
    /// The seconds for which each link of [`Routes`] is busy.
    pub link_seconds: Vec<f64>,
    /// The seconds that each rank spends on latency and on transfers within its node.
    pub rank_seconds: Vec<f64>,
    /// The time at which the last flow completes, if the flows were simulated.
    simulated_seconds: Option<f64>,
}

impl Loads {
    /// Computes the loads of `placement`. The completion time of the links is estimated as the maximum link load.
    pub fn new(traffic: &Traffic, routes: &Routes, placement: &[UnitId]) -> Self {
        let (seconds_per_byte, weight_scale) = (routes.get_seconds_per_byte(), traffic.get_weight_scale());
        let mut link_seconds = vec![0.0; seconds_per_byte.len()];
        let mut rank_seconds = vec![0.0; placement.len()];
        for flow in traffic.get_flows().iter().filter(|flow| flow.sender != flow.receiver) {
            let (from, to) = (placement[flow.sender], placement[flow.receiver]);
            let bytes = flow.bytes as f64 * weight_scale;
            let add_link_load = |link: usize| link_seconds[link] += bytes * seconds_per_byte[link];
            rank_seconds[flow.sender.to_usize()] +=
                routes.route_flow(from, to, bytes, flow.messages as f64, add_link_load);
        }
        Self { link_seconds, rank_seconds, simulated_seconds: None }
    }

    /// Like [`Loads::new`], but simulates max-min fair sharing of the links, which is slower and more accurate.
    pub fn from_flow_simulation(traffic: &Traffic, routes: &Routes, placement: &[UnitId]) -> Self {
        let simulated_seconds = simulate_completion_time(traffic, routes, placement);
        Self { simulated_seconds, ..Self::new(traffic, routes, placement) }
    }

    /// Returns the predicted communication time.
    pub fn predict_seconds(&self) -> f64 {
        let network_seconds = self.simulated_seconds.unwrap_or_else(|| find_max_load(&self.link_seconds).1);
        network_seconds + find_max_load(&self.rank_seconds).1
    }

    /// Returns the predicted communication time, and the link or rank with the highest load.
    pub fn to_prediction(&self, routes: &Routes) -> Prediction {
        let (link, link_load) = find_max_load(&self.link_seconds);
        let (rank, rank_load) = find_max_load(&self.rank_seconds);
        let bottleneck =
            if link_load > rank_load { routes.format_link_name(link) } else { format!("the messages of rank {rank}") };
        Prediction { seconds: self.predict_seconds(), bottleneck }
    }
}

/// Returns the index and value of the first maximum, or zeros if `loads` is empty.
fn find_max_load(loads: &[f64]) -> (usize, f64) {
    let (mut max_index, mut max_load) = (0, 0.0);
    for (index, &load) in loads.iter().enumerate() {
        if load > max_load {
            (max_index, max_load) = (index, load);
        }
    }
    (max_index, max_load)
}

#[cfg(test)]
mod tests {
    use gamap_model::traffic::Flow;

    use super::*;
    use crate::test_support::{create_flow, evaluate_identity_placement};

    #[track_caller]
    fn assert_prediction(shape: &str, flows: &[Flow], expected_seconds: f64, expected_bottleneck: &str) {
        let prediction = evaluate_identity_placement(shape, flows.iter().copied(), |traffic, routes, placement| {
            Loads::new(traffic, routes, placement).to_prediction(routes)
        });
        assert!((prediction.seconds - expected_seconds).abs() < 1e-9, "{prediction:?}");
        assert_eq!(prediction.bottleneck, expected_bottleneck);
    }

    #[test]
    fn flows_into_one_node_load_its_link() {
        let flows = [create_flow(0, 4, 1), create_flow(2, 5, 2)];
        assert_prediction("tree:2x1x3:1,3,10", &flows, 3.0, "the link into node 2");
    }

    #[test]
    fn flows_between_switches_load_one_uplink() {
        let flows = [create_flow(0, 4, 1), create_flow(1, 5, 1), create_flow(2, 8, 1)];
        assert_prediction("tree:1x1x4x3:1,3,10,30", &flows, 3.0, "the link out of switch 0");
    }

    #[test]
    fn fat_tree_selects_uplink_by_destination_modulo_link_count() {
        // Destinations 5 and 9 select uplink 1 of 4, and destination 6 selects uplink 2.
        let flows = [create_flow(0, 5, 2), create_flow(1, 9, 2), create_flow(2, 6, 3)];
        assert_prediction("fattree:1x1x4x3", &flows, 4.0, "uplink 1 out of switch 0");
    }

    #[test]
    fn flows_between_dragonfly_routers_load_their_direct_link() {
        let flows = [create_flow(0, 4, 1), create_flow(1, 5, 2)];
        assert_prediction("dragonfly:1x1x2x3x2", &flows, 3.0, "the link from switch 0 to switch 2");
    }

    #[test]
    fn torus_uses_dimension_order_routing() {
        let flows = [create_flow(0, 6, 1), create_flow(1, 11, 2)];
        assert_prediction("torus:5x5", &flows, 3.0, "the link from (1, 0) up dimension 2");
    }

    #[test]
    fn each_message_adds_latency_to_its_sender() {
        let flows = [0, 2].map(|receiver| Flow { messages: 1_000_000, ..create_flow(1, receiver, 0) });
        assert_prediction("tree:2x1x2:1,3,10", &flows, 0.2 + 2.0, "the messages of rank 1");
    }
}
