//! Helpers that the machine tests share.

use std::{fmt::Debug, path::Path, process::Command};

use clap::Parser;
use gamap::{
    machine::{MachineContext, resolve_machine},
    options::MachineOptions,
};
use gamap_model::{ErrorKind, Machine, Result, UnitId};
use gamap_testbed::run_command;

/// Parses machine options from a command line whose arguments contain no spaces.
pub fn parse_options(command_line: &str) -> MachineOptions {
    #[derive(Parser)]
    struct Arguments {
        #[command(flatten)]
        machine: MachineOptions,
    }
    Arguments::parse_from(["test"].into_iter().chain(command_line.split_whitespace())).machine
}

/// Builds the machine that a command line describes, without a trace.
pub fn build_machine(command_line: &str) -> Result<Machine> {
    Ok(resolve_machine(&parse_options(command_line), MachineContext::default())?.unwrap().machine)
}

/// Formats each level's kind and group count: `socket 4, node 2, switch 1`.
pub fn format_levels(machine: &Machine) -> String {
    let levels = machine.levels.iter().map(|level| format!("{:?} {}", level.kind, level.group_count()).to_lowercase());
    levels.collect::<Vec<_>>().join(", ")
}

pub fn get_distance(machine: &Machine, from: usize, to: usize) -> f64 {
    machine.get_distance(UnitId::from_usize(from), UnitId::from_usize(to))
}

pub fn get_distances_from_first<const N: usize>(machine: &Machine, units: [usize; N]) -> [f64; N] {
    units.map(|unit| get_distance(machine, 0, unit))
}

/// Iterates over the entries of a square matrix in row-major order.
pub fn iter_all_pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size * size).map(move |index| (index / size, index % size))
}

/// Iterates over the entries below the diagonal of a square matrix.
pub fn iter_distinct_pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    iter_all_pairs(size).filter(|(row, column)| column < row)
}

/// Writes the hwloc XML of a synthetic node `description`, and returns the file's path.
pub fn write_hwloc_xml(directory: &Path, name: &str, description: &str, flags: &[&str]) -> String {
    let file = directory.join(name).with_extension("xml");
    run_command(Command::new("lstopo-no-graphics").args(["-i", description]).args(flags).arg(&file));
    file.display().to_string()
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "`{expected}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, expected_kind: ErrorKind, expected_text: &str) {
    let error = result.unwrap_err();
    assert_contains(&error.to_string(), expected_text);
    assert_eq!(error.get_kind(), expected_kind, "{error}");
}
