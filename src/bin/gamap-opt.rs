//! `gamap-opt`: optimizes the placement of a program's ranks.

use std::process::ExitCode;

use gamap::{commands::opt::run_command, report_result};

fn main() -> ExitCode {
    report_result("gamap-opt", run_command(&gamap_packaging::parse_arguments()))
}
