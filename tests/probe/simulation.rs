//! The probe with a simulated timer.

use std::{assert_matches, time::Duration};

use gamap_model::{ErrorKind, Machine, Result, UnitId, machine::Fabric};
use gamap_probe::{
    ProbeResult, ProbeSettings, Timer, UnitPair, probe_machine,
    simulated::{Noise, SimulatedTimer, generate_irregular_tree},
};

use crate::support::{assert_contains, assert_error, format_levels, get_distance};

/// The time limit is so long that load on the test machine cannot cause a timeout.
const SETTINGS: ProbeSettings =
    ProbeSettings { time_limit: Duration::from_hours(1), all_pairs: false, minimize_traffic: false, seed: 0 };

fn create_timer(machine: &Machine) -> SimulatedTimer {
    SimulatedTimer::new(machine.clone(), Noise::default(), 1)
}

fn simulate_probe(machine: &Machine, settings: ProbeSettings) -> ProbeResult {
    probe_machine(&mut create_timer(machine), machine, &settings, &mut |_| {}).unwrap()
}

#[track_caller]
fn assert_same_groups(actual: &Machine, expected: &Machine) {
    let is_same = actual.levels.iter().map(|level| &level.groups).eq(expected.levels.iter().map(|level| &level.groups));
    assert!(is_same, "measured\n{}expected\n{}", actual.format_summary(), expected.format_summary());
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual / expected - 1.0).abs() < 0.15, "{actual} is not within 15% of {expected}");
}

#[test]
fn recovers_1024_node_tree_from_5_percent_of_pairs() {
    for seed in 0..3 {
        let expected = generate_irregular_tree(1024, &[16, 8], seed).unwrap();
        let ProbeResult { machine, pair_count, round_count, warnings } = simulate_probe(&expected, SETTINGS);
        assert_same_groups(&machine, &expected);
        assert!((1023..1024 * 1023 / 2 / 20).contains(&pair_count), "{pair_count} pairs");
        assert!((1..500).contains(&round_count), "{round_count} rounds");
        assert!(warnings.is_empty(), "{warnings:?}");
        // A spike can make a single pair an outlier, but never a node or an uplink.
        let outliers = machine.fit.unwrap().outliers;
        assert_eq!(outliers.iter().find(|outlier| !outlier.component.contains("link between")), None);
    }
}

#[test]
fn recovers_10000_node_tree() {
    let expected = generate_irregular_tree(10_000, &[24, 16], 0).unwrap();
    let ProbeResult { machine, pair_count, round_count, .. } = simulate_probe(&expected, SETTINGS);
    assert_same_groups(&machine, &expected);
    assert!((9_999..30 * 10_000).contains(&pair_count), "{pair_count} pairs");
    assert!((1..1000).contains(&round_count), "{round_count} rounds");
}

#[test]
fn measures_links_and_uplink_capacities_despite_contention() {
    for shape in ["tree:2x2x8x3", "tree:2x2x16x6"] {
        let simulated = Machine::from_shape(shape).unwrap();
        // The probe's input has wrong speeds, so that copying them would fail the test.
        let mut unmeasured = simulated.clone();
        for level in &mut unmeasured.levels {
            level.link.latency *= 10.0;
            level.link.bandwidth *= 10.0;
        }
        let measured =
            probe_machine(&mut create_timer(&simulated), &unmeasured, &SETTINGS, &mut |_| {}).unwrap().machine;
        assert_same_groups(&measured, &simulated);
        for (actual, expected) in measured.levels.iter().zip(&simulated.levels) {
            assert_close(actual.link.latency, expected.link.latency);
            assert_close(actual.link.bandwidth, expected.link.bandwidth);
            assert_eq!(actual.uplinks.len(), expected.uplinks.len());
            for (actual, expected) in actual.uplinks.iter().zip(&expected.uplinks) {
                assert_close(actual.bandwidth, f64::from(expected.link_count) * expected.bandwidth);
            }
        }
        // H = (2 us / 0.2 us + 200 GB/s / 12.5 GB/s) / 2.
        assert_close(measured.levels[2].distance, 13.0);
    }
}

#[test]
fn detects_switches_that_differ_only_in_bandwidth() {
    for (node_count, fan_outs, minimize_traffic) in
        [(8, &[4][..], true), (24, &[6], false), (200, &[16], false), (400, &[8, 8], false)]
    {
        let mut expected = generate_irregular_tree(node_count, fan_outs, 3).unwrap();
        for (level, bandwidth) in expected.levels[1..].iter_mut().zip([12.5e9, 2e9, 0.3e9]) {
            (level.link.latency, level.link.bandwidth) = (20e-6, bandwidth);
            for uplink in &mut level.uplinks {
                uplink.bandwidth = bandwidth / 6.0;
            }
        }
        assert_same_groups(
            &simulate_probe(&expected, ProbeSettings { minimize_traffic, ..SETTINGS }).machine,
            &expected,
        );
    }
}

#[test]
fn reports_slow_nodes_and_uplinks() {
    for node_count in [24, 300] {
        let mut machine = Machine::from_shape(&format!("fattree:1x1x6x{}", node_count / 6)).unwrap();
        machine.levels[2].uplinks[3].link_count = 1;
        let mut timer = create_timer(&machine);
        timer.slowdown_factors.insert(UnitId::new(7), 4.0);
        let summary = probe_machine(&mut timer, &machine, &SETTINGS, &mut |_| {}).unwrap().machine.format_summary();
        assert_contains(&summary, "slow: node 7, by ");
        assert_contains(&summary, "slow: the uplink of the 6 nodes around node 18, by ");
        assert_eq!(summary.matches("slow: node").count() + summary.matches("slow: the uplink").count(), 2, "{summary}");
    }
}

#[test]
fn torus_yields_matrix_ordered_by_hop_count() {
    for shape in ["torus:4x4:node=2", "torus:6x4x4:node=1"] {
        let torus = Machine::from_shape(shape).unwrap();
        let measured = simulate_probe(&torus, SETTINGS).machine;
        assert_matches!(measured.fabric, Some(Fabric::Matrix { .. }), "{}", measured.format_summary());
        let mut units: Vec<usize> = (2..torus.unit_count).collect();
        units.sort_by(|&a, &b| get_distance(&measured, 0, a).total_cmp(&get_distance(&measured, 0, b)));
        let hop_counts: Vec<f64> = units.iter().map(|&unit| get_distance(&torus, 0, unit) / 10.0).collect();
        assert_eq!(hop_counts[0], 1.0);
        // Noise may swap units whose hop counts differ by one, but not by more.
        let mut max_hop_count = 0.0f64;
        for &hop_count in &hop_counts {
            assert!(hop_count >= max_hop_count - 1.0, "{shape}: {hop_counts:?}");
            max_hop_count = max_hop_count.max(hop_count);
        }
    }
}

#[test]
fn all_pairs_setting_measures_every_pair_of_units() {
    let settings = ProbeSettings { all_pairs: true, ..SETTINGS };
    let expected = Machine::from_shape("tree:2x2x4x3").unwrap();
    let result = simulate_probe(&expected, settings);
    assert_eq!(result.pair_count, 48 * 47 / 2);
    assert_same_groups(&result.machine, &expected);

    let oversized = Machine::from_shape("tree:2049").unwrap();
    let result = probe_machine(&mut create_timer(&oversized), &oversized, &settings, &mut |_| {});
    assert_error(result, ErrorKind::LimitExceeded, "the rank count is 2049; --all-pairs supports at most 2048");
}

#[test]
fn infers_no_spurious_switches_on_flat_machines() {
    for shape in ["tree:1", "tree:4", "tree:1x2", "tree:2x3", "tree:1x9", "tree:1x36", "tree:1x37", "tree:2x500"] {
        let expected = Machine::from_shape(shape).unwrap();
        let measured = simulate_probe(&expected, SETTINGS).machine;
        assert_same_groups(&measured, &expected);
        assert_eq!(measured.measurements.is_empty(), expected.unit_count == 1, "{shape}");
    }
}

#[test]
fn zero_time_limit_yields_single_switch_and_warning() {
    for (shape, expected_levels) in
        [("tree:2x2x4x2", "socket 16, node 8, switch 1"), ("tree:2x1x8x8", "socket 64, node 64, switch 1")]
    {
        let settings = ProbeSettings { time_limit: Duration::ZERO, ..SETTINGS };
        let result = simulate_probe(&Machine::from_shape(shape).unwrap(), settings);
        assert_eq!(format_levels(&result.machine), expected_levels);
        assert!((1..=10).contains(&result.round_count), "{} rounds", result.round_count);
        assert_eq!(result.warnings.len(), 1);
        assert_contains(&result.warnings[0], "The probe timed out");
    }
}

#[test]
fn rejects_invalid_timer_results() {
    struct ConstantTimer(Vec<f64>);

    impl Timer for ConstantTimer {
        fn measure_ping_pong(&mut self, _pairs: &[UnitPair], _message_bytes: usize) -> Result<Vec<f64>> {
            Ok(self.0.clone())
        }
    }

    let machine = Machine::from_shape("tree:2").unwrap();
    for (times, message) in [
        (vec![], "the timer returned 0 measurements; expected 1"),
        (vec![0.0], "the timer returned 0 for units 0 and 1"),
        (vec![f64::NAN], "the timer returned NaN for units 0 and 1"),
    ] {
        let result = probe_machine(&mut ConstantTimer(times), &machine, &SETTINGS, &mut |_| {});
        assert_error(result, ErrorKind::External, message);
    }
}
