//! Checks that `Options::parameters` is validated, and that each group reaches its phase of the search.

use gamap_model::{ErrorKind, Machine, Mapping, Result, Traffic, mapping::Objective};
use rand::{RngExt, SeedableRng};

use crate::{
    ga::{Limits, Rng, Search},
    mapping::{Options, place},
    parameters::mapping::MappingParameters,
};

const RANK_COUNT: u32 = 64;

type ParameterChange = fn(&mut MappingParameters);

fn generate_random_traffic() -> Traffic {
    let rng = &mut Rng::seed_from_u64(3);
    let generate_edge = |index: u32| {
        let rank = index % RANK_COUNT;
        (rank, (rank + rng.random_range(1..RANK_COUNT)) % RANK_COUNT, rng.random_range(1_000..1_000_000))
    };
    Traffic::from_edges(RANK_COUNT as usize, (0..3 * RANK_COUNT).map(generate_edge)).unwrap()
}

fn run_search(
    traffic: &Traffic,
    machine: &Machine,
    objective: Objective,
    change_parameters: ParameterChange,
) -> Result<Mapping> {
    let mut options = Options { objective: Some(objective), ..Options::default() };
    change_parameters(&mut options.parameters);
    let limits = Limits { generations: Some(2), ..Limits::default() };
    let search = Search { seed: 1, threads: 1, limits, ..Search::default() };
    place(traffic.clone(), machine.clone(), &options, search).map(|(mapping, _)| mapping)
}

/// Asserts that the search is deterministic, and that each of `changes` alone gives another placement.
#[track_caller]
fn assert_each_changes_result(traffic: &Traffic, machine: &Machine, objective: Objective, changes: &[ParameterChange]) {
    let find_placement = |change| run_search(traffic, machine, objective, change).unwrap().units;
    let baseline = find_placement(|_| {});
    assert_eq!(find_placement(|_| {}), baseline);
    for (index, &change) in changes.iter().enumerate() {
        assert_ne!(find_placement(change), baseline, "change {index} has no effect");
    }
}

#[test]
fn parameters_change_search_on_tree() {
    let machine = Machine::from_shape("tree:4x2x8:1,3,10").unwrap();
    let changes: [ParameterChange; 6] = [
        |parameters| parameters.search.large_graph_entries = 0,
        |parameters| parameters.effort.base_sweeps = 5,
        |parameters| parameters.bisection.max_coarsest_vertices = 4,
        |parameters| parameters.multisection.initial_temperature = 1.0,
        |parameters| parameters.block_annealing.penalty_factor = 2.0,
        |parameters| parameters.hierarchy.window_widths = [2; 8],
    ];
    assert_each_changes_result(&generate_random_traffic(), &machine, Objective::Sum, &changes);
}

#[test]
fn parameters_change_search_on_torus() {
    let machine = Machine::from_shape("torus:4x4x4").unwrap();
    let changes: [ParameterChange; 2] = [
        |parameters| parameters.initial.sweeps = 1,
        |parameters| parameters.swaps.initial_temperature_range = [0.06, 0.06],
    ];
    assert_each_changes_result(&generate_random_traffic(), &machine, Objective::Sum, &changes);
}

#[test]
fn parameters_change_grid_embedding() {
    let ring = (0..RANK_COUNT).map(|rank| (rank, (rank + 27) % RANK_COUNT, 1));
    let traffic = Traffic::from_edges(RANK_COUNT as usize, ring).unwrap();
    let machine = Machine::from_shape("torus:4x4x4").unwrap();
    assert_each_changes_result(
        &traffic,
        &machine,
        Objective::Sum,
        &[|parameters| parameters.grid.folding_attempts = 0],
    );
}

#[test]
fn parameters_change_search_for_time() {
    let machine = Machine::from_shape("tree:4x2x8:1,3,10").unwrap();
    let changes: [ParameterChange; 2] = [
        |parameters| parameters.congestion.cooling_ratio = 100.0,
        |parameters| parameters.multiplicative_weights.round_count = 1,
    ];
    assert_each_changes_result(&generate_random_traffic(), &machine, Objective::Time, &changes);
}

#[test]
fn parameters_change_search_on_matrix() {
    let (size, rng) = (RANK_COUNT as usize, &mut Rng::seed_from_u64(4));
    let distances = (0..size * size).map(|_| rng.random_range(1..100).into()).collect();
    let machine = Machine::from_distances(size, distances).unwrap();
    let changes: [ParameterChange; 2] = [
        |parameters| parameters.tabu.step_count_range = [0.1, 0.1],
        |parameters| (parameters.search.max_tabu_units, parameters.network.neighbor_count) = (0, 2),
    ];
    assert_each_changes_result(&generate_random_traffic(), &machine, Objective::Sum, &changes);
}

#[test]
fn rejects_parameter_outside_its_range() {
    let (traffic, machine) = (generate_random_traffic(), Machine::from_shape("torus:4x4x4").unwrap());
    let cases: [(ParameterChange, &str); 3] = [
        (|parameters| parameters.initial.max_attempts = 0, "`initial.max_attempts` is 0; expected a value from 1 to"),
        (|parameters| parameters.swaps.final_temperature = f64::NAN, "`swaps.final_temperature` is NaN; expected"),
        (|parameters| parameters.hierarchy.window_widths[7] = 33, "`hierarchy.window_widths` is 33; expected"),
    ];
    for (change, expected_text) in cases {
        let error = run_search(&traffic, &machine, Objective::Sum, change).unwrap_err();
        assert_eq!(error.get_kind(), ErrorKind::InvalidValue);
        assert!(error.to_string().contains(expected_text), "{error}");
    }
}
