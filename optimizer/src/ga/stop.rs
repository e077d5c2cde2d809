//! The limits of a search, and the stop condition that its operators poll.

use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// The limits of a search. Without `deadline` and `generations` it is unbounded, and stops when it stalls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// The time at which the search stops.
    pub deadline: Option<Instant>,
    /// The generation limit. With 0, the result is the best individual of the initial population.
    pub generations: Option<u64>,
    /// The search stops when the best cost is at most this value.
    pub target: Option<f64>,
    /// The time at which an unbounded search stops if it has not stalled. Other searches ignore it.
    pub cutoff: Option<Instant>,
}

impl Limits {
    /// Returns whether neither `deadline` nor `generations` is set.
    pub fn is_unbounded(&self) -> bool {
        self.deadline.is_none() && self.generations.is_none()
    }

    /// Returns `cutoff` for an unbounded search, and otherwise `deadline`.
    pub fn get_end_time(&self) -> Option<Instant> {
        if self.is_unbounded() { self.cutoff } else { self.deadline }
    }
}

/// The reason why a search stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    /// The best cost reached the problem's lower bound.
    Optimal,
    /// The best cost reached [`Limits::target`].
    Target,
    /// The generation limit was reached.
    Generations,
    /// The time limit was reached.
    Time,
    /// The best cost stalled.
    Converged,
    /// The interrupt flag was set.
    Interrupted,
    /// Another island terminated.
    Island,
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Optimal => "proved optimal",
            Self::Target => "target reached",
            Self::Generations => "generation limit reached",
            Self::Time => "time limit reached",
            Self::Converged => "converged",
            Self::Interrupted => "interrupted",
            Self::Island => "stopped by another island",
        })
    }
}

/// The condition on which operators return early. The default condition is never met.
#[derive(Debug, Default)]
pub struct StopCondition<'a> {
    end_time: Option<Instant>,
    interrupt: Option<&'a AtomicBool>,
    target: Option<f64>,
    is_target_reached: AtomicBool,
    is_stop_requested: AtomicBool,
}

impl<'a> StopCondition<'a> {
    /// Creates the condition for `limits` and an optional interrupt flag.
    pub fn new(limits: &Limits, interrupt: Option<&'a AtomicBool>) -> Self {
        // Thread timing decides which task reaches the target first, so a reproducible search finishes its generation.
        let target = limits.target.filter(|_| limits.generations.is_none());
        Self { end_time: limits.get_end_time(), interrupt, target, ..Self::default() }
    }

    /// Returns whether the caller should return now. Each call reads the clock if there is a time limit.
    pub fn should_stop(&self) -> bool {
        self.get_stop_reason().is_some()
    }

    /// Returns the time until the time limit, if there is one.
    pub fn get_remaining_time(&self) -> Option<Duration> {
        self.end_time.map(|end_time| end_time.saturating_duration_since(Instant::now()))
    }

    /// Compares `cost` with the target. The caller must go on to return a solution that costs at most `cost`.
    pub fn report_cost(&self, cost: f64) {
        if self.target.is_some_and(|target| cost <= target) {
            self.is_target_reached.store(true, Relaxed);
        }
    }

    /// Makes every running task return.
    pub(super) fn request_stop(&self) {
        self.is_stop_requested.store(true, Relaxed);
    }

    pub(super) fn get_stop_reason(&self) -> Option<StopReason> {
        if self.interrupt.is_some_and(|interrupt| interrupt.load(Relaxed)) {
            Some(StopReason::Interrupted)
        } else if self.is_target_reached.load(Relaxed) {
            Some(StopReason::Target)
        } else if self.end_time.is_some_and(|end_time| Instant::now() >= end_time) {
            Some(StopReason::Time)
        } else {
            self.is_stop_requested.load(Relaxed).then_some(StopReason::Converged)
        }
    }
}
