//! Slurm's topology formats.

use gamap_formats::slurm::{SlurmTopology, expand_host_list};
use gamap_host::Host;
use gamap_model::{ErrorKind, Machine, Result, machine::LinkSpeeds};

use crate::support::{assert_error, build_machine, format_levels, get_distance, write_hwloc_xml};

const TOPOLOGY_CONF: &str = include_str!("data/topology.conf");
const TOPOLOGY_YAML: &str = include_str!("data/topology.yaml");
const SCONTROL_OUTPUT: &str = "\
SwitchName=spine1 Level=1 LinkSpeed=1 Nodes=login,n[01-07] Switches=leaf[1-3]
SwitchName=leaf1 Level=0 LinkSpeed=1 Nodes=n[01,03,05]
SwitchName=leaf2 Level=0 LinkSpeed=1 Nodes=n[02,04]
SwitchName=leaf3 Level=0 LinkSpeed=1 Nodes=n[06-07]
";

/// Returns the distance from the first host of `host_list` to each of the others.
fn compute_host_distances(topology_text: &str, host_list: &str) -> Result<Vec<f64>> {
    let names = expand_host_list(host_list).unwrap();
    let mut hosts: Vec<Host> = names.into_iter().map(|name| Host { name, ..Host::default() }).collect();
    SlurmTopology::parse(topology_text)?.assign_switches(&mut hosts)?;
    let machine = Machine::from_hosts(&hosts, &vec![1; hosts.len()], &LinkSpeeds::default()).unwrap();
    Ok((1..hosts.len()).map(|unit| get_distance(&machine, 0, unit)).collect())
}

#[test]
fn all_tree_formats_yield_same_distances() {
    for text in [
        TOPOLOGY_CONF,
        TOPOLOGY_YAML,
        SCONTROL_OUTPUT,
        &TOPOLOGY_CONF.replace('\n', "\r\n"),
        &TOPOLOGY_CONF.replace('\n', "\r"),
        &TOPOLOGY_CONF.replace(',', ", ").replace('=', " = "),
    ] {
        let distances = compute_host_distances(text, "n01.cluster.test,n[02-03],N06,login").unwrap();
        assert_eq!(distances, [60.0, 20.0, 60.0, 60.0], "{text}");
    }
}

#[test]
fn aggregates_blocks_by_block_sizes() {
    let conf: String = (0..8).map(|block| format!("BlockName=b{block} Nodes=n{block}[0-1]\n")).collect();
    let blocks: String = (0..8).map(|block| format!("    - block: b{block}\n      nodes: n{block}[0-1]\n")).collect();
    let yaml = format!("- topology: t\n  block:\n    block_sizes: [2, 8]\n    blocks:\n{blocks}");
    for (text, expected) in [
        (format!("{conf}BlockSizes=2,8"), [20.0, 60.0, 60.0, 100.0]),
        (yaml, [20.0, 60.0, 60.0, 100.0]),
        (conf, [20.0, 60.0, 100.0, 140.0]),
    ] {
        assert_eq!(compute_host_distances(&text, "n00,n01,n10,n30,n40").unwrap(), expected, "{text}");
    }
}

#[test]
fn rejects_invalid_topology_with_line_number() {
    for (text, kind, message) in [
        ("SwitchName=a Nodes=n2", ErrorKind::NotFound, "no switch or block contains n1"),
        ("\nSwitchName=a Nodes=n[1-", ErrorKind::Syntax, "line 2: invalid host list `n[1-`: unbalanced brackets"),
        (
            "SwitchName=a Nodes=n1\nSwitchName=b Switches=c",
            ErrorKind::NotFound,
            "line 2: switch or block `b` has the child switch `c`, which is not defined",
        ),
        (
            "SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2",
            ErrorKind::Inconsistent,
            "line 2: switch or block `a` is defined twice",
        ),
        (
            "SwitchName=a Nodes=n1 Switches=b\nSwitchName=b Switches=a",
            ErrorKind::LimitExceeded,
            "line 1: switch or block `a` is above a cycle",
        ),
        ("SwitchName=a Node=n1", ErrorKind::Syntax, "line 1: switch `a` has neither Nodes= nor Switches="),
        ("RingName=a Nodes=n1", ErrorKind::Unsupported, "only tree and block topologies"),
        ("BlockName=a Nodes=n1\nBlockSizes=4,6", ErrorKind::InvalidValue, "block size 6 follows 4"),
        ("- topology: t\n  flat: true", ErrorKind::Unsupported, "`t`, has neither a `tree` nor a `block` key"),
        ("- topology: t\n  tree: 3", ErrorKind::Syntax, "line 2"),
        ("# nothing", ErrorKind::InvalidValue, "the topology has no nodes"),
    ] {
        assert_error(compute_host_distances(text, "n1"), kind, message);
    }
}

#[test]
fn topology_and_hwloc_options_describe_allocation() {
    let directory = tempfile::tempdir().unwrap();
    let node_file = write_hwloc_xml(directory.path(), "node", "pack:2 core:2 pu:1", &[]);
    let build_allocation = |nodes| {
        build_machine(&format!("--hwloc {node_file} --topology tests/probe/data/topology.conf --nodes {nodes}"))
    };
    assert_eq!(format_levels(&build_allocation("n[01-04]").unwrap()), "socket 8, node 4, switch 2, switch 1");
    let message = "topology.conf: no switch or block contains n08, n09";
    assert_error(build_allocation("n[07-09]"), ErrorKind::NotFound, message);
}
