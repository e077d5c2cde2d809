//! The length of an annealing run.
//!
//! A run gives its best result only if it has cooled when it ends. A search with a deadline and no generation limit
//! therefore cools each run by the clock. Any other search counts iterations, which makes its runs reproducible.

use std::time::{Duration, Instant};

use crate::ga::{Limits, StopCondition};

/// The budget of a whole search.
#[derive(Clone, Copy)]
pub struct SearchBudget {
    /// Set if runs cool by the clock.
    total_time: Option<Duration>,
}

impl SearchBudget {
    /// Creates the budget of a search that starts now.
    pub fn new(limits: &Limits) -> Self {
        let deadline = limits.deadline.filter(|_| limits.generations.is_none());
        Self { total_time: deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) }
    }

    /// Starts a run that lasts `time_fraction` of the search if runs cool by the clock, and else `iteration_count`.
    pub fn start_run<'a>(
        &self,
        time_fraction: f64,
        iteration_count: usize,
        stop_condition: &'a StopCondition<'a>,
    ) -> RunBudget<'a> {
        let mut run = RunBudget::from_iteration_count(iteration_count, stop_condition);
        if let (Some(total_time), Some(remaining_time)) = (self.total_time, stop_condition.get_remaining_time()) {
            run.time_slice = Some((Instant::now(), total_time.mul_f64(time_fraction).min(remaining_time)));
        }
        run
    }
}

/// The budget of one annealing run.
pub struct RunBudget<'a> {
    iteration_count: usize,
    /// The start and the duration, if the run cools by the clock.
    time_slice: Option<(Instant, Duration)>,
    stop_condition: &'a StopCondition<'a>,
}

impl<'a> RunBudget<'a> {
    /// Creates a budget that counts iterations, whatever the limits of the search.
    pub fn from_iteration_count(iteration_count: usize, stop_condition: &'a StopCondition<'a>) -> Self {
        Self { iteration_count, time_slice: None, stop_condition }
    }

    /// Returns the fraction of the budget that is used before `iteration`. It is exactly 1 when the run must end.
    pub fn get_progress(&self, iteration: usize) -> f64 {
        if self.should_stop() {
            return 1.0;
        }
        let progress = match self.time_slice {
            Some((start, duration)) => start.elapsed().div_duration_f64(duration),
            None => iteration as f64 / self.iteration_count as f64,
        };
        // An empty budget gives NaN, for which `min` also returns 1.
        progress.min(1.0)
    }

    /// Returns whether the whole search must stop.
    pub fn should_stop(&self) -> bool {
        self.stop_condition.should_stop()
    }
}
