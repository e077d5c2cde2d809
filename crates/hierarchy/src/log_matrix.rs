//! A distance matrix in the log domain, where multiplicative noise is additive.

use crate::item::{Group, ItemId};

/// The approximate upper bound on the entries in a sample.
const MAX_SAMPLE_SIZE: usize = 40_000;
/// The matrix is symmetrized in tiles of this size, so that the transposed entries stay in cache.
const TILE_SIZE: usize = 32;

/// The logarithms of a square matrix, each averaged with its transposed entry.
pub(crate) struct LogMatrix {
    size: usize,
    values: Vec<f32>,
}

impl LogMatrix {
    pub fn new(size: usize, distances: &[f64]) -> Self {
        let min_positive = distances.iter().copied().filter(|&distance| distance > 0.0).fold(f64::MAX, f64::min);
        // A finite substitute for ln(0), well below every other entry.
        let log_zero = min_positive.ln() - 2.0;
        let mut values: Vec<f32> = distances.iter().map(|distance| distance.ln().max(log_zero) as f32).collect();
        for first_row in (0..size).step_by(TILE_SIZE) {
            for first_column in (0..=first_row).step_by(TILE_SIZE) {
                for row in first_row..size.min(first_row + TILE_SIZE) {
                    for column in first_column..row.min(first_column + TILE_SIZE) {
                        let mean = (values[row * size + column] + values[column * size + row]) / 2.0;
                        (values[row * size + column], values[column * size + row]) = (mean, mean);
                    }
                }
            }
        }
        Self { size, values }
    }

    pub fn get_row(&self, item: ItemId) -> &[f32] {
        &self.values[item.to_usize() * self.size..][..self.size]
    }

    /// Returns a strided sample of the entries between items of the same group.
    pub fn sample_within_groups(&self, groups: &[Group]) -> Vec<f64> {
        let pair_count: usize = groups.iter().map(|group| group.len() * group.len().saturating_sub(1) / 2).sum();
        let stride = pair_count.div_ceil(MAX_SAMPLE_SIZE).max(1);
        let mut sample = Vec::new();
        for group in groups {
            for (index, &item) in group.iter().enumerate() {
                let others = group[..index].iter().skip(item.to_usize() % stride).step_by(stride);
                sample.extend(others.map(|&other| f64::from(self.get_row(item)[other])));
            }
        }
        sample
    }
}
