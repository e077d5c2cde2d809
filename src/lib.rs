//! The implementation of `gamap-opt`, `gamap-dag`, `gamap-probe` and `gamap-report`.
//!
//! [`options`] holds the flags as parsed. [`machine`] and `search` resolve them into settings, and [`commands`] runs
//! each command. This library links libmpi, so `gamap-launch` does not use it.

#![warn(clippy::print_stdout, clippy::print_stderr)]

pub mod commands;
mod error_report;
pub mod machine;
pub mod options;
mod output;
mod search;

pub use error_report::report_result;
