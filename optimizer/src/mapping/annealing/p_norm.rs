//! A p-norm of loads that is updated incrementally, with commit and rollback.

/// A sum of powers that falls below this fraction of its old value is mostly rounding error, and is recomputed.
const CANCELLATION_THRESHOLD: f64 = 1e-3;

/// Returns the maximum of `values`, raised to the smallest positive number so that it can be a divisor.
pub(crate) fn find_positive_max(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN_POSITIVE, f64::max)
}

/// A smooth maximum of loads. Changes are staged, applied, and then committed or rolled back.
pub(super) struct IncrementalPNorm {
    /// In multiples of `scale`, so that their powers do not overflow or underflow.
    loads: Vec<f64>,
    scale: f64,
    /// The exponent p is a power of two, so that powers are squarings and roots are square roots.
    log2_exponent: u32,
    committed: NormValue,
    staged_changes: Vec<f64>,
    /// The indices in `staged_changes` that may be nonzero, with duplicates.
    staged_indices: Vec<usize>,
    /// The index and old value of each load that the last `apply_changes` modified.
    undo_log: Vec<(usize, f64)>,
}

/// A norm, with the sum of powers that it is the root of.
#[derive(Clone, Copy, Default)]
pub(super) struct NormValue {
    power_sum: f64,
    pub seconds: f64,
}

impl IncrementalPNorm {
    pub fn new(mut loads: Vec<f64>, log2_exponent: u32) -> Self {
        let scale = find_positive_max(&loads);
        for load in &mut loads {
            *load /= scale;
        }
        let mut norm = Self {
            staged_changes: vec![0.0; loads.len()],
            loads,
            scale,
            log2_exponent,
            committed: NormValue::default(),
            staged_indices: Vec::new(),
            undo_log: Vec::new(),
        };
        norm.recompute_value();
        norm
    }

    pub fn get_seconds(&self) -> f64 {
        self.committed.seconds
    }

    fn recompute_value(&mut self) {
        self.committed = self.compute_root(self.loads.iter().map(|&load| self.compute_power(load)).sum());
    }

    #[inline(always)]
    fn compute_power(&self, load: f64) -> f64 {
        (0..self.log2_exponent).fold(load, |power, _| power * power)
    }

    #[inline(always)]
    fn compute_root(&self, power_sum: f64) -> NormValue {
        let root = (0..self.log2_exponent).fold(power_sum.max(0.0), |root, _| root.sqrt());
        NormValue { power_sum, seconds: root * self.scale }
    }

    #[inline(always)]
    pub fn stage_change(&mut self, index: usize, seconds: f64) {
        self.staged_indices.push(index);
        self.staged_changes[index] += seconds;
    }

    /// Discards the staged changes, and returns an approximate derivative of the norm in their direction.
    pub fn take_directional_derivative(&mut self) -> f64 {
        let mut derivative = 0.0;
        while let Some(index) = self.staged_indices.pop() {
            derivative += std::mem::take(&mut self.staged_changes[index]) * self.compute_power(self.loads[index]);
        }
        derivative / self.committed.power_sum.max(1.0)
    }

    /// Applies the staged changes and returns the new norm. A commit or a rollback must follow.
    #[inline(always)]
    pub fn apply_changes(&mut self) -> NormValue {
        let (mut power_sum, inverse_scale) = (self.committed.power_sum, self.scale.recip());
        self.undo_log.clear();
        while let Some(index) = self.staged_indices.pop() {
            let change = std::mem::take(&mut self.staged_changes[index]);
            if change != 0.0 {
                let old_load = self.loads[index];
                self.loads[index] += change * inverse_scale;
                power_sum += self.compute_power(self.loads[index]) - self.compute_power(old_load);
                self.undo_log.push((index, old_load));
            }
        }
        self.compute_root(power_sum)
    }

    /// `value` is the result of `apply_changes`.
    #[inline(always)]
    pub fn commit_changes(&mut self, value: NormValue) {
        if value.power_sum < CANCELLATION_THRESHOLD * self.committed.power_sum {
            self.recompute_value();
        } else {
            self.committed = value;
        }
    }

    #[inline(always)]
    pub fn roll_back_changes(&mut self) {
        for &(index, old_load) in &self.undo_log {
            self.loads[index] = old_load;
        }
    }
}
