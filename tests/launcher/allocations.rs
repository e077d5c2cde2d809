//! The sources of the host list, mostly tested through `--dry-run`.

use std::{fs, process::Command};

use gamap_host::{CpuSet, get_hostname};
use gamap_model::{Machine, RankId, traffic::Flow};
use gamap_testbed::run_command;
use tempfile::TempDir;

use crate::support::*;

fn create_dry_run(directory: &TempDir, environment: &[(&str, &str)], options: &[&str]) -> Command {
    let mut command = create_local_launch(directory.path());
    command.envs(environment.iter().copied()).arg("--dry-run").args(options).args(["./solver", "a b"]);
    command
}

/// Returns the host of each rank in a dry run, space-separated.
fn list_planned_hosts(directory: &TempDir, environment: &[(&str, &str)], options: &[&str]) -> String {
    let output = run_command(&mut create_dry_run(directory, environment, options));
    get_planned_hosts(&output).join(" ")
}

#[test]
fn dry_run_prints_command_and_files_without_writing() {
    let directory = create_mapping_directory(&SCRAMBLED_BINDINGS);
    let options = ["--launcher", "mpirun.openmpi", "--launcher-args", "-x 'A=b c'"];
    let output = run_command(&mut create_dry_run(&directory, &[], &options));
    assert!(output.starts_with("mpirun.openmpi "), "{output}");
    assert_contains(output.lines().next().unwrap(), " -x 'A=b c' -n 5 ");
    assert_contains(&output, "5 ranks run: ./solver 'a b'");
    assert_eq!(get_planned_hosts(&output), SCRAMBLED_BINDINGS.map(|(host, _)| host));
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn reads_each_scheduler_and_prefers_hostfile() {
    let directory = TempDir::new().unwrap();
    let flows = [(0, 3), (1, 2)].map(|(a, b)| Flow::from_weight(RankId::new(a), RankId::new(b), 1000));
    write_mapping(directory.path(), &Machine::from_shape("tree:2x2:1,10").unwrap(), &[0, 2, 3, 1], flows.into());
    fs::write(directory.path().join("slots"), "a08\na08\na09\na09\n").unwrap();
    fs::write(directory.path().join("other"), "\u{feff}# mine\r\ny slots=2\r\nz:2\r\n").unwrap();
    let slurm = [("SLURM_JOB_NODELIST", "a[08-09]"), ("SLURM_NTASKS", "4"), ("SLURM_TASKS_PER_NODE", "2(x2)")];
    for environment in [
        slurm.as_slice(),
        &slurm[..1],
        &[("PBS_NODEFILE", "slots")],
        &[("LSB_MCPU_HOSTS", "a08 2 a09 2 ")],
        &[("LSB_DJOB_HOSTFILE", "slots")],
        &[("LSB_HOSTS", "a08 a08 a09 a09")],
    ] {
        assert_eq!(list_planned_hosts(&directory, environment, &[]), "a08 a09 a09 a08", "{environment:?}");
        assert_eq!(list_planned_hosts(&directory, environment, &["--hostfile", "other"]), "y z z y");
    }
    for arguments in ["-H x:2,y:2", "-H x:2 -H y:2"] {
        assert_eq!(list_planned_hosts(&directory, &[], &["--launcher-args", arguments]), "x y y x");
    }
}

#[test]
fn assigns_synthetic_nodes_to_hosts_in_order() {
    let directory = TempDir::new().unwrap();
    for shape in ["tree:2x2:1,10", "torus:4"] {
        write_mapping(directory.path(), &Machine::from_shape(shape).unwrap(), &[0, 3, 2, 1], Vec::new());
        let output = run_command(&mut create_dry_run(&directory, &[("LSB_MCPU_HOSTS", "y 2 x 2")], &[]));
        assert_eq!(get_planned_hosts(&output), ["y", "x", "x", "y"], "{shape}");
    }
}

#[test]
fn synthetic_machine_without_hosts_runs_on_local_host() {
    let directory = TempDir::new().unwrap();
    write_mapping(directory.path(), &Machine::from_shape("tree:2:1").unwrap(), &[1, 0], Vec::new());
    let output = sort_lines(&run_command(create_local_launch(directory.path()).args(PRINT_BINDING)));
    assert_eq!(get_column(&output, 1), [get_hostname().unwrap().as_str(); 2]);
    // Rank 1 is on the first unit, so only it has the first CPU.
    let has_cpu_0 = |list: &&str| list.parse::<CpuSet>().unwrap().contains(0);
    assert_eq!(get_column(&output, 2).iter().map(has_cpu_0).collect::<Vec<_>>(), [false, true], "{output}");
}

#[test]
fn rejects_synthetic_machine_that_is_too_large_for_local_host() {
    let directory = TempDir::new().unwrap();
    let units: Vec<u32> = (0..65_536).collect();
    write_mapping(directory.path(), &Machine::from_shape("tree:64x1024:1,10").unwrap(), &units, Vec::new());
    let (_, stderr) = run_expecting_status(1, create_local_launch(directory.path()).arg("true"));
    assert_contains(&stderr, "65536 ranks are too many");
    assert_contains(&stderr, "set --hostfile, or launch inside a batch job");
}

#[test]
fn trace_assigns_remaining_slots_to_first_program() {
    let directory = TempDir::new().unwrap();
    let mut command = create_local_launch(directory.path());
    command.env("LSB_MCPU_HOSTS", "x 4 y 4").args(["--dry-run", "--trace", "./ocean", ":", "-n", "3", "./ice"]);
    let output = run_command(&mut command);
    let words: Vec<&str> = output.lines().next().unwrap().split(' ').collect();
    let rank_counts = words.array_windows().filter(|[option, _]| *option == "-n").map(|[_, count]| *count);
    assert_eq!(rank_counts.collect::<Vec<_>>(), ["5", "3"], "{output}");
}

#[test]
fn invalid_host_list_error_names_its_source() {
    let directory = create_mapping_directory(&[("n0", "0"), ("n1$(true)", "0")]);
    assert_fails_with(&mut create_dry_run(&directory, &[], &[]), "mapping.json: invalid hostname `n1$(true)`");
    fs::write(directory.path().join("hosts"), "n0\nn1 slots=two\n").unwrap();
    assert_fails_with(
        &mut create_dry_run(&directory, &[], &["--hostfile", "hosts"]),
        "hosts, line 2: slot count is `two`",
    );
}
