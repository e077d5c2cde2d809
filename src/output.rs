//! Writes to the standard streams. The `print!` macros panic if a stream is closed or full.

use std::{
    fmt::Display,
    io::{self, Write},
};

use gamap_model::{Error, Result};

/// Prints `text` and a newline to standard output. A reader that stops early, such as `head`, is not a failure.
pub(crate) fn print_output(text: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(format!("{text}\n").as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::from_io("cannot write to standard output", error))
        }
        _ => Ok(()),
    }
}

/// Prints `message` and a newline to standard error. A failure is ignored, because no stream is left to report it on.
pub(crate) fn print_diagnostic(message: impl Display) {
    let _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}
