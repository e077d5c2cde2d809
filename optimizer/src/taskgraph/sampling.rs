//! The random distributions of the task-graph search.

use rand::{Rng as _, RngExt};

use crate::{
    ga::Rng,
    parameters::scheduling::{Bounds, Ratio},
};

/// Samples uniformly below `count` by Lemire's multiply-shift method. The annealers draw several indices per move, so
/// this omits the rejection step that would remove a bias of 2^-64.
#[inline]
pub fn sample_index(rng: &mut Rng, count: usize) -> usize {
    ((u128::from(rng.next_u64()) * count as u128) >> 64) as usize
}

#[inline]
pub fn sample_element<T: Copy>(rng: &mut Rng, elements: &[T]) -> T {
    elements[sample_index(rng, elements.len())]
}

#[inline]
pub fn sample_bernoulli(rng: &mut Rng, probability: Ratio) -> bool {
    sample_index(rng, probability.denominator) < probability.numerator
}

pub fn sample_log_uniform(rng: &mut Rng, Bounds { min, max }: Bounds<f64>) -> f64 {
    crate::ga::sample_log_uniform([min, max], rng)
}

/// Samples the largest cost increase that the Metropolis criterion accepts. Knowing it in advance lets the evaluation
/// of a move stop early.
#[inline]
pub fn sample_acceptance_threshold(rng: &mut Rng, temperature: f64) -> f64 {
    -temperature * f64::from(rng.random::<f32>().ln())
}
