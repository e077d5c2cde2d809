//! The shell-quoted command line that a report suggests as the next step.

use std::path::Path;

use clap::{ArgMatches, Args, parser::ValueSource};
use gamap_launcher::quote_shell_words;
use gamap_model::Mapping;
use gamap_trace::Trace;

use crate::options::{MachineOptions, TrafficOptions};

/// A longer traced command line is replaced by a placeholder.
const MAX_COMMAND_BYTES: usize = 10_000;

/// Formats a `gamap-opt` command with the traffic and machine options in `matches`.
pub(super) fn format_search_command(matches: &ArgMatches, has_machine: bool) -> String {
    let shared_options = MachineOptions::augment_args(TrafficOptions::augment_args(clap::Command::default()));
    let mut arguments = vec!["gamap-opt".to_owned()];
    for option in shared_options.get_arguments() {
        let id = option.get_id().as_str();
        if matches.value_source(id) == Some(ValueSource::CommandLine) {
            for value in matches.get_raw(id).into_iter().flatten() {
                arguments.extend(option.get_long().map(|name| format!("--{name}")));
                arguments.push(value.to_string_lossy().into_owned());
            }
        }
    }
    if !has_machine {
        arguments.extend(["--machine", "MACHINE"].map(String::from));
    }
    quote_shell_words(arguments)
}

/// Formats a `gamap-launch` command that reruns the traced program with the mapping in `mapping_file`.
pub(super) fn format_launch_command(mapping_file: &Path, mapping: &Mapping, trace: Option<&Trace>) -> String {
    let mut arguments = vec!["gamap-launch".to_owned(), "--mapping".to_owned(), mapping_file.display().to_string()];
    if mapping.machine.hosts.is_empty() && mapping.traced_run.is_none() {
        arguments.extend(["--hostfile", "HOSTS"].map(String::from));
    }
    let traced_command = trace.map_or(&[][..], |trace| &trace.command);
    let byte_count = traced_command.iter().map(|argument| argument.len() + 1).sum();
    if (1..=MAX_COMMAND_BYTES).contains(&byte_count) {
        arguments.extend_from_slice(traced_command);
    } else {
        arguments.extend(["PROGRAM", "ARGS..."].map(String::from));
    }
    quote_shell_words(arguments)
}
