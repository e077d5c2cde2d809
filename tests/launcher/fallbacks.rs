//! Where the ranks cannot be placed, the user's command runs unchanged, and `--strict` fails before starting it.

use std::{fs, path::Path, process::Command};

use gamap_testbed::{Cluster, Mpi, get_testbed_file};

use crate::support::*;

const FALLBACK_PREFIX: &str = "gamap-launch: running without placement: ";

/// Writes a launcher that prints `version` for `--version`, and otherwise its arguments, and exits with status 5.
fn write_mock_launcher(directory: &Path, name: &str, version: &str) -> String {
    let body = format!(r#"[ "$1" = --version ] && echo '{version}' && exit; printf '<%s>' "$@"; exit 5"#);
    write_script(directory, name, &body).display().to_string()
}

/// Asserts that the mock launcher gets `arguments` unchanged, with one message, and is not started with `--strict`.
#[track_caller]
fn assert_runs_unchanged(create_command: impl Fn() -> Command, launcher: &str, arguments: &[&str], reason: &str) {
    let (stdout, stderr) = run_expecting_status(5, create_command().arg(launcher).args(arguments));
    assert_eq!(stdout, arguments.iter().map(|word| format!("<{word}>")).collect::<String>());
    assert!(stderr.starts_with(FALLBACK_PREFIX) && stderr.lines().count() == 1, "{stderr}");
    assert_contains(&stderr, reason);

    let (stdout, stderr) = run_expecting_status(1, create_command().args(["--strict", launcher]).args(arguments));
    assert_eq!(stdout, "");
    assert_contains(&stderr, reason);
}

#[test]
fn unsupported_launch_runs_unchanged() {
    let directory = create_local_mapping_directory();
    let open_mpi = "mpirun (Open MPI) 4.1.6";
    for (name, version, arguments, reason) in [
        ("mpiexec", "mpiexec version 1.2.12", ["-n", "2", "--ppn", "2", "true"].as_slice(), "Cray PALS"),
        ("flux", "", &["run", "-n", "2", "true"], "the launcher flux is not supported"),
        ("mpirun", "MPT 2.29", &["-np", "2", "true", "a b", ""], "matches no known launcher"),
        ("srun", "slurm 24.11.5", &["-n2", "true"], "outside a Slurm job"),
        ("srun", "slurm 24.11.5", &["-n1", "true", ":", "-n1", "true"], "heterogeneous"),
        ("mpirun", open_mpi, &["-n", "3", "true"], "the mapping is for 2 ranks, but the command starts 3"),
        ("mpirun", open_mpi, &["--app", "file", "true"], "the launcher option --app is not supported"),
        ("mpirun", open_mpi, &["--new-option", "value", "true"], "may be its value or the program"),
        ("mpirun", open_mpi, &["-n", "2", "true"], "slot discovery failed: the launcher ended with exit status: 5"),
    ] {
        let launcher = write_mock_launcher(directory.path(), name, version);
        assert_runs_unchanged(|| create_local_launch(directory.path()), &launcher, arguments, reason);
    }
}

#[test]
fn unusable_mapping_or_scratch_directory_runs_command_unchanged() {
    let directory = create_local_mapping_directory();
    let launcher = write_mock_launcher(directory.path(), "mpirun", "mpirun (Open MPI) 4.1.6");
    fs::write(directory.path().join("truncated.json"), r#"{"version": 1, "units": [0,"#).unwrap();
    for (options, reason) in [
        (["--mapping", "absent.json"], "absent.json does not exist"),
        (["--mapping", "truncated.json"], "truncated.json"),
        (["--scratch", "absent"], "cannot create a scratch directory"),
    ] {
        let create_command = || {
            let mut command = create_local_launch(directory.path());
            command.args(options);
            command
        };
        assert_runs_unchanged(create_command, &launcher, &["-n", "2", "true"], reason);
    }
}

#[test]
fn mapping_for_another_program_is_applied_only_on_request() {
    let directory = create_local_mapping_directory();
    let program = Mpi::OpenMpi4.compile_program(&get_testbed_file("programs/whereami.c"), directory.path());
    fs::rename(program, directory.path().join("other")).unwrap();
    for (options, expected_cpus, expected_message) in [
        ([].as_slice(), ["0", "1"], "the mapping is for the program whereami, not other"),
        (&["--ignore-program"], ["1", "0"], "placing 2 ranks"),
    ] {
        let mut command = create_local_launch(directory.path());
        command.args(options).args(["mpirun.openmpi", "-n", "2", "--bind-to", "core", "./other", "whereami"]);
        let (stdout, stderr) = run_expecting_status(0, &mut command);
        assert_eq!(get_column(&sort_lines(&stdout), 2), expected_cpus);
        assert_contains(&stderr, expected_message);
    }
}

#[test]
fn failed_discovery_keeps_launcher_placement_and_prevents_export() {
    let directory = create_local_mapping_directory();
    let mpirun = write_mpirun_without_discovery(directory.path());
    let mut command = create_local_launch(directory.path());
    let (stdout, stderr) = run_expecting_status(0, command.arg("--launcher").arg(&mpirun).args(PRINT_BINDING));
    assert_eq!(sort_lines(&stdout), format_local_bindings(["0", "1"]));
    assert_contains(&stderr, &format!("{FALLBACK_PREFIX}slot discovery failed"));

    let mut command = create_local_launch(directory.path());
    assert_fails_with(command.arg("--launcher").arg(&mpirun).args(["--export", "rankfile"]), "slot discovery failed");
    assert!(!directory.path().join("rankfile").exists());
}

#[test]
fn trial_on_other_hosts_than_planned_prevents_placement() {
    let Some(cluster) = Cluster::start_with_hosts(4) else { return };
    write_bindings(cluster.get_directory(), &SCRAMBLED_BINDINGS);
    let script = r#"[[ $* = *--rankfile* ]] && sed -i s/=n1/=n2/ .gamap*/optimised; exec mpirun.openmpi "$@""#;
    let mpirun = write_script(cluster.get_directory(), "editing-mpirun", script);
    let mut command = cluster.create_command(GAMAP_LAUNCH);
    command.args(["--strict", "--launcher"]).arg(mpirun).arg("true");
    assert_fails_with(&mut command, "the launcher would start rank 2 on n2; expected n1");
}

#[test]
fn missing_launcher_is_error() {
    let directory = create_local_mapping_directory();
    let mut command = create_local_launch(directory.path());
    assert_fails_with(command.env("PATH", directory.path()).arg("/bin/true"), "no mpirun or mpiexec was found");
}

#[test]
fn script_that_starts_job_runs_once_and_is_placed_with_launcher_type() {
    let directory = create_local_mapping_directory();
    let script = write_script(directory.path(), "site-run", r#"exec mpirun.openmpi "$@""#);
    let mut command = create_local_launch(directory.path());
    let (stdout, stderr) = run_expecting_status(0, command.args(["sh", "-c", "mpirun.openmpi -n 1 echo started"]));
    assert_eq!(stdout, "started\n");
    assert_contains(&stderr, FALLBACK_PREFIX);
    for (options, expected_cpus) in [([].as_slice(), ["0", "1"]), (&["--launcher-type", "openmpi4"], ["1", "0"])] {
        let mut command = create_local_launch(directory.path());
        command.args(options).arg(&script).args(["-n", "2"]).args(PRINT_BINDING);
        assert_eq!(sort_lines(&run_expecting_status(0, &mut command).0), format_local_bindings(expected_cpus));
    }
    let mut command = create_local_launch(directory.path());
    command.args(["--launcher", "mpirun.openmpi", "mpirun.openmpi", "true"]);
    assert_fails_with(&mut command, "cannot precede the launch command");
}
