//! What the commands have in common: the standard streams, option values and messages.

mod messages;
mod streams;
mod support;
mod toml_errors;
