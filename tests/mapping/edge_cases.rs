//! Degenerate, extreme and irregular inputs.

use gamap_model::{
    Machine, NodeId, Traffic,
    machine::{Fabric, LinkSpeeds, Torus},
    mapping::{Cost, MIN_TIME_GAIN},
};
use gamap_optimizer::{
    ga::{Preset, Search, StopReason},
    mapping::{Options, place},
};
use gamap_predict::{Loads, Routes};
use rand::RngExt;

use crate::support::*;

/// Returns a 4x3 torus of nodes with two sockets of two cores.
fn create_multicore_torus() -> Machine {
    let mut machine = parse_shape("tree:2x2x12:1,2,9");
    machine.levels.pop();
    let torus = Torus {
        sizes: vec![4, 3],
        hop_distance: 5.0,
        link: LinkSpeeds::default().network_link,
        positions: (0..12).collect(),
    };
    Machine { fabric: Some(Fabric::Torus(torus)), ..machine }
}

/// Returns unusual machines, each with a single rank, with no flows, with dense traffic and with mostly spare units.
fn generate_unusual_cases() -> Vec<(Machine, Traffic)> {
    let shapes = [
        "tree:1:1",
        "tree:5:0",
        "tree:3x5x3:0,1.5,2.25",
        "tree:1x1x6x2:1,2,3,4",
        "torus:1",
        "torus:1x5x1x3",
        "torus:300",
    ];
    let mut machines = Vec::from(shapes.map(parse_shape));
    let scattered_nodes = [5, 200, 17, 18, 99, 100, 3].map(NodeId::new);
    machines.push(create_multicore_torus());
    machines.push(parse_shape("torus:6x6x6").select_nodes(&scattered_nodes).unwrap());
    machines.extend(["dragonfly:2x1x2x2x3", "fattree:2x2x3x3"].map(parse_shape));
    let mut cases = Vec::new();
    for (seed, machine) in (0..).zip(machines) {
        let unit_count = machine.unit_count;
        for (rank_count, flows_per_rank) in
            [(1, 1), (unit_count, 0), (unit_count.min(48), 4), (unit_count.div_ceil(5), 1)]
        {
            cases.push((machine.clone(), generate_random_traffic(rank_count, flows_per_rank, seed)));
        }
    }
    cases
}

/// Returns the lowest QAP cost of the default placement and of those that differ from it by one swap.
fn find_best_swap_cost(traffic: &Traffic, distance: impl Fn(u32, u32) -> f64) -> f64 {
    let mut units = create_identity_placement(traffic.rank_count());
    let mut best_cost = compute_qap_cost(traffic, &units, &distance);
    for a in 0..units.len() {
        for b in 0..a {
            units.swap(a, b);
            best_cost = best_cost.min(compute_qap_cost(traffic, &units, &distance));
            units.swap(a, b);
        }
    }
    best_cost
}

#[test]
fn sum_objective_beats_best_single_swap_on_unusual_inputs() {
    let mut improvable_count = 0;
    for (index, (machine, traffic)) in generate_unusual_cases().iter().enumerate() {
        let distance = tabulate_distances(machine);
        let mapping = run_mapper(traffic, machine, &create_sum_options(), limit_generations(2));
        let cost = compute_qap_cost(traffic, &mapping.units, &distance);
        assert!((mapping.cost.to_f64() - cost).abs() <= 1e-9 * cost, "case {index}");
        let best_swap_cost = find_best_swap_cost(traffic, &distance);
        assert!(cost <= best_swap_cost, "case {index}: {cost} > {best_swap_cost}");
        improvable_count += usize::from(best_swap_cost < mapping.default_cost.to_f64());
    }
    assert!(improvable_count >= 12, "{improvable_count}");
}

#[test]
fn time_objective_improves_on_default_wherever_sum_objective_does() {
    let mut improvable_count = 0;
    for (index, (machine, traffic)) in generate_unusual_cases().iter().enumerate() {
        let routes = Routes::new(machine).unwrap();
        let [sum_mapping, time_mapping] = [create_sum_options(), create_time_options()]
            .map(|options| run_mapper(traffic, machine, &options, limit_generations(2)));
        let [sum_seconds, seconds] = [&sum_mapping, &time_mapping]
            .map(|mapping| Loads::from_flow_simulation(traffic, &routes, mapping.get_placement()).predict_seconds());
        let default_seconds = time_mapping.default_time.unwrap().seconds;
        assert_eq!(time_mapping.time.unwrap().seconds, seconds, "case {index}");
        assert!(seconds <= default_seconds, "case {index}");
        if sum_seconds < 0.9 * default_seconds {
            assert!(seconds < (1.0 - MIN_TIME_GAIN) * default_seconds, "case {index}");
            improvable_count += 1;
        }
    }
    assert!(improvable_count >= 12, "{improvable_count}");
}

#[test]
fn classic_preset_returns_better_of_search_result_and_default() {
    for (options, min_gain) in [(create_sum_options(), 0.0), (create_time_options(), MIN_TIME_GAIN)] {
        let is_time = min_gain > 0.0;
        let options = Options { preset: Preset::Classic, ..options };
        let mut improved_count = 0;
        for (index, (machine, traffic)) in generate_unusual_cases().iter().enumerate() {
            let mapping = run_mapper(traffic, machine, &options, limit_generations(2));
            let qap_cost = compute_qap_cost(traffic, &mapping.units, tabulate_distances(machine));
            assert!((mapping.cost.to_f64() - qap_cost).abs() <= 1e-9 * qap_cost, "case {index}");
            let (value, default_value) = match (&mapping.time, &mapping.default_time) {
                (Some(time), Some(default_time)) if is_time => (time.seconds, default_time.seconds),
                _ => (qap_cost, mapping.default_cost.to_f64()),
            };
            // The classic search starts from random placements, so it can end above the default.
            let search_value = mapping.history.last().unwrap().value;
            let is_improved = search_value < (1.0 - min_gain) * default_value;
            let expected_value = if is_improved { search_value } else { default_value };
            assert!((value - expected_value).abs() <= 1e-4 * expected_value, "case {index}: {value} {expected_value}");
            improved_count += usize::from(is_improved);
        }
        assert!(improved_count >= 8, "{improved_count}");
    }
}

#[test]
fn spare_units_let_each_clique_have_its_own_node() {
    let cliques = (0..12).flat_map(|a| (0..a).filter(move |b| a % 4 == b % 4).map(move |b| (a, b, 1)));
    let traffic = Traffic::from_edges(14, cliques).unwrap();
    let mapping = run_mapper(&traffic, &parse_shape("tree:4x50:1,10"), &create_sum_options(), limit_generations(3));
    assert_eq!(mapping.cost, Cost::Exact(24));
}

#[test]
fn tiles_grid_onto_multicore_torus() {
    let traffic = Traffic::from_edges(48, generate_shuffled_grid(&[8, 6], false, 1)).unwrap();
    let mapping = run_mapper(&traffic, &create_multicore_torus(), &create_sum_options(), limit_generations(8));
    // With 2x2 tiles, 24 edges stay within a socket, 24 within a node, and 34 take one hop.
    assert_eq!(mapping.cost, Cost::Exact(2 * (24 + 2 * 24 + 5 * 34)));
}

#[test]
fn cost_is_exact_for_byte_counts_near_i64_max() {
    let bytes = i64::MAX as u64;
    let traffic = Traffic::from_edges(4, [(0, 2, bytes), (1, 3, bytes), (0, 1, 1)]).unwrap();
    let mapping = run_mapper(&traffic, &parse_shape("tree:2x2:3,1000000"), &create_sum_options(), limit_generations(2));
    assert_eq!(mapping.cost, Cost::Exact(4 * 3 * u128::from(bytes) + 2_000_000));
    assert_eq!(mapping.default_cost, Cost::Exact(4_000_000 * u128::from(bytes) + 6));
}

#[test]
fn uniform_all_to_all_is_proved_optimal_in_generation_zero() {
    let traffic = Traffic::from_edges(64, (0..64).flat_map(|a| (0..a).map(move |b| (a, b, 5)))).unwrap();
    let machine = parse_shape("tree:8x2x4:1,3,10");
    let (mapping, statistics) = place(traffic, machine, &create_sum_options(), Search::default()).unwrap();
    assert_eq!((statistics.stop_reason, statistics.generations), (StopReason::Optimal, 0));
    assert!(!mapping.verdict().is_improvement);
}

#[test]
fn message_bytes_weights_message_counts() {
    // The default placement pairs rank 0 with rank 1, which is neither of its peers.
    let traffic = Traffic::new(4, vec![create_flow(0, 2, 8000, 1000), create_flow(0, 3, 1_000_000, 1)]).unwrap();
    let find_colocated_rank = |options: &Options| {
        let units = run_mapper(&traffic, &parse_shape("tree:2x2:1,10"), options, limit_generations(2)).units;
        (1..4).find(|&rank| units[rank] / 2 == units[0] / 2)
    };
    let mut options = create_sum_options();
    assert_eq!(find_colocated_rank(&options), Some(2));
    options.operators.message_bytes = 0;
    assert_eq!(find_colocated_rank(&options), Some(3));
}

#[test]
fn tiles_grid_onto_noisy_permuted_distance_matrix_of_tree() {
    let mut rng = create_rng(5);
    let tree_distance = create_tree_metric([8, 2, 4, 4], [1.0, 3.0, 10.0, 30.0]);
    let tree_units = generate_permutation(256, &mut rng);
    let true_distance = |a: u32, b: u32| tree_distance(tree_units[a as usize], tree_units[b as usize]);
    let mut sample_noise = || rng.random_range(0.85..1.15) * if rng.random_bool(0.01) { 10.0 } else { 1.0 };
    let distances = (0..256 * 256).map(|index| true_distance(index / 256, index % 256) * sample_noise()).collect();
    let machine = Machine::from_distances(256, distances).unwrap();
    let traffic = Traffic::from_edges(256, generate_shuffled_grid(&[8, 8, 4], false, 1)).unwrap();
    let mapping = run_mapper(&traffic, &machine, &create_sum_options(), limit_generations(2));
    // Nested tiles of 2x2x2, 4x2x2 and 4x4x4 contain 384, 64 more and 128 more of the 640 edges.
    let tiled_cost = f64::from(2 * (384 + 3 * 64 + 10 * 128 + 30 * 64));
    let cost = compute_qap_cost(&traffic, &mapping.units, true_distance);
    assert!(cost <= 1.02 * tiled_cost, "{cost}");
}

#[test]
fn seed_placement_enters_initial_population() {
    let (traffic, machine) = (generate_random_traffic(96, 4, 1), parse_shape("torus:6x4x4"));
    let optimized = run_mapper(&traffic, &machine, &create_sum_options(), limit_generations(5));
    let unseeded = run_mapper(&traffic, &machine, &create_sum_options(), limit_generations(0));
    assert!(optimized.cost.is_less_than(unseeded.cost));
    let options = Options { seeds: vec![optimized.units], ..create_sum_options() };
    assert_eq!(run_mapper(&traffic, &machine, &options, limit_generations(0)).cost, optimized.cost);
}

#[test]
fn result_depends_on_seed_but_not_on_thread_count() {
    let matrix = Machine::from_distances(40, (0..1600).map(|index| f64::from(index * 7 % 23)).collect()).unwrap();
    for (machine, options) in [
        (parse_shape("tree:16x2x8x9:1,3,10,30"), create_sum_options()),
        (parse_shape("torus:5x4x3"), Options::default()),
        (parse_shape("tree:4x2x4:1,3,10"), Options { preset: Preset::Classic, ..create_sum_options() }),
        (matrix, create_sum_options()),
    ] {
        let traffic = generate_random_traffic(machine.unit_count, 2, 1);
        let run_search =
            |seed, threads| run_mapper(&traffic, &machine, &options, Search { seed, threads, ..limit_generations(2) });
        let single_threaded = run_search(1, 1);
        assert!(single_threaded == run_search(1, 3), "{} units", machine.unit_count);
        assert_ne!(single_threaded.units, run_search(2, 3).units);
    }
}
