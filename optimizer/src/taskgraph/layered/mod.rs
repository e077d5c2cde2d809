//! The layered cost J as an objective: spectral bisection constructs assignments, and multilevel annealing improves them.

mod annealing;
mod clusters;
mod loads;
mod operators;
mod spectral_bisection;

pub use operators::LayeredOperators;
