//! Standard streams that are closed or full.

use std::{fs::File, io};

use crate::support::{assert_contains, create_command, create_input_directory, run_expecting_status};

const PRINTING_COMMANDS: [&str; 4] = [
    "gamap-opt t.csv --machine tree:2x2 --generations 0",
    "gamap-dag g.dot --machine tree:2 --generations 0",
    "gamap-report t.csv --check",
    "gamap-probe --generate man",
];

#[test]
fn closed_pipe_does_not_change_exit_status() {
    let directory = create_input_directory();
    let other_commands =
        [("gamap-report t.csv", 0), ("gamap-opt missing.csv", 1), ("gamap-launch --mapping missing.json true", 1)];
    for (command_line, expected_status) in PRINTING_COMMANDS.map(|line| (line, 0)).into_iter().chain(other_commands) {
        let (_, writer) = io::pipe().unwrap();
        let mut command = create_command(directory.path(), command_line);
        run_expecting_status(command.stdout(writer.try_clone().unwrap()).stderr(writer), expected_status);
    }
    for name in ["mapping.json", "schedule.json", "report.html"] {
        assert!(directory.path().join(name).exists(), "{name}");
    }
}

#[test]
fn write_error_names_standard_output() {
    let directory = create_input_directory();
    for command_line in PRINTING_COMMANDS {
        let full_device = File::options().write(true).open("/dev/full").unwrap();
        let text = run_expecting_status(create_command(directory.path(), command_line).stdout(full_device), 1);
        assert_contains(&text, "cannot write to standard output: No space left on device");
    }
}

#[test]
fn scheduler_lists_every_written_file() {
    let directory = create_input_directory();
    let command_line = "gamap-dag g.dot --machine tree:2 --generations 0 --csv s.csv --mtx s.mtx --report s.html";
    let text = run_expecting_status(&mut create_command(directory.path(), command_line), 0);
    assert!(text.ends_with("Wrote schedule.json.\nWrote s.csv.\nWrote s.mtx.\nWrote s.html.\n"), "{text}");
}
