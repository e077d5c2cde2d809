//! Merges the search options with the configuration file.

use std::time::Duration;

use gamap_io::parse_toml;
use gamap_model::Result;
use gamap_optimizer::ga::{Preset, Tuning};
use serde::{Deserialize, de::DeserializeOwned};

use crate::options::{
    SearchOptions,
    quantities::{validate_thread_count, validate_time_limit},
};

/// A configuration file. `Operators` is the `[operators]` table, which each problem defines.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile<Operators: Default> {
    preset: Option<Preset>,
    time: Option<f64>,
    generations: Option<u64>,
    threads: Option<usize>,
    seed: Option<u64>,
    engine: Tuning,
    operators: Operators,
}

/// The limits, thread count and seed of a search.
#[derive(Clone, Copy)]
pub(super) struct RunSettings {
    pub time_limit: Option<Duration>,
    pub generation_limit: Option<u64>,
    pub target_cost: Option<f64>,
    /// 0 means one thread per allowed CPU.
    pub thread_count: usize,
    pub seed: u64,
}

/// A preset, and the configuration file's overrides of it.
pub(crate) struct AlgorithmSettings<Operators> {
    pub preset: Preset,
    pub tuning: Tuning,
    pub operators: Operators,
}

/// Parses and validates `config_text`, and overrides it with `options`.
pub(super) fn resolve_settings<Operators: Default + DeserializeOwned>(
    options: &SearchOptions,
    config_text: &str,
) -> Result<(RunSettings, AlgorithmSettings<Operators>)> {
    let config: ConfigFile<Operators> = parse_toml(config_text)?;
    // Invalid engine settings are reported here, with the file name and before the input is read.
    config.engine.apply_overrides(Default::default())?;
    // Either limit on the command line replaces both limits of the file.
    let (time_limit, generation_limit) = match (options.time_limit, options.generation_limit) {
        (None, None) => (config.time.map(validate_time_limit).transpose()?, config.generations),
        limits => limits,
    };
    let configured_thread_count = config.threads.map(validate_thread_count).transpose()?;
    let run = RunSettings {
        time_limit,
        generation_limit,
        target_cost: options.target_cost,
        thread_count: options.thread_count.or(configured_thread_count).unwrap_or(0),
        seed: options.seed.or(config.seed).unwrap_or(0),
    };
    let preset = options.preset.or(config.preset).unwrap_or_default();
    Ok((run, AlgorithmSettings { preset, tuning: config.engine, operators: config.operators }))
}
