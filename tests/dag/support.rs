//! Runs gamap-dag in a temporary directory.

use std::{fs, path::PathBuf, process::Command};

use gamap_testbed::run_command;
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    instance::Instance,
    validator::{Costs, validate_schedule},
};

/// The working directory of a command.
pub struct TestDirectory(TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Creates a directory that holds `instance` as `graph.dot` and `machine.toml`.
    pub fn from_instance(instance: &Instance) -> Self {
        Self::new().with_file("graph.dot", &instance.to_dot()).with_file("machine.toml", &instance.to_toml())
    }

    pub fn with_file(self, name: &str, text: &str) -> Self {
        fs::write(self.get_path(name), text).unwrap();
        self
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    pub fn read_schedule(&self) -> Value {
        serde_json::from_str(&self.read_file("schedule.json")).unwrap()
    }

    pub fn create_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gamap-dag"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    /// Schedules `graph.dot` on `machine.toml`, and returns the printed summary.
    #[track_caller]
    pub fn run_scheduler(&self, options: &str) -> String {
        run_command(&mut self.create_command(&format!("graph.dot --machine machine.toml {options}")))
    }
}

/// Runs gamap-dag on `instance`, validates the schedule, and returns the costs that the validator computes.
#[track_caller]
pub fn solve_instance(instance: &Instance, options: &str) -> Costs {
    let directory = TestDirectory::from_instance(instance);
    directory.run_scheduler(options);
    validate_schedule(instance, &directory.read_schedule())
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in: {text}");
}

/// Asserts that the relative difference is at most `tolerance`.
#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual / expected - 1.0).abs() <= tolerance, "got {actual}, expected {expected}");
}
