//! Small cases against exhaustive search, with cost models of the tests' own.

use gamap_model::{
    Machine, Traffic,
    machine::{Link, LinkSpeeds},
};
use gamap_optimizer::{
    ga::{Preset, Search},
    mapping::Options,
};
use rand::RngExt;

use crate::support::*;

const TIME_CASE_UNIT_COUNT: usize = 8;
const INTRA_NODE_LINK: Link = Link { latency: 0.25e-6, bandwidth: 100e9 };
const NETWORK_LINK: Link = Link { latency: 1e-6, bandwidth: 10e9 };
/// The fraction of a flow's bytes that returns to its sender as acknowledgments.
const ACKNOWLEDGMENT_FRACTION: f64 = 0.05;

/// Returns the minimum of `cost` over all placements of `rank_count` ranks on `unit_count` units.
fn find_minimum_cost(rank_count: usize, unit_count: usize, cost: impl Fn(&[u32]) -> f64) -> f64 {
    fn permute_suffix(units: &mut [u32], rank: usize, rank_count: usize, cost: &impl Fn(&[u32]) -> f64) -> f64 {
        if rank == rank_count {
            return cost(units);
        }
        let mut minimum = f64::INFINITY;
        for index in rank..units.len() {
            units.swap(rank, index);
            minimum = minimum.min(permute_suffix(units, rank + 1, rank_count, cost));
            units.swap(rank, index);
        }
        minimum
    }
    permute_suffix(&mut create_identity_placement(unit_count), 0, rank_count, &cost)
}

/// Returns the first traffic, of those generated from `first_seed` onward, whose minimum cost is at least 5% below that
/// of the default placement, and that minimum. A search that does nothing then fails.
fn find_improvable_traffic(
    unit_count: usize,
    first_seed: u64,
    generate_traffic: impl Fn(u64) -> Traffic,
    compute_cost: impl Fn(&Traffic, &[u32]) -> f64,
) -> (Traffic, f64) {
    for traffic in (first_seed..first_seed + 10).map(generate_traffic) {
        let minimum = find_minimum_cost(traffic.rank_count(), unit_count, |units| compute_cost(&traffic, units));
        if minimum < 0.95 * compute_cost(&traffic, &create_identity_placement(traffic.rank_count())) {
            return (traffic, minimum);
        }
    }
    panic!("the default placement is nearly optimal for 10 seeds from {first_seed}");
}

/// Returns random traffic and its minimum QAP cost on `machine`.
fn generate_qap_case(machine: &Machine, rank_count: usize, first_seed: u64) -> (Traffic, f64) {
    let distance = tabulate_distances(machine);
    find_improvable_traffic(
        machine.unit_count,
        first_seed,
        |seed| generate_random_traffic(rank_count, 3, seed),
        |traffic, units| compute_qap_cost(traffic, units, &distance),
    )
}

fn create_small_machines() -> Vec<Machine> {
    let mut rng = create_rng(3);
    let asymmetric = Machine::from_distances(7, (0..49).map(|_| rng.random_range(0..20).into()).collect()).unwrap();
    let mut irregular = parse_shape("tree:7x1:1,10");
    irregular.levels[0].groups = vec![0, 1, 0, 2, 1, 0, 0];
    irregular.levels[1].groups = vec![0; 3];
    for level in &mut irregular.levels {
        level.uplinks.clear();
    }
    let regular = ["tree:2x2x2:1,3,10", "tree:3x2:2,5", "torus:4x2", "torus:7"].map(parse_shape);
    regular.into_iter().chain([asymmetric, irregular]).collect()
}

#[test]
fn default_preset_reaches_minimum_qap_cost() {
    for (seed, machine) in (0..).zip(create_small_machines()) {
        // With 3 ranks, the default placement would be optimal on a node of 3 units.
        for rank_count in [machine.unit_count, (machine.unit_count - 3).max(4)] {
            let (traffic, minimum) = generate_qap_case(&machine, rank_count, seed);
            let cost = run_mapper(&traffic, &machine, &create_sum_options(), limit_generations(10)).cost.to_f64();
            assert_eq!(cost, minimum, "{rank_count} ranks on machine {seed}");
        }
    }
}

#[test]
fn classic_preset_reaches_minimum_qap_cost() {
    for (seed, machine) in (0..).zip(create_small_machines()) {
        let (traffic, minimum) = generate_qap_case(&machine, machine.unit_count - 1, seed);
        let options = Options { preset: Preset::Classic, ..create_sum_options() };
        // A single run of the published method can converge to a local optimum.
        let run_with_seed = |seed| run_mapper(&traffic, &machine, &options, Search { seed, ..limit_generations(200) });
        let cost = (0..4).map(|seed| run_with_seed(seed).cost.to_f64()).fold(f64::INFINITY, f64::min);
        assert_eq!(cost, minimum, "machine {seed}");
    }
}

/// A machine, and the number of network links on the route between two of its units.
struct TimeCase {
    shape: &'static str,
    count_links: fn(u32, u32) -> u32,
}

impl TimeCase {
    /// Returns the time of the shared links plus that of the slowest rank.
    ///
    /// The link time is exact in two cases: if no flow has any bytes, or if there are two nodes and the traffic is
    /// symmetric. In the second, both directions carry the same flows and stay saturated until the last one ends.
    fn compute_time(&self, traffic: &Traffic, units: &[u32]) -> f64 {
        let mut rank_seconds = [0.0; TIME_CASE_UNIT_COUNT];
        let mut off_node_bytes = 0.0;
        for flow in traffic.get_flows() {
            let (bytes, messages) = (flow.bytes as f64, flow.messages as f64);
            let link_count = (self.count_links)(units[flow.sender.to_usize()], units[flow.receiver.to_usize()]);
            if link_count == 0 {
                rank_seconds[flow.sender.to_usize()] +=
                    messages * INTRA_NODE_LINK.latency + bytes / INTRA_NODE_LINK.bandwidth;
            } else {
                rank_seconds[flow.sender.to_usize()] += messages * f64::from(link_count) * NETWORK_LINK.latency;
                off_node_bytes += bytes;
            }
        }
        let link_seconds = off_node_bytes / 2.0 * (1.0 + ACKNOWLEDGMENT_FRACTION) / NETWORK_LINK.bandwidth;
        link_seconds + rank_seconds.into_iter().fold(0.0, f64::max)
    }

    /// Asserts that the time objective reaches `minimum`. Returns whether the sum objective misses it.
    fn assert_minimum_time(&self, traffic: &Traffic, minimum: f64) -> bool {
        let speeds = LinkSpeeds { intra_node: INTRA_NODE_LINK, network_link: NETWORK_LINK, ..LinkSpeeds::default() };
        let machine = Machine::from_shape_with_speeds(self.shape, &speeds).unwrap();
        let compute_time = |units: &[u32]| self.compute_time(traffic, units);
        let assert_close = |name: &str, actual: f64, expected: f64| {
            assert!((actual / expected - 1.0).abs() < 1e-9, "{}: {name} is {actual}; expected {expected}", self.shape);
        };
        let default_time = compute_time(&create_identity_placement(traffic.rank_count()));

        let mapping = run_mapper(traffic, &machine, &create_time_options(), limit_generations(10));
        assert_close("the time of the placement", compute_time(&mapping.units), minimum);
        assert_close("the reported time", mapping.time.unwrap().seconds, minimum);
        assert_close("the reported default time", mapping.default_time.unwrap().seconds, default_time);

        let sum_mapping = run_mapper(traffic, &machine, &create_sum_options(), limit_generations(10));
        compute_time(&sum_mapping.units) > 1.01 * minimum
    }
}

/// Generates `2 * rank_count` exchanges, each with the same bytes and messages in both directions.
fn generate_symmetric_traffic(rank_count: u32, max_bytes: u64, seed: u64) -> Traffic {
    let mut rng = create_rng(seed);
    let mut flows = Vec::new();
    for _ in 0..2 * rank_count {
        let a = rng.random_range(0..rank_count);
        let b = (a + rng.random_range(1..rank_count)) % rank_count;
        let (bytes, messages) = (rng.random_range(0..=max_bytes), rng.random_range(1..1000));
        flows.extend([create_flow(a, b, bytes, messages), create_flow(b, a, bytes, messages)]);
    }
    Traffic::new(rank_count as usize, flows).unwrap()
}

/// Asserts the minimum time for each case, on a full machine of 8 units and on one with 2 spare units.
fn assert_minimum_times(cases: &[TimeCase], max_bytes: u64) {
    let mut objective_difference_count = 0;
    for (seed, case) in (0..).zip(cases) {
        for rank_count in [8, 6] {
            let (traffic, minimum) = find_improvable_traffic(
                TIME_CASE_UNIT_COUNT,
                10 * seed,
                |seed| generate_symmetric_traffic(rank_count, max_bytes, seed),
                |traffic, units| case.compute_time(traffic, units),
            );
            objective_difference_count += usize::from(case.assert_minimum_time(&traffic, minimum));
        }
    }
    assert!(objective_difference_count > 0, "minimizing the sum also passes every case");
}

#[test]
fn time_objective_reaches_minimum_for_latency_bound_traffic() {
    let cases = [
        TimeCase { shape: "tree:2x1x4:1,3,10", count_links: |a, b| if a / 2 == b / 2 { 0 } else { 2 } },
        TimeCase {
            shape: "tree:2x1x2x2:1,3,10,30",
            count_links: |a, b| 2 * u32::from(a / 2 != b / 2) + 2 * u32::from(a / 4 != b / 4),
        },
        TimeCase { shape: "torus:8", count_links: |a, b| a.abs_diff(b).min(8 - a.abs_diff(b)) },
        TimeCase { shape: "torus:2x2x2", count_links: |a, b| (a ^ b).count_ones() },
    ];
    assert_minimum_times(&cases, 0);
}

#[test]
fn time_objective_reaches_minimum_on_saturated_link() {
    let count_links = |a: u32, b: u32| if a / 4 == b / 4 { 0 } else { 2 };
    let cases =
        ["tree:4x1x2:1,3,10", "tree:2x2x2:1,3,10", "tree:4x2:1,10"].map(|shape| TimeCase { shape, count_links });
    assert_minimum_times(&cases, 10_000_000);
}
