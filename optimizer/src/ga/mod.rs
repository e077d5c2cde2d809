//! The genetic engine that both problems share.
//!
//! A [`Problem`] supplies the operators, [`Settings`] configure selection and replacement, and a [`Search`] holds the
//! limits, threads and islands. Every task has its own random stream, so the result for a given seed and generation
//! limit does not depend on the thread count.

mod convergence;
mod evolution;
mod generational;
mod individual;
mod islands;
mod migration;
mod problem;
mod replacement;
mod sampling;
mod search;
mod selection;
mod settings;
mod steady_state;
mod stop;

pub use evolution::run_genetic_algorithm;
pub use individual::Individual;
pub use islands::{Islands, MigrationResult};
pub use problem::{OperatorContext, Problem, Rng};
pub use replacement::Replacement;
pub(crate) use sampling::sample_log_uniform;
pub use search::{Progress, Search, SearchStatistics};
pub use selection::Selection;
pub use settings::{Preset, Settings, Tuning};
pub use stop::{Limits, StopCondition, StopReason};
