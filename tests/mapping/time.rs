//! The time objective. optimum.rs compares it with exhaustive search.

use gamap_model::{ErrorKind, Machine, NodeId, Traffic, UnitId, mapping::Objective};
use gamap_optimizer::mapping::{Options, place};
use gamap_predict::{Loads, Routes};

use crate::support::*;

#[test]
fn reduces_congestion_at_higher_qap_cost() {
    // With the hubs 0 and 1 on one node, the sum is minimal but 160 MiB leaves that node. Apart, 130 MiB leaves each.
    let spokes = (0..2).flat_map(|hub| (2..6).map(move |rank| (hub, rank, 20 << 20)));
    let traffic = Traffic::from_edges(6, spokes.chain([(0, 1, 50 << 20)])).unwrap();
    let machine = parse_shape("tree:2x1x3:1,3,10");
    let sum_mapping = run_mapper(&traffic, &machine, &create_sum_options(), limit_generations(5));
    let time_mapping = run_mapper(&traffic, &machine, &Options::default(), limit_generations(5));
    assert_eq!(time_mapping.objective, Objective::Time);
    assert!(sum_mapping.cost.is_less_than(time_mapping.cost));
    assert!(time_mapping.time.unwrap().seconds < 0.95 * sum_mapping.time.unwrap().seconds);
}

#[test]
fn keeps_default_placement_for_gain_below_model_error() {
    let map_ring = |light_weight| {
        let edges = [(0, 1, light_weight), (1, 2, 1000), (2, 3, light_weight), (3, 0, 1000)];
        let traffic = Traffic::from_edges(4, edges).unwrap();
        run_mapper(&traffic, &parse_shape("tree:2x1x2:1,3,10"), &Options::default(), limit_generations(3))
    };
    let small_gain = map_ring(990);
    assert_eq!(small_gain.units, [0, 1, 2, 3]);
    assert!(small_gain.verdict().headline.starts_with("Nothing to gain"));
    let large_gain = map_ring(900);
    assert_eq!(large_gain.units[1] / 2, large_gain.units[2] / 2);
    assert!(large_gain.verdict().is_improvement);
}

#[test]
fn distance_matrix_supports_only_sum_objective() {
    let machine = Machine::from_distances(2, vec![0.0, 1.0, 1.0, 0.0]).unwrap();
    let traffic = generate_random_traffic(2, 2, 1);
    assert_eq!(run_mapper(&traffic, &machine, &Options::default(), limit_generations(0)).objective, Objective::Sum);
    let error = place(traffic, machine, &create_time_options(), limit_generations(0)).unwrap_err();
    assert_eq!(error.get_kind(), ErrorKind::Inconsistent);
    assert!(error.to_string().contains("without link speeds"), "{error}");
}

#[test]
fn single_node_with_unmeasured_sockets_uses_sum_objective() {
    let traffic = Traffic::from_edges(4, [(0, 2, 1000), (1, 3, 1000)]).unwrap();
    let mapping = run_mapper(&traffic, &parse_shape("tree:2x2x1:1,3,10"), &Options::default(), limit_generations(1));
    assert_eq!(mapping.objective, Objective::Sum);
    assert_eq!(mapping.units[0] / 2, mapping.units[2] / 2);
}

#[test]
fn node_subset_keeps_uplink_routing_of_full_network() {
    let full_machine = parse_shape("tree:1x1x8x2:1,3,10,30");
    let traffic = Traffic::new(4, vec![create_flow(0, 2, 12_500, 0), create_flow(1, 3, 12_500, 0)]).unwrap();
    let placement: Vec<_> = UnitId::iter_range(4).collect();
    let predict_microseconds = |nodes: [u32; 4]| {
        let machine = full_machine.select_nodes(&nodes.map(NodeId::new)).unwrap();
        (1e6 * Loads::new(&traffic, &Routes::new(&machine).unwrap(), &placement).predict_seconds()).round()
    };
    // A switch has two uplinks, one for even and one for odd destination nodes.
    assert_eq!(predict_microseconds([0, 1, 8, 9]), 1.0);
    assert_eq!(predict_microseconds([0, 1, 8, 10]), 2.0);
}
