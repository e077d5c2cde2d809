//! The settings and progress reports of a probe.

use std::time::Duration;

/// The maximum unit count for [`ProbeSettings::all_pairs`], and the maximum node count of a measured distance matrix.
pub const MAX_ALL_PAIRS_SIZE: usize = 2048;

/// The settings of a probe.
#[derive(Clone, Copy, Debug)]
pub struct ProbeSettings {
    /// The time after which the probe skips all optional measurements and returns an approximate result.
    pub time_limit: Duration,
    /// Whether to measure every pair of units.
    pub all_pairs: bool,
    /// Whether to send only the traffic needed to detect switches, and leave uplink capacities unmeasured.
    pub minimize_traffic: bool,
    /// The random seed for sampling pairs.
    pub seed: u64,
}

impl Default for ProbeSettings {
    fn default() -> Self {
        Self { time_limit: Duration::from_secs(60), all_pairs: false, minimize_traffic: false, seed: 0 }
    }
}

/// The progress of the current stage of a probe.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The name of the stage, such as `sampling latencies`.
    pub stage: &'static str,
    /// The number of completed steps.
    pub completed_steps: usize,
    /// The number of steps in the stage.
    pub total_steps: usize,
}
