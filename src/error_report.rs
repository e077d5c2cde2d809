//! Error messages and exit statuses.

use std::process::ExitCode;

use crate::output::print_diagnostic;

/// Prints the error in `result`, if any, to standard error, and returns the command's exit status.
pub fn report_result(command_name: &str, result: anyhow::Result<()>) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            print_diagnostic(format_args!("{command_name}: {}", format_error_chain(&error)));
            ExitCode::FAILURE
        }
    }
}

/// Joins an error and its causes, up to the first [`gamap_model::Error`], whose text already includes its source.
pub(crate) fn format_error_chain(error: &anyhow::Error) -> String {
    let mut messages = Vec::new();
    for cause in error.chain() {
        messages.push(cause.to_string());
        if cause.is::<gamap_model::Error>() {
            break;
        }
    }
    messages.join(": ")
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn prints_source_of_library_error_once() {
        let error = anyhow::Error::from(gamap_model::Error::from_io("cannot write", io::Error::other("disk full")));
        assert_eq!(format_error_chain(&error), "cannot write: disk full");
        assert_eq!(format_error_chain(&error.context("--csv")), "--csv: cannot write: disk full");
    }

    #[test]
    fn prints_every_cause_of_other_errors() {
        let error = anyhow::Error::from(io::Error::other("disk full")).context("cannot write").context("--csv");
        assert_eq!(format_error_chain(&error), "--csv: cannot write: disk full");
    }
}
