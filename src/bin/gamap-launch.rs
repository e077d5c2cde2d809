//! `gamap-launch`: runs an MPI program with the rank placement of a mapping.
//!
//! It must not use this package's library, which links libmpi.

use std::process::ExitCode;

use gamap_launcher::{run_command, run_internal_mode, write_log_line};

/// The contents of libcommtrace.so, from the build script.
static EMBEDDED_TRACER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libcommtrace.so"));

fn main() -> ExitCode {
    if let Some(exit_code) = run_internal_mode() {
        return exit_code;
    }
    run_command(&gamap_packaging::parse_arguments(), EMBEDDED_TRACER).unwrap_or_else(|error| {
        write_log_line(error);
        ExitCode::FAILURE
    })
}
