//! `--compare`.

use std::{
    fs::{self, File},
    io::{self, Write},
    process::Stdio,
};

use crate::support::*;

#[test]
fn alternates_placements_and_replays_stdin_for_each_run() {
    let directory = create_local_mapping_directory();
    let script = r#"[ $GAMAP_RANK != 0 ] || echo $(head -1) $(taskset -cp $$ | cut -d: -f2)"#;
    let input_path = directory.path().join("input");
    fs::write(&input_path, "on\n").unwrap();
    // The writer stays open, so the pipe never reaches end of file.
    let (pipe_reader, mut pipe_writer) = io::pipe().unwrap();
    pipe_writer.write_all(b"on\n").unwrap();
    for stdin in [Stdio::from(File::open(input_path).unwrap()), pipe_reader.into()] {
        let mut command = create_local_launch(directory.path());
        let (stdout, _) = run_expecting_status(0, command.args(["--compare", "2", "sh", "-c", script]).stdin(stdin));
        let lines: Vec<&str> = stdout.lines().collect();
        assert_eq!(lines[..4], ["on 1", "on 0", "on 1", "on 0"]);
        assert!(lines[5].starts_with("default       2"), "{stdout}");
        assert!(lines[6].starts_with("optimised     2"), "{stdout}");
        assert_contains(lines[7], "95% confidence");
    }
}

#[test]
fn failed_run_aborts_comparison_with_its_exit_status() {
    let directory = create_local_mapping_directory();
    let script = "[ $GAMAP_RANK != 0 ] || { echo run >>runs; exit 3; }";
    let mut command = create_local_launch(directory.path());
    command.args(["--launcher", "mpiexec.mpich", "--compare", "3", "sh", "-c", script]);
    let (stdout, stderr) = run_expecting_status(3, &mut command);
    assert_eq!(fs::read_to_string(directory.path().join("runs")).unwrap(), "run\n");
    assert!(!stdout.contains("mean"), "{stdout}");
    assert_contains(&stderr, "run 1 of the optimised placement ended with exit status: 3");
}
