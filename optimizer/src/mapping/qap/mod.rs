//! A memetic tabu search for small quadratic assignment problems (QAP), whose distances have no structure.

mod aligned_matrix;
mod matrices;
mod operators;
mod swap_table;
mod tabu;

pub(super) use operators::QapTabuSearch;
