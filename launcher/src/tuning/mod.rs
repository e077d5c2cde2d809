//! Measurement of placements by repeated runs of the program.

mod compare;
mod statistics;
mod stdin_replay;

pub(crate) use compare::{ComparisonOutcome, compare_placements};
