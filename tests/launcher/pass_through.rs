//! Arguments, standard input, signals, the environment and the exit status pass through `gamap-launch` unchanged.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::ffi::OsStrExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use gamap_host::get_hostname;
use gamap_testbed::{Mpi, run_command};

use crate::support::*;

fn count_scratch_directories(directory: &Path) -> usize {
    let entries = fs::read_dir(directory).unwrap().flatten();
    entries.filter(|entry| entry.file_name().as_bytes().starts_with(b".gamap")).count()
}

fn read_lines(reader: &mut impl BufRead, line_count: usize) -> Vec<String> {
    reader.lines().take(line_count).map(Result::unwrap).collect()
}

/// Starts two ranks that report SIGUSR1 and wait until the file `go` exists. Returns when both are running.
fn start_waiting_job(directory: &Path, mapping: &str) -> (Child, impl BufRead + use<>) {
    let script = r#"trap 'echo signaled' USR1; echo started; until [ -e go ]; do sleep 0.05; done
        taskset -cp $$ | sed "s/.*:/$GAMAP_RANK/""#;
    let mut command = create_local_launch(directory);
    command.args(["--mapping", mapping, "sh", "-c", script]).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut job = command.spawn().unwrap();
    let mut stdout = BufReader::new(job.stdout.take().unwrap());
    assert_eq!(read_lines(&mut stdout, 2), ["started", "started"]);
    (job, stdout)
}

#[test]
fn forwards_arguments_stdin_and_exit_status_across_hosts() {
    let Some(mut cluster) = start_scrambled_cluster() else { return };
    cluster.start_slurm(&[]);
    let directory = cluster.get_directory();
    let arguments: Vec<&OsStr> =
        ["two words", "", ":", "it's \"so\"", "$(touch ran) `touch ran`;*", "--mca", "-n", "a\nb"]
            .into_iter()
            .map(OsStr::new)
            .chain([OsStr::from_bytes(b"\xff")])
            .collect();
    let expected_arguments = [arguments.join(OsStr::new("\0")).as_bytes(), b"\0"].concat();
    let script = r#"[ $GAMAP_RANK != 0 ] || { printf '%s\0' "$@" >arguments; head -1 >input; exit 7; }"#;
    let program = write_script(directory, "a program", script);
    fs::write(directory.join("stdin"), "for rank 0\n").unwrap();
    let read_and_remove = |name| {
        let contents = fs::read(directory.join(name)).unwrap();
        fs::remove_file(directory.join(name)).unwrap();
        contents
    };
    let salloc = ["salloc", "-Q", "-N3", "--exclusive"].as_slice();
    for (prefix, launcher) in [(["env"].as_slice(), "mpirun.openmpi"), (&["env"], "mpiexec.mpich"), (salloc, "srun")] {
        let mut command = cluster.create_command(prefix[0]);
        command.args(&prefix[1..]).args([GAMAP_LAUNCH, "--launcher", launcher]).arg(&program).args(&arguments);
        run_expecting_status(7, command.stdin(File::open(directory.join("stdin")).unwrap()));
        assert_eq!(read_and_remove("arguments"), expected_arguments, "{launcher}");
        assert_eq!(read_and_remove("input"), b"for rank 0\n", "{launcher}");
        assert!(!directory.join("ran").exists(), "{launcher} expanded an argument in a shell");
        assert_eq!(count_scratch_directories(directory), 0, "{launcher}");
    }
}

#[test]
fn forwards_signals_and_removes_scratch_directory() {
    let directory = create_local_mapping_directory();
    let (mut job, mut stdout) = start_waiting_job(directory.path(), "mapping.json");
    let send_signal = |name| run_command(Command::new("sh").args(["-c", &format!("kill -{name} {}", job.id())]));
    send_signal("USR1");
    assert_eq!(read_lines(&mut stdout, 2), ["signaled", "signaled"]);
    assert_eq!(count_scratch_directories(directory.path()), 1);
    send_signal("TERM");
    // The cleanup process inherits standard output, so end of file means that it has finished.
    io::copy(&mut stdout, &mut io::sink()).unwrap();
    assert!(!job.wait().unwrap().success());
    assert_eq!(count_scratch_directories(directory.path()), 0);
}

#[test]
fn concurrent_jobs_in_one_directory_are_independent() {
    let directory = create_local_mapping_directory();
    fs::rename(directory.path().join("mapping.json"), directory.path().join("reversed.json")).unwrap();
    let hostname = get_hostname().unwrap();
    write_bindings(directory.path(), &[(&hostname, "0"), (&hostname, "1")]);
    let jobs = ["reversed.json", "mapping.json"].map(|mapping| start_waiting_job(directory.path(), mapping));
    assert_eq!(count_scratch_directories(directory.path()), 2);
    fs::write(directory.path().join("go"), "").unwrap();
    for ((mut job, stdout), expected) in jobs.into_iter().zip(["0 1\n1 0\n", "0 0\n1 1\n"]) {
        assert_eq!(sort_lines(&io::read_to_string(stdout).unwrap()), expected);
        assert!(job.wait().unwrap().success());
    }
}

#[test]
fn forwards_variables_that_mca_parameter_lists() {
    let Some(cluster) = start_scrambled_cluster() else { return };
    let mut command = cluster.create_command(GAMAP_LAUNCH);
    command.envs([("OMPI_MCA_mca_base_env_list", "COLOR"), ("COLOR", "light blue")]);
    let script = r#"[ "$COLOR" = "light blue" ] && exec "$0""#;
    command.args(["sh", "-c", script]).arg(compile_whereami(Mpi::OpenMpi4, &cluster));
    assert_eq!(sort_lines(&run_command(&mut command)), SCRAMBLED_OUTPUT);
}

#[test]
fn reports_invalid_options_before_launching() {
    let directory = create_local_mapping_directory();
    for (arguments, expected_message) in [
        (["./absent"].as_slice(), "program `./absent` was not found"),
        (
            &["--mapping", "absent.json", "true"],
            "the mapping file absent.json does not exist; create it with gamap-opt",
        ),
        (&["--launcher", "./absent", "true"], "--launcher `./absent` was not found"),
        (&["--strict", "--launcher", "true", "true"], "the output of `true --version` matches no known launcher"),
        (&["--launcher-args", "-x 'A", "true"], "--launcher-args is `-x 'A`; expected every quote to be closed"),
        (&["--strict", "--scratch", "absent", "true"], "absent: cannot create a scratch directory"),
        (&["--trace", "true"], "the rank count is unknown"),
    ] {
        assert_fails_with(create_local_launch(directory.path()).args(arguments), expected_message);
    }
    assert_contains(&run_expecting_status(2, &mut create_local_launch(directory.path())).1, "<PROGRAM>");
    assert_eq!(count_scratch_directories(directory.path()), 0);
}
