//! Steps that several commands share.

use std::path::PathBuf;

use gamap_formats::TrafficInput;
use gamap_io::files::{check_output_paths, check_writable};
use gamap_model::Result;

use crate::output::print_diagnostic;

/// Checks, before any work is done, that each output is writable and overwrites no input or other output.
pub(super) fn check_output_files(inputs: impl IntoIterator<Item = PathBuf>, outputs: &[&PathBuf]) -> Result<()> {
    check_output_paths(inputs, outputs)?;
    for file in outputs {
        check_writable(file)?;
    }
    Ok(())
}

/// Prints each note to standard error.
pub(super) fn print_notes(notes: &[String]) {
    for note in notes {
        print_diagnostic(format_args!("note: {note}"));
    }
}

/// Prints the reader's notes and the trace's warnings to standard error.
pub(super) fn print_input_diagnostics(input: &TrafficInput) {
    print_notes(&input.notes);
    for warning in input.trace.iter().flat_map(|trace| &trace.warnings) {
        print_diagnostic(format_args!("warning: {warning}"));
    }
}
