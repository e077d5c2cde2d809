//! Tuning constants of the genetic engine that have no configuration key.

use std::time::Duration;

use serde::Serialize;

/// The engine's tuning constants, in [`Settings::parameters`](crate::ga::Settings::parameters).
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct EngineParameters {
    /// The fraction by which the best cost must fall to reset the count of stalled generations.
    pub min_relative_improvement: f64,
    /// The default of `start_temperature`, as a fraction of the best cost in the initial population.
    pub start_temperature_fraction: f64,
    /// The default of `end_temperature`, as a fraction of the start temperature.
    pub end_temperature_fraction: f64,
    /// The longest time for which the steady-state engine overlooks a migrant or the termination of another island.
    pub poll_interval: Duration,
}

impl Default for EngineParameters {
    fn default() -> Self {
        Self {
            min_relative_improvement: 2e-4,
            start_temperature_fraction: 0.02,
            end_temperature_fraction: 0.01,
            poll_interval: Duration::from_millis(10),
        }
    }
}
