//! `gamap-probe`: measures the machine that its ranks run on, and writes machine.json.

use std::process::ExitCode;

use gamap::{commands::probe::run_command, report_result};

fn main() -> ExitCode {
    report_result("gamap-probe", run_command(&gamap_packaging::parse_arguments()))
}
