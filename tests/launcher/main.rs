//! Tests of `gamap-launch`, with real launchers wherever they can be installed.

mod allocations;
mod binding;
mod compare;
mod exports;
mod fallbacks;
mod launchers;
mod pass_through;
mod remapping;
mod support;
mod tracing;
