//! The traced binding, under host aliases and inherited CPU masks.

use std::{fs, process::Command};

use gamap_testbed::{Cluster, run_command};

use crate::support::*;

#[test]
fn short_names_fully_qualified_names_and_addresses_match() {
    let Some(cluster) = Cluster::start_with_hosts(2) else { return };
    let (short_names, qualified_names) = (["n0", "n1"], ["n0.cluster.test", "n1.cluster.test"]);
    let addresses = ["10.77.1.1", "10.77.1.2"];
    for ([first, second], hostfile_hosts) in
        [(short_names, qualified_names), (qualified_names, short_names), (short_names, addresses)]
    {
        write_bindings(cluster.get_directory(), &[(first, "1"), (second, "0"), (first, "0"), (second, "1")]);
        fs::write(
            cluster.get_directory().join("hosts"),
            hostfile_hosts.map(|host| format!("{host} slots=2\n")).concat(),
        )
        .unwrap();
        let mut command = cluster.create_command(GAMAP_LAUNCH);
        let (stdout, stderr) = run_expecting_status(0, command.args(["--hostfile", "hosts"]).args(PRINT_BINDING));
        assert_eq!(sort_lines(&stdout), "0 n0 1\n1 n1 0\n2 n0 0\n3 n1 1\n", "{hostfile_hosts:?}");
        assert!(!stderr.contains("recomputed"), "{stderr}");
    }
}

#[test]
fn localhost_matches_local_hostname() {
    let directory = create_local_mapping_directory();
    fs::write(directory.path().join("hosts"), "localhost slots=2\n").unwrap();
    let output = run_command(create_local_launch(directory.path()).args(["--hostfile", "hosts"]).args(PRINT_BINDING));
    assert_eq!(sort_lines(&output), format_local_bindings(["1", "0"]));
}

#[test]
fn ranks_stay_within_inherited_cpu_affinity() {
    let directory = create_local_mapping_directory();
    let launch = create_local_launch(directory.path());
    let mut command = Command::new("taskset");
    command.current_dir(directory.path()).envs(launch.get_envs().map(|(name, value)| (name, value.unwrap())));
    let (stdout, _) = run_expecting_status(0, command.args(["-c", "1", GAMAP_LAUNCH]).args(PRINT_BINDING));
    assert_eq!(sort_lines(&stdout), format_local_bindings(["1", "1"]));
}
