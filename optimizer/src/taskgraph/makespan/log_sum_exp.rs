//! Table-based log-sum-exp and exponential. These are the annealer's innermost operations, and need only three digits.

use std::sync::LazyLock;

/// The logarithm of 0. It is finite, so that subtracting it from itself does not give NaN.
pub const LOG_ZERO: f64 = -1e300;
/// The exponential is tabulated from this argument downward, over `EXP_RANGE`.
pub const MAX_EXP_ARGUMENT: f64 = 4.0;
const EXP_RANGE: f64 = 16.0;
/// A sum drops the smaller term if the logarithms differ by more than this.
const SUM_RANGE: f64 = 8.0;
const TABLE_LENGTH: usize = 4096;

/// The lookup tables. The last entry of each is 0, and stands for every argument beyond the range.
pub struct LogSumExpTable {
    /// `ln(1 + exp(-x))`.
    sum_corrections: [f32; TABLE_LENGTH],
    /// `exp(MAX_EXP_ARGUMENT - x)`.
    exponentials: [f32; TABLE_LENGTH],
}

/// The tables that all threads share.
pub static LOG_SUM_EXP_TABLE: LazyLock<LogSumExpTable> = LazyLock::new(|| LogSumExpTable {
    sum_corrections: tabulate_function(SUM_RANGE, |x| (-x).exp().ln_1p()),
    exponentials: tabulate_function(EXP_RANGE, |x| (MAX_EXP_ARGUMENT - x).exp()),
});

impl LogSumExpTable {
    /// Returns `ln(exp(a) + exp(b))`, a smooth maximum.
    #[inline]
    pub fn log_add_exp(&self, a: f64, b: f64) -> f64 {
        (if a > b { a } else { b }) + look_up_nearest(&self.sum_corrections, (a - b).abs(), SUM_RANGE)
    }

    /// Returns `exp(min(x, MAX_EXP_ARGUMENT))`.
    #[inline]
    pub fn saturating_exp(&self, x: f64) -> f64 {
        look_up_nearest(&self.exponentials, if x < MAX_EXP_ARGUMENT { MAX_EXP_ARGUMENT - x } else { 0.0 }, EXP_RANGE)
    }
}

fn tabulate_function(range: f64, function: fn(f64) -> f64) -> [f32; TABLE_LENGTH] {
    let mut table = std::array::from_fn(|index| function(index as f64 * range / TABLE_LENGTH as f64) as f32);
    table[TABLE_LENGTH - 1] = 0.0;
    table
}

#[inline]
fn look_up_nearest(table: &[f32; TABLE_LENGTH], x: f64, range: f64) -> f64 {
    let step = range / TABLE_LENGTH as f64;
    let x = if x < range - step { x } else { range - step };
    // Adding 2^52 steps leaves the rounded step count in the low mantissa bits, which is cheaper than a cast.
    f64::from(table[(x + step * (1u64 << 52) as f64).to_bits() as usize % TABLE_LENGTH])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_accurate_to_three_digits() {
        let table = &*LOG_SUM_EXP_TABLE;
        for x in (-1100..400).map(|step| f64::from(step) / 100.0) {
            assert!((table.log_add_exp(x, 1.0) - (x.exp() + 1f64.exp()).ln()).abs() < 1e-3, "{x}");
            assert!((table.saturating_exp(x) / x.exp() - 1.0).abs() < 3e-3, "{x}");
        }
        assert_eq!(table.log_add_exp(LOG_ZERO, 2.0), 2.0);
        assert_eq!(table.log_add_exp(LOG_ZERO, LOG_ZERO), LOG_ZERO);
        assert_eq!(table.saturating_exp(LOG_ZERO), 0.0);
    }
}
