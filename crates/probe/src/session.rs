//! Runs rounds of measurements on the timer, and records each pair's minimum times.
//!
//! The probe identifies units by [`ItemId`], ordered so that item n is the first unit of node n. A node and its
//! representative unit thus have the same index. Only the timer and the result use [`UnitId`].

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use gamap_hierarchy::{ItemId, ItemPair, collect_quantile};
use gamap_model::{
    Result, UnitId, bail,
    machine::{Link, round_measurement},
};
use rand::{SeedableRng, rngs::SmallRng};

use crate::{
    settings::{ProbeSettings, Progress},
    timer::{Timer, UnitPair},
};

const SMALL_MESSAGE_BYTES: usize = 8;
/// The minimum log ratio between two levels. One more switch adds more than this to any latency.
const MIN_RESOLUTION: f64 = 0.08;
/// The fraction of the time limit for discovering the topology. The rest is for measuring its links.
const DISCOVERY_TIME_FRACTION: f64 = 0.75;

/// The message size of a ping-pong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MessageSize {
    /// Measures latency. Concurrent small messages do not contend for links.
    Small,
    /// Measures bandwidth.
    Large,
}

impl MessageSize {
    pub const ALL: [Self; 2] = [Self::Small, Self::Large];
}

/// The two lowest times of a pair, in seconds.
#[derive(Clone, Copy)]
struct LowestTimes {
    first: f64,
    second: f64,
}

impl LowestTimes {
    const UNMEASURED: Self = Self { first: f64::INFINITY, second: f64::INFINITY };

    fn record_time(&mut self, time: f64) {
        self.second = self.second.min(self.first.max(time));
        self.first = self.first.min(time);
    }
}

pub(crate) struct Session<'a> {
    timer: &'a mut dyn Timer,
    /// The unit of each item.
    pub units: &'a [UnitId],
    pub settings: ProbeSettings,
    pub rng: SmallRng,
    large_message_bytes: usize,
    pub round_count: usize,
    pub warnings: Vec<String>,
    /// Indexed by [`MessageSize`]. Each key has its lower item first.
    times: [BTreeMap<ItemPair, LowestTimes>; 2],
    start_time: Instant,
    has_timed_out: bool,
    progress: Progress,
    report_progress: &'a mut dyn FnMut(Progress),
}

impl<'a> Session<'a> {
    pub fn new(
        timer: &'a mut dyn Timer,
        units: &'a [UnitId],
        settings: &ProbeSettings,
        report_progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        Self {
            timer,
            units,
            settings: *settings,
            rng: SmallRng::seed_from_u64(settings.seed),
            large_message_bytes: SMALL_MESSAGE_BYTES,
            round_count: 0,
            warnings: Vec::new(),
            times: Default::default(),
            start_time: Instant::now(),
            has_timed_out: false,
            progress: Progress::default(),
            report_progress,
        }
    }

    pub fn begin_stage(&mut self, stage: &'static str, total_steps: usize) {
        self.progress = Progress { stage, completed_steps: 0, total_steps };
        self.advance_progress(0);
    }

    pub fn advance_progress(&mut self, step_count: usize) {
        self.progress.completed_steps = self.progress.total_steps.min(self.progress.completed_steps + step_count);
        (self.report_progress)(self.progress);
    }

    /// Whether topology discovery must stop.
    pub fn has_discovery_timed_out(&mut self) -> bool {
        self.check_timeout(DISCOVERY_TIME_FRACTION)
    }

    /// Whether every optional measurement must be skipped.
    pub fn has_probe_timed_out(&mut self) -> bool {
        self.check_timeout(1.0)
    }

    /// Returns whether `fraction` of the time limit has elapsed, and adds a warning on the first timeout.
    fn check_timeout(&mut self, fraction: f64) -> bool {
        let limit_seconds = self.settings.time_limit.as_secs_f64();
        let is_expired = self.start_time.elapsed().as_secs_f64() >= fraction * limit_seconds;
        if is_expired && !self.has_timed_out {
            self.has_timed_out = true;
            self.warnings.push(format!(
                "The probe timed out while {}, so the result is approximate; run gamap-probe with a larger --time.",
                self.progress.stage
            ));
        }
        is_expired
    }

    pub fn get_large_message_bytes(&self) -> usize {
        self.large_message_bytes
    }

    /// Changes the size of large messages, and discards the times measured at the previous size.
    pub fn set_large_message_bytes(&mut self, byte_count: usize) {
        self.large_message_bytes = byte_count;
        self.times[MessageSize::Large as usize].clear();
    }

    /// Measures disjoint `pairs` concurrently, and returns their one-way times.
    pub fn measure_round(&mut self, pairs: &[ItemPair], size: MessageSize) -> Result<Vec<f64>> {
        let message_bytes = match size {
            MessageSize::Small => SMALL_MESSAGE_BYTES,
            MessageSize::Large => self.large_message_bytes,
        };
        let times = self.call_timer(pairs, |timer, pairs| timer.measure_ping_pong(pairs, message_bytes))?;
        for (&pair, &time) in pairs.iter().zip(&times) {
            self.times[size as usize].entry(normalize_pair(pair)).or_insert(LowestTimes::UNMEASURED).record_time(time);
        }
        Ok(times)
    }

    /// Measures one pair while all other units are idle.
    pub fn measure_in_isolation(&mut self, pair: ItemPair, size: MessageSize) -> Result<f64> {
        Ok(self.measure_round(&[pair], size)?[0])
    }

    /// Measures `pairs`, each in the first round after the earlier pairs of both its items.
    ///
    /// Returns `None` if discovery timed out.
    pub fn measure_in_rounds(&mut self, pairs: &[ItemPair], size: MessageSize) -> Result<Option<Vec<f64>>> {
        let mut rounds: Vec<Vec<usize>> = Vec::new();
        let mut next_free_round = vec![0usize; self.units.len()];
        for (index, &(a, b)) in pairs.iter().enumerate() {
            let round = next_free_round[a].max(next_free_round[b]);
            (next_free_round[a], next_free_round[b]) = (round + 1, round + 1);
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(index);
        }
        let mut times = vec![0.0; pairs.len()];
        for pair_indices in rounds {
            if self.has_discovery_timed_out() {
                return Ok(None);
            }
            let round_pairs: Vec<ItemPair> = pair_indices.iter().map(|&index| pairs[index]).collect();
            for (&index, time) in pair_indices.iter().zip(self.measure_round(&round_pairs, size)?) {
                times[index] = time;
            }
            self.advance_progress(pair_indices.len());
        }
        Ok(Some(times))
    }

    /// Streams large messages over disjoint `pairs` concurrently, and returns their rates in bytes per second.
    pub fn measure_streams(&mut self, pairs: &[ItemPair], duration: Duration) -> Result<Vec<f64>> {
        let message_bytes = self.large_message_bytes;
        self.call_timer(pairs, |timer, pairs| timer.measure_stream(pairs, message_bytes, duration))
    }

    /// Translates `pairs` to units, calls `measure`, and validates its result.
    fn call_timer(
        &mut self,
        pairs: &[ItemPair],
        measure: impl FnOnce(&mut dyn Timer, &[UnitPair]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        let unit_pairs: Vec<UnitPair> = pairs.iter().map(|&(a, b)| (self.units[a], self.units[b])).collect();
        let values = measure(self.timer, &unit_pairs)?;
        self.round_count += 1;
        if values.len() != pairs.len() {
            bail!(External, "the timer returned {} measurements; expected {}, one per pair", values.len(), pairs.len());
        }
        for (&value, (a, b)) in values.iter().zip(unit_pairs) {
            if !value.is_finite() || value <= 0.0 {
                bail!(External, "the timer returned {value} for units {a} and {b}; expected a finite value > 0");
            }
        }
        Ok(values)
    }

    fn get_lowest_times(&self, pair: ItemPair, size: MessageSize) -> Option<&LowestTimes> {
        self.times[size as usize].get(&normalize_pair(pair))
    }

    pub fn get_min_time(&self, pair: ItemPair, size: MessageSize) -> Option<f64> {
        self.get_lowest_times(pair, size).map(|times| times.first)
    }

    /// Returns the log ratio of the two lowest times of `pair`, which is infinite until it has two.
    pub fn get_measurement_spread(&self, pair: ItemPair, size: MessageSize) -> f64 {
        self.get_lowest_times(pair, size).map_or(f64::INFINITY, |times| (times.second / times.first).ln())
    }

    /// Iterates over the pairs measured at `size`, in ascending order, each with its minimum time.
    pub fn iter_min_times(&self, size: MessageSize) -> impl Iterator<Item = (ItemPair, f64)> + Clone {
        self.times[size as usize].iter().map(|(&pair, times)| (pair, times.first))
    }

    pub fn measured_pair_count(&self) -> usize {
        let [small, large] = &self.times;
        small.len() + large.keys().filter(|pair| !small.contains_key(pair)).count()
    }

    /// Estimates the minimum log ratio that exceeds noise, from the repeatability of the times of `pairs`.
    pub fn estimate_resolution(&self, pairs: impl Iterator<Item = ItemPair>, size: MessageSize) -> f64 {
        let spreads = pairs.map(|pair| self.get_measurement_spread(pair, size)).filter(|spread| spread.is_finite());
        collect_quantile(spreads, 0.5).map_or(MIN_RESOLUTION, |median| (2.5 * median).max(MIN_RESOLUTION))
    }

    /// Returns the link given by the minimum times of `pair`, if it was measured at both sizes.
    pub fn get_link(&self, pair: ItemPair) -> Option<Link> {
        let small_time = self.get_min_time(pair, MessageSize::Small)?;
        Some(self.compute_link(small_time, self.get_min_time(pair, MessageSize::Large)?))
    }

    /// Fits the latency-bandwidth (Hockney) model to the one-way times of a small and a large message.
    pub fn compute_link(&self, small_time: f64, large_time: f64) -> Link {
        // If noise brings the two times close, their difference alone would give an unbounded bandwidth.
        let transfer_time = (large_time - small_time).max(large_time / 2.0);
        Link {
            latency: round_measurement(small_time),
            bandwidth: round_measurement(self.large_message_bytes as f64 / transfer_time),
        }
    }
}

/// Puts the lower item first.
pub(crate) fn normalize_pair((a, b): (ItemId, ItemId)) -> ItemPair {
    (a.min(b), a.max(b))
}
