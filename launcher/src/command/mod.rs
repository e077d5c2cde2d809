//! A launcher's command line, parsed into options and programs so that parts of it can be replaced.

mod launch_command;
mod syntax;

pub(crate) use launch_command::LaunchCommand;
pub(crate) use syntax::{LauncherOption, OptionRole, OptionSyntax, Segment};
