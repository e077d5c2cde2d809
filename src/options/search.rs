//! The options that `gamap-opt` and `gamap-dag` share.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use gamap_io::locate_toml_key;
use gamap_model::Error;
use gamap_optimizer::ga::Preset;

use super::{
    choice::create_choice_parser,
    quantities::{parse_nonnegative_number, parse_thread_count, parse_time_limit},
};

const PRESETS: &[(&str, Preset)] = &[("default", Preset::Default), ("classic", Preset::Classic)];

/// The limits, parallelism and algorithm of a search.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Search")]
pub struct SearchOptions {
    /// Time limit for the entire command. Each command replaces this help with one that has its default limits
    #[arg(long = "time", value_name = "SECONDS", value_parser = parse_time_limit)]
    pub time_limit: Option<Duration>,

    /// Generation limit; 0 returns the best initial solution
    #[arg(long = "generations", value_name = "N")]
    pub generation_limit: Option<u64>,

    /// Stop as soon as the objective is at or below this value
    #[arg(long = "target", value_name = "VALUE", value_parser = parse_nonnegative_number)]
    pub target_cost: Option<f64>,

    /// Thread count of each island [default: one per allowed CPU]
    #[arg(long = "threads", value_name = "N", value_parser = parse_thread_count)]
    pub thread_count: Option<usize>,

    /// Random seed. With --generations, a seed gives the same result for any thread count [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// The tuned search, or the published method unmodified (classic) [default: default]
    #[arg(long, value_parser = create_choice_parser(PRESETS))]
    pub preset: Option<Preset>,

    /// Configuration file for the genetic algorithm; command-line options override it
    #[arg(long = "config", value_name = "FILE.toml")]
    pub config_file: Option<PathBuf>,
}

impl SearchOptions {
    /// Attributes `error` to the configuration file, if there is one, and to the line of its key in `config_text`.
    pub(crate) fn locate_config_error(&self, error: Error, config_text: &str) -> Error {
        match &self.config_file {
            Some(file) => locate_toml_key(error, config_text).in_file(file),
            None => error,
        }
    }
}
