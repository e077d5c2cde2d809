//! `gamap-report`: renders traffic and its placement as an HTML page, and exports traffic in other tools' formats.

use std::process::ExitCode;

use clap::CommandFactory;
use gamap::{
    commands::report::{Arguments, run_command},
    report_result,
};

fn main() -> ExitCode {
    report_result("gamap-report", run_command(&gamap_packaging::get_argument_matches(Arguments::command())))
}
