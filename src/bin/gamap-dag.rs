//! `gamap-dag`: partitions and schedules a task graph on heterogeneous processors.

use std::process::ExitCode;

use gamap::{commands::dag::run_command, report_result};

fn main() -> ExitCode {
    report_result("gamap-dag", run_command(&gamap_packaging::parse_arguments()))
}
