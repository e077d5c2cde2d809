//! What the caller of a search passes and receives, independent of the problem.

use std::sync::atomic::AtomicBool;

use gamap_model::mapping::ConvergencePoint;

use super::{Islands, Limits, StopReason};

/// The seed, resources and limits of one search.
#[derive(Default)]
pub struct Search<'a> {
    /// The seed from which every random stream is derived.
    pub seed: u64,
    /// The thread count, or 0 for one thread per CPU in the affinity mask.
    pub threads: usize,
    /// The limits at which the search stops.
    pub limits: Limits,
    /// A flag that another thread sets to stop the search, which then returns its best solution so far.
    pub interrupt: Option<&'a AtomicBool>,
    /// The connection to the other islands, if there are any.
    pub islands: Option<&'a mut dyn Islands>,
    /// A progress callback, called at least once per generation.
    pub observer: Option<&'a mut dyn FnMut(&Progress)>,
}

/// The state of a running search.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// The current generation. The initial population is generation 0.
    pub generation: u64,
    /// The lowest cost so far.
    pub best_cost: f64,
    /// The fraction of the generation limit, or else of the time limit, that is used. `None` without either limit.
    pub budget_fraction: Option<f64>,
}

/// The statistics of a finished search.
#[derive(Clone, Debug)]
pub struct SearchStatistics {
    /// The number of generations after the initial population.
    pub generations: u64,
    /// The reason why the search stopped.
    pub stop_reason: StopReason,
    /// The number of individuals received from other islands.
    pub migrants: u64,
    /// The best cost in each generation in which it fell.
    pub history: Vec<ConvergencePoint>,
}
