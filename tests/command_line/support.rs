//! Runs the commands on small inputs.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

/// Creates a directory with traffic, a distance matrix and a task graph. Reading `t.csv` prints a note.
pub fn create_input_directory() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("t.csv", "sender,receiver,bytes\n1,3,1000\n"),
        ("d.csv", "0,1,10,10\n1,0,10,10\n10,10,0,1\n10,10,1,0\n"),
        ("t.graph", "2 1\n2\n1\n"),
        ("g.dot", "digraph { a -> b }"),
    ] {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

/// Creates the command for `command_line`, whose first word is the name of a gamap binary.
pub fn create_command(directory: &Path, command_line: &str) -> Command {
    let mut words = command_line.split_whitespace();
    let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_gamap-opt")).with_file_name(words.next().unwrap()));
    command.current_dir(directory).args(words);
    command
}

/// Asserts the exit status, and returns standard error followed by standard output.
#[track_caller]
pub fn run_expecting_status(command: &mut Command, expected_status: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert_eq!(output.status.code(), Some(expected_status), "{command:?}: {text}");
    text
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in: {text}");
}
