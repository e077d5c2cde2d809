//! Quantiles and stream sampling.

/// The size at which a [`StreamSample`] halves its sampling rate.
const MAX_SAMPLE_SIZE: usize = 1 << 15;

/// Returns the value below which `fraction` of `values` lie. Reorders `values`, which must not be empty.
pub fn compute_quantile(values: &mut [f64], fraction: f64) -> f64 {
    let index = ((values.len() as f64 * fraction) as usize).min(values.len() - 1);
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

/// [`compute_quantile`] for an iterator. Returns `None` if it is empty.
pub fn collect_quantile(values: impl IntoIterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    (!values.is_empty()).then(|| compute_quantile(&mut values, fraction))
}

/// A deterministic, uniform sample of bounded size from a stream of any length.
#[derive(Default)]
pub(crate) struct StreamSample {
    values: Vec<f64>,
    stream_length: usize,
    /// One value in `2^rate_exponent` is kept.
    rate_exponent: u32,
}

impl StreamSample {
    pub fn push(&mut self, value: f64) {
        // Fibonacci hashing selects the values, because a fixed stride would alias with the columns of a matrix.
        if (self.stream_length as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= self.rate_exponent {
            self.values.push(value);
        }
        self.stream_length += 1;
        if self.values.len() == MAX_SAMPLE_SIZE {
            self.values = self.values.iter().copied().step_by(2).collect();
            self.rate_exponent += 1;
        }
    }

    /// Returns the number of values pushed, including those not kept.
    pub fn get_stream_length(&self) -> usize {
        self.stream_length
    }

    /// Returns `None` if no value was pushed.
    pub fn estimate_quantile(&mut self, fraction: f64) -> Option<f64> {
        (!self.values.is_empty()).then(|| compute_quantile(&mut self.values, fraction))
    }
}
