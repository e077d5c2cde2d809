//! Shapes, Scotch targets, and node subsets.

use std::{fs, process::Command};

use gamap_io::files::VersionedJson;
use gamap_model::{ErrorKind, Machine, machine::Wiring};
use gamap_testbed::run_command;

use crate::support::{
    assert_contains, assert_error, build_machine, format_levels, get_distance, get_distances_from_first,
    iter_all_pairs, iter_distinct_pairs,
};

fn parse_valid_shape(shape: &str) -> Machine {
    let machine = Machine::from_shape(shape).unwrap();
    machine.check_invariants().unwrap();
    machine
}

/// Returns the link count of the first uplink of each level.
fn get_uplink_widths(machine: &Machine) -> Vec<Option<u32>> {
    machine.levels.iter().map(|level| level.uplinks.first().map(|uplink| uplink.link_count)).collect()
}

#[test]
fn tree_has_specified_distances_and_default_speeds() {
    let tree = parse_valid_shape("tree:16x2x8x3:1,3,10,30.5");
    assert_eq!(format_levels(&tree), "socket 48, node 24, switch 3, switch 1");
    assert_eq!(get_distances_from_first(&tree, [0, 15, 16, 32, 255, 256]), [0.0, 1.0, 3.0, 10.0, 10.0, 30.5]);
    let links: Vec<_> = tree.levels.iter().map(|level| (level.link.latency, level.link.bandwidth)).collect();
    assert_eq!(links, [(0.2e-6, 200e9), (0.2e-6, 200e9), (2e-6, 12.5e9), (4e-6, 12.5e9)]);
    assert_eq!(get_uplink_widths(&tree), [None, Some(1), Some(2), None]);
    assert_eq!(format_levels(&parse_valid_shape("tree:16x8")), "node 8, switch 1");
    assert_eq!(format_levels(&parse_valid_shape("tree:16")), "node 1");
}

#[test]
fn options_override_uplinks_and_speeds() {
    for (command_line, expected) in [
        ("--machine fattree:2x2x8x4x2", [1, 8, 32]),
        ("--machine fattree:2x2x8x4x2:up=3,5", [1, 3, 5]),
        ("--machine tree:2x2x8x4x2 --oversubscription 2", [1, 4, 8]),
    ] {
        let widths: Vec<u32> = get_uplink_widths(&build_machine(command_line).unwrap()).into_iter().flatten().collect();
        assert_eq!(widths, expected, "{command_line}");
    }
    let tree =
        build_machine("--machine tree:4x2 --link-bandwidth 8Gbit/s --link-latency 5us --node-latency 0s").unwrap();
    let [node, switch] = &tree.levels[..] else { panic!("expected two levels: {}", format_levels(&tree)) };
    assert_eq!((node.link.latency, node.uplinks[0].bandwidth, switch.link.bandwidth), (0.0, 1e9, 1e9));
    assert!((switch.link.latency - 1e-5).abs() < 1e-12);
}

#[test]
fn dragonfly_connects_routers_and_groups_directly() {
    let dragonfly = parse_valid_shape("dragonfly:2x1x2x3x4");
    assert_eq!(get_distances_from_first(&dragonfly, [1, 2, 4, 12]), [1.0, 10.0, 20.0, 30.0]);
    let is_direct: Vec<bool> = dragonfly.levels.iter().map(|level| level.wiring == Wiring::Direct).collect();
    assert_eq!(is_direct, [false, false, false, true, true]);
}

#[test]
fn torus_supports_any_dimension_and_multicore_nodes() {
    assert_eq!(get_distances_from_first(&parse_valid_shape("torus:5x4x3x2x2"), [2, 4, 10, 239]), [2.0, 1.0, 2.0, 5.0]);
    assert_eq!(
        get_distances_from_first(&parse_valid_shape("torus:4x4:node=2x2"), [1, 2, 4, 8]),
        [1.0, 3.0, 10.0, 20.0]
    );
}

#[test]
fn node_subset_keeps_distances_in_listed_order() {
    for (shape, node_size) in
        [("tree:2x2x4x8", 4), ("dragonfly:2x1x2x4x4", 2), ("torus:4x4x2", 1), ("torus:8x4:node=3", 3)]
    {
        let full = parse_valid_shape(shape);
        let subset = build_machine(&format!("--machine {shape} --nodes 17,2-4,31")).unwrap();
        let units: Vec<usize> =
            [17, 2, 3, 4, 31].iter().flat_map(|node| node * node_size..(node + 1) * node_size).collect();
        assert_eq!(subset.unit_count, units.len());
        for (a, b) in iter_all_pairs(units.len()) {
            assert_eq!(get_distance(&subset, a, b), get_distance(&full, units[a], units[b]), "{shape}");
        }
    }
}

#[test]
fn rejects_invalid_shapes_with_cause() {
    for (arguments, kind, message) in [
        ("tree:16x2:1", ErrorKind::Inconsistent, "distance count is 1; expected 2"),
        ("tree:16x0", ErrorKind::InvalidValue, "is `0`; expected an integer"),
        ("tree:4x4:10,1", ErrorKind::InvalidValue, "innermost first"),
        ("tree:4:NaN", ErrorKind::InvalidValue, "distance is NaN"),
        ("tree:", ErrorKind::InvalidValue, "is ``; expected an integer"),
        ("tree:9999999x9999999x9999999x9999999", ErrorKind::LimitExceeded, "16777216"),
        ("dragonfly:4x4", ErrorKind::InvalidValue, "size count is 2; expected 5"),
        ("fattree:2x2x2x2:up=1,1", ErrorKind::Inconsistent, "up= has length 2; expected 1"),
        ("ring:8", ErrorKind::Syntax, "is not a shape"),
        ("torus:4x4 --nodes 16", ErrorKind::NotFound, "--nodes 16: node index is 16; expected 0 to 15"),
        ("torus:4x4 --nodes 1,0-2", ErrorKind::Inconsistent, "node 1 is listed twice"),
        ("torus:4x4 --nodes n1", ErrorKind::NotFound, "--nodes is `n1`, but the machine has no host names"),
        ("tree:4x4 --oversubscription 0", ErrorKind::InvalidValue, "oversubscription is 0"),
    ] {
        assert_error(build_machine(&format!("--machine {arguments}")), kind, message);
    }
}

/// The oracle is Scotch's `gmtst`, which evaluates the identity mapping of a weighted clique on each target.
#[test]
fn scotch_target_distances_match_gmtst() {
    let directory = tempfile::tempdir().unwrap();
    let [graph_file, target_file, mapping_file] = ["g.grf", "m.tgt", "g.map"].map(|name| directory.path().join(name));
    let get_weight = |a: usize, b: usize| 1 + (a * b + a + b) % 7;
    for target in ["tleaf 3 2 7 3 2 4 1", "torus2D 5 4", "torus3D\n3 4 2\n", "torusXD 4 2 3 2 2", "hcub 4", "cmplt 5"] {
        fs::write(&target_file, target).unwrap();
        let machine = build_machine(&format!("--machine {}", target_file.display())).unwrap();
        let unit_count = machine.unit_count;
        let mut graph = format!("0\n{unit_count} {}\n0 010\n", unit_count * (unit_count - 1));
        let mut mapping = format!("{unit_count}\n");
        for a in 0..unit_count {
            let edges: String =
                (0..unit_count).filter(|&b| b != a).map(|b| format!(" {} {b}", get_weight(a, b))).collect();
            graph += &format!("{}{edges}\n", unit_count - 1);
            mapping += &format!("{a} {a}\n");
        }
        fs::write(&graph_file, graph).unwrap();
        fs::write(&mapping_file, mapping).unwrap();

        let edges = iter_distinct_pairs(unit_count);
        let cost: f64 = edges.map(|(a, b)| get_weight(a, b) as f64 * get_distance(&machine, a, b)).sum();
        assert!(cost > 0.0, "{target}");
        let report = run_command(Command::new("gmtst").args([&graph_file, &target_file, &mapping_file]));
        assert_contains(report.lines().find(|line| line.contains("CommExpan")).unwrap(), &format!("({cost})"));
    }
}
