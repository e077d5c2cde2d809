//! Incremental evaluation of the compute time of each layer.
//!
//! A layer takes as long as its most loaded processor. Most moves leave that maximum unchanged, since several
//! processors have similar loads, so it is smoothed to `softness * ln(sum of exp(time / softness))`.

use std::{mem, ops::Range};

use super::clusters::LayerWork;

/// Outside this range, the ratio of a layer's new sum to its old one has cancelled or is about to overflow an `f32`.
const ACCURATE_GROWTH_RANGE: Range<f64> = 1e-6..1e30;
/// A product of ratios is folded into a logarithm when it leaves this range, before it can overflow or underflow.
const SAFE_PRODUCT_RANGE: Range<f64> = 1e-200..1e200;
/// A layer is renormalized when its sum leaves this range.
const NORMALIZED_SUM_RANGE: Range<f64> = 1e-2..1e5;

/// The log-sum-exp terms of every layer and processor. Times are in units of the softness.
pub struct LayerLoads {
    processor_count: usize,
    /// The cost of one unit of time.
    cost_scale: f64,
    /// The time that each processor takes for one unit of work.
    time_per_work: Vec<f64>,
    /// A row-major matrix with one row per layer and one column per processor.
    loads: Vec<ProcessorLoad>,
    layer_sums: Vec<LayerSum>,
    /// The source and destination terms from the last [`Self::compute_move_delta`], for [`Self::commit_move`].
    pending_terms: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, Default)]
struct ProcessorLoad {
    work: f64,
    /// `exp(time - offset)`.
    term: f64,
}

#[derive(Clone, Copy, Default)]
struct LayerSum {
    /// A time near the layer's maximum, which keeps the terms in floating-point range.
    offset: f64,
    sum: f64,
}

impl LayerLoads {
    /// Creates layers without any work.
    pub fn new(layer_count: usize, processor_count: usize) -> Self {
        Self {
            processor_count,
            cost_scale: 1.0,
            time_per_work: Vec::new(),
            loads: vec![ProcessorLoad::default(); layer_count * processor_count],
            layer_sums: vec![LayerSum::default(); layer_count],
            pending_terms: Vec::new(),
        }
    }

    /// Adds work to `processor`. [`Self::set_softness`] must be called before the next move is evaluated.
    pub fn add_work(&mut self, entry: LayerWork, processor: u32) {
        self.loads[entry.layer as usize * self.processor_count + processor as usize].work += entry.work;
    }

    /// Sets the softness and the weight of the compute time in the cost, and recomputes every term.
    pub fn set_softness(&mut self, softness: f64, load_weight: f64, speeds: &[f64]) {
        self.cost_scale = softness * load_weight;
        self.time_per_work = speeds.iter().map(|speed| 1.0 / (speed * softness)).collect();
        for layer in 0..self.layer_sums.len() {
            self.renormalize_layer(layer);
        }
    }

    /// Returns an upper bound on the cost that removing `work` from `processor` saves.
    #[inline]
    pub fn get_max_saving(&self, work: f64, processor: u32) -> f64 {
        work * self.time_per_work[processor as usize] * self.cost_scale
    }

    /// Returns the change in cost if `moved_work` goes from `source` to `destination`. Negative work goes the other way.
    #[inline]
    pub fn compute_move_delta(&mut self, moved_work: &[LayerWork], source: u32, destination: u32) -> f64 {
        let (source, destination) = (source as usize, destination as usize);
        // The delta is `log_growth + ln(growth_product)`, so that most moves need only one logarithm.
        let (mut log_growth, mut growth_product) = (0.0, 1.0);
        self.pending_terms.clear();
        for entry in moved_work {
            let LayerSum { offset, sum } = self.layer_sums[entry.layer as usize];
            let row = &self.loads[entry.layer as usize * self.processor_count..][..self.processor_count];
            let times = [
                (row[source].work - entry.work) * self.time_per_work[source],
                (row[destination].work + entry.work) * self.time_per_work[destination],
            ];
            let terms = times.map(|time| compute_term(time, offset));
            let growth = (sum - row[source].term - row[destination].term + terms[0] + terms[1]) / sum;
            self.pending_terms.push(terms);
            if ACCURATE_GROWTH_RANGE.contains(&growth) {
                growth_product *= growth;
                if !SAFE_PRODUCT_RANGE.contains(&growth_product) {
                    log_growth += mem::replace(&mut growth_product, 1.0).ln();
                }
            } else if growth > 1.0 {
                log_growth += times[0].max(times[1]) - offset - sum.ln();
            } else {
                // One term dominated the sum, and the others were lost to rounding, so use the exact maximum.
                let others = (0..row.len()).filter(|&other| other != source && other != destination);
                let other_times = others.map(|other| row[other].work * self.time_per_work[other]);
                log_growth += other_times.fold(times[0].max(times[1]), f64::max) - offset - sum.ln();
            }
        }
        (log_growth + growth_product.ln()) * self.cost_scale
    }

    /// Applies the move of the last [`Self::compute_move_delta`], which must have had the same arguments.
    #[inline]
    pub fn commit_move(&mut self, moved_work: &[LayerWork], source: u32, destination: u32) {
        for (index, entry) in moved_work.iter().enumerate() {
            let layer = entry.layer as usize;
            let [source_term, destination_term] = self.pending_terms[index];
            for (processor, work, term) in
                [(source, -entry.work, source_term), (destination, entry.work, destination_term)]
            {
                let load = &mut self.loads[layer * self.processor_count + processor as usize];
                self.layer_sums[layer].sum += term - load.term;
                *load = ProcessorLoad { work: load.work + work, term };
            }
            if !NORMALIZED_SUM_RANGE.contains(&self.layer_sums[layer].sum) {
                self.renormalize_layer(layer);
            }
        }
    }

    /// Sets the offset of `layer` to its maximum time, and recomputes its terms.
    fn renormalize_layer(&mut self, layer: usize) {
        let row = &mut self.loads[layer * self.processor_count..][..self.processor_count];
        let times = row.iter().zip(&self.time_per_work).map(|(load, time_per_work)| load.work * time_per_work);
        let offset = times.fold(0.0, f64::max);
        for (load, time_per_work) in row.iter_mut().zip(&self.time_per_work) {
            load.term = compute_term(load.work * time_per_work, offset);
        }
        self.layer_sums[layer] = LayerSum { offset, sum: row.iter().map(|load| load.term).sum() };
    }
}

/// Returns `exp(time - offset)` in single precision, which is faster and accurate enough.
#[inline]
fn compute_term(time: f64, offset: f64) -> f64 {
    f64::from(((time - offset) as f32).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn move_delta_approaches_exact_maximum_at_low_softness() {
        let mut loads = LayerLoads::new(2, 3);
        for (layer, work, processor) in [(0, 10.0, 0), (0, 3.0, 2), (1, 4.0, 1)] {
            loads.add_work(LayerWork { layer, work }, processor);
        }
        loads.set_softness(0.001, 1.0, &[1.0, 2.0, 1.0]);
        // Layer 0 falls from 10 to 4, on processor 1. Layer 1 rises from 2 to 3, on processor 0.
        let moved_work = [LayerWork { layer: 0, work: 8.0 }, LayerWork { layer: 1, work: -3.0 }];
        assert!((loads.compute_move_delta(&moved_work, 0, 1) + 5.0).abs() < 0.01);
        loads.commit_move(&moved_work, 0, 1);
        assert!((loads.compute_move_delta(&moved_work, 1, 0) - 5.0).abs() < 0.01);
    }
}
