//! Diagnostics on standard error.

use std::{
    fmt,
    io::{self, Write},
};

/// Writes `message` to standard error in a single write, so that lines from several ranks do not interleave.
pub fn write_log_line(message: impl fmt::Display) {
    // A failure to write to standard error cannot be reported.
    let _ = io::stderr().write_all(format!("gamap-launch: {message}\n").as_bytes());
}

/// Formats a message and passes it to [`write_log_line`].
macro_rules! log_message {
    ($($message:tt)*) => {
        $crate::logging::write_log_line(format_args!($($message)*))
    };
}

pub(crate) use log_message;
