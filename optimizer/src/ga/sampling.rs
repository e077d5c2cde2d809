//! Random distributions that both problems use.

use rand::RngExt;

use super::Rng;

/// Draws a number between `low` and `high` whose logarithm is uniform.
pub(crate) fn sample_log_uniform([low, high]: [f64; 2], rng: &mut Rng) -> f64 {
    low * (high / low).powf(rng.random())
}
