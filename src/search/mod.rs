//! Runs a search for `gamap-opt` or `gamap-dag`: settings, islands, progress and signals.

mod session;
mod settings;
mod signals;

pub(crate) use session::SearchSession;
pub(crate) use settings::AlgorithmSettings;
