//! Shuffled grids, whose optimal costs follow from counting edges, are solved in generation 0.

use gamap_model::{Machine, Traffic};

use crate::support::*;

fn compute_initial_cost(edges: Vec<(u32, u32, u64)>, machine: &Machine) -> f64 {
    let traffic = Traffic::from_edges(machine.unit_count, edges).unwrap();
    run_mapper(&traffic, machine, &create_sum_options(), limit_generations(0)).cost.to_f64()
}

#[test]
fn tiles_grid_into_cubes_on_tree() {
    // A 12^3 grid has 4752 edges. Cubes of 2^3 cut 2160 of them, and cubes of 4^3 cut 864.
    let expected_cost = f64::from(2 * (4752 + 2 * 2160 + 7 * 864));
    let edges = generate_shuffled_grid(&[12, 12, 12], false, 1);
    assert_eq!(compute_initial_cost(edges, &parse_shape("tree:8x8x27:1,3,10")), expected_cost);
}

#[test]
fn recognizes_grid_under_light_collective_traffic() {
    let mut edges = generate_shuffled_grid(&[8, 8, 8], true, 100_000);
    edges.extend((0..512).flat_map(|rank| (0..9).map(move |bit| (rank, rank ^ 1 << bit, 1))));
    let cost = compute_initial_cost(edges, &parse_shape("torus:8x8x8"));
    // Each heavy edge takes one hop, and no light edge takes more than 12.
    assert!(cost <= 2.0 * (1536.0 * 100_000.0 + 4608.0 * 12.0), "{cost}");
}

#[test]
fn embeds_planar_grid_in_torus_with_unit_dilation() {
    let edges = generate_shuffled_grid(&[12, 20], false, 1);
    assert_eq!(compute_initial_cost(edges, &parse_shape("torus:6x10x4")), 2.0 * 448.0);
}

#[test]
fn embeds_grid_in_manhattan_distance_matrix() {
    let distance = |a: u32, b: u32| f64::from((a % 9).abs_diff(b % 9) + (a / 9).abs_diff(b / 9));
    let distances = (0..63 * 63).map(|index| distance(index / 63, index % 63)).collect();
    let machine = Machine::from_distances(63, distances).unwrap();
    assert_eq!(compute_initial_cost(generate_shuffled_grid(&[7, 9], false, 1), &machine), 2.0 * 110.0);
}
