//! The CPU topology of a node, from hwloc XML and from sysfs.

use std::{fs, process::Command};

use gamap_formats::hwloc::parse_hwloc;
use gamap_host::{CpuSet, CpuTopology, Host};
use gamap_model::{ErrorKind, Machine, machine::LinkSpeeds};
use gamap_testbed::run_command;

use crate::support::{
    assert_error, build_machine, format_levels, get_distance, get_distances_from_first, write_hwloc_xml,
};

/// Two sockets of four cores, with a common Linux numbering: sockets alternate, and SMT siblings come last.
const INTERLEAVED_NODE: &str = "pack:2 [numa] l3:1 core:4 pu:2(indexes=0,8,2,10,4,12,6,14,1,9,3,11,5,13,7,15)";
const EPYC_NODE: &str = "pack:2 group:4 [numa] l3:2 core:8 pu:2";

fn format_cpu_sets(machine: &Machine) -> String {
    machine.bindings.iter().map(|binding| binding.cpus.to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn smt_node_has_one_unit_per_core() {
    let directory = tempfile::tempdir().unwrap();
    for (name, flags) in [("hwloc2", &[][..]), ("hwloc1", &["--export-xml-flags", "1"])] {
        let file = write_hwloc_xml(directory.path(), name, INTERLEAVED_NODE, flags);
        let machine = build_machine(&format!("--machine {file}")).unwrap();
        assert_eq!(format_levels(&machine), "socket 2, node 1");
        assert_eq!(format_cpu_sets(&machine), "0,8 2,10 4,12 6,14 1,9 3,11 5,13 7,15");
        assert_eq!(get_distances_from_first(&machine, [3, 4]), [2.0, 6.0]);
        let unit_per_thread = build_machine(&format!("--machine {file} --ranks-per-node 16")).unwrap();
        assert_eq!(get_distances_from_first(&unit_per_thread, [1, 2, 8]), [1.0, 2.0, 6.0]);
    }
}

#[test]
fn epyc_node_has_cache_numa_and_socket_levels() {
    let directory = tempfile::tempdir().unwrap();
    let file = write_hwloc_xml(directory.path(), "epyc", EPYC_NODE, &[]);
    let machine = build_machine(&format!("--machine {file}")).unwrap();
    assert_eq!(machine.unit_count, 128);
    assert_eq!(format_levels(&machine), "cache 16, numa 8, socket 2, node 1");
    assert_eq!(get_distances_from_first(&machine, [7, 8, 16, 63, 64]), [2.0, 3.0, 4.0, 4.0, 6.0]);
    let unit_per_domain = build_machine(&format!("--machine {file} --ranks-per-node 8")).unwrap();
    assert_eq!(format_cpu_sets(&unit_per_domain), "0-31 32-63 64-95 96-127 128-159 160-191 192-223 224-255");
}

#[test]
fn heterogeneous_nodes_form_irregular_tree() {
    let directory = tempfile::tempdir().unwrap();
    let large = write_hwloc_xml(directory.path(), "large", EPYC_NODE, &[]);
    let small = write_hwloc_xml(directory.path(), "small", INTERLEAVED_NODE, &[]);
    let machine = build_machine(&format!("--hwloc {small} --hwloc fat={large} --nodes n1,fat,n2")).unwrap();
    assert_eq!(machine.unit_count, 144);
    assert_eq!(format_levels(&machine), "cache 20, numa 12, socket 6, node 3, switch 1");
    let pairs = [(0, 3), (0, 4), (0, 8), (8, 16), (8, 135), (135, 136)];
    assert_eq!(pairs.map(|(a, b)| get_distance(&machine, a, b)), [2.0, 6.0, 20.0, 3.0, 6.0, 20.0]);

    for (options, kind, message) in [
        ("--nodes fat,n2", ErrorKind::NotFound, "no --hwloc file describes n2"),
        (&format!("--hwloc {small}"), ErrorKind::Ambiguous, "small.xml has no HOSTS= prefix"),
        (&format!("--hwloc fat={small}"), ErrorKind::Inconsistent, "duplicate host `fat`"),
    ] {
        assert_error(build_machine(&format!("--hwloc fat={large} {options}")), kind, message);
    }
}

#[test]
fn restricted_cpuset_excludes_disallowed_cpus() {
    let directory = tempfile::tempdir().unwrap();
    for (name, flags) in
        [("removed", &["--restrict", "0x0507"][..]), ("marked", &["--disallowed", "--allow", "0x0507"])]
    {
        let file = write_hwloc_xml(directory.path(), name, INTERLEAVED_NODE, flags);
        let machine = build_machine(&format!("--machine {file}")).unwrap();
        assert_eq!(format_cpu_sets(&machine), "0,8 2,10 1", "{name}");
        assert_eq!(get_distances_from_first(&machine, [1, 2]), [2.0, 6.0]);
    }
}

#[test]
fn rejects_invalid_hwloc_xml() {
    let missing_index = "<topology>\n<object type='PU'/></topology>";
    assert_error(parse_hwloc(missing_index), ErrorKind::Syntax, "line 2: ");
    assert_error(parse_hwloc(missing_index), ErrorKind::Syntax, "os_index");
    assert_error(parse_hwloc("<html/>"), ErrorKind::InvalidValue, "no PU");
    assert_error(parse_hwloc("<topology><object>"), ErrorKind::Syntax, "invalid XML");
    assert_error(parse_hwloc(&"<object>".repeat(200_000)), ErrorKind::Syntax, "XML");
}

#[test]
fn reads_sysfs_with_interleaved_smt_and_two_caches_per_socket() {
    let sysfs_root = tempfile::tempdir().unwrap();
    let write_cpu_list = |path: &str, is_member: &dyn Fn(&u32) -> bool| {
        let file = sysfs_root.path().join("devices/system").join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{}\n", (0..16).filter(is_member).collect::<CpuSet>())).unwrap();
    };
    write_cpu_list("cpu/online", &|_| true);
    for cpu in 0..16 {
        let is_same_socket = |other: &u32| other % 2 == cpu % 2;
        let is_same_cache = |other: &u32| is_same_socket(other) && other % 8 / 4 == cpu % 8 / 4;
        write_cpu_list(&format!("node/node{}/cpulist", cpu % 2), &is_same_socket);
        write_cpu_list(&format!("cpu/cpu{cpu}/topology/core_siblings_list"), &is_same_socket);
        write_cpu_list(&format!("cpu/cpu{cpu}/cache/index3/shared_cpu_list"), &is_same_cache);
        write_cpu_list(&format!("cpu/cpu{cpu}/topology/thread_siblings_list"), &|other| other % 8 == cpu % 8);
    }
    let topology = CpuTopology::from_sysfs(sysfs_root.path()).unwrap();
    let host = Host { name: "n".into(), topology, allowed_cpus: "0-4,8-12".parse().unwrap(), ..Host::default() };
    let machine = Machine::from_hosts(&[host], &[5], &LinkSpeeds::default()).unwrap();
    assert_eq!(format_levels(&machine), "cache 3, socket 2, node 1");
    assert_eq!(format_cpu_sets(&machine), "0,8 2,10 4,12 1,9 3,11");
}

#[test]
fn local_topology_matches_hwloc() {
    let hwloc_host = parse_hwloc(&run_command(Command::new("lstopo-no-graphics").args(["--of", "xml", "-"]))).unwrap();
    let sysfs_host = Host { topology: CpuTopology::from_local_host().unwrap(), ..hwloc_host.clone() };
    let allowed_cpus = CpuSet::get_allowed_cpus().unwrap();
    assert!(!allowed_cpus.as_slice().is_empty());
    assert!(allowed_cpus.as_slice().iter().all(|&cpu| hwloc_host.allowed_cpus.contains(cpu)));
    let cpu_count = hwloc_host.allowed_cpus.as_slice().len();
    let [actual, expected] = [sysfs_host, hwloc_host]
        .map(|host| Machine::from_hosts(&[host], &[cpu_count], &LinkSpeeds::default()).unwrap());
    assert_eq!(format_levels(&actual), format_levels(&expected));
}
