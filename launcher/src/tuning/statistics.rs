//! Sample statistics, and Welch's confidence interval for a difference of means.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// The confidence level of a two-sided interval.
pub(super) const CONFIDENCE_LEVEL: f64 = 0.95;

pub(super) fn compute_mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

/// Returns the unbiased sample variance, or 0 for a single sample.
pub(super) fn compute_variance(samples: &[f64]) -> f64 {
    let mean = compute_mean(samples);
    samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (samples.len() - 1).max(1) as f64
}

/// Returns the half-width of Welch's interval for the difference between the means of two samples of equal size.
pub(super) fn compute_welch_margin(a: &[f64], b: &[f64]) -> f64 {
    debug_assert_eq!(a.len(), b.len());
    let sample_size = a.len() as f64;
    let (variance_a, variance_b) = (compute_variance(a), compute_variance(b));
    let variance_sum = variance_a + variance_b;
    // The Welch-Satterthwaite equation. It is undefined if both variances are 0, and the margin is then 0.
    let degrees_of_freedom = (sample_size - 1.0) * variance_sum.powi(2) / (variance_a.powi(2) + variance_b.powi(2));
    compute_critical_t(degrees_of_freedom).map_or(0.0, |t| t * (variance_sum / sample_size).sqrt())
}

/// Returns the two-sided critical value of Student's t, or `None` unless `degrees_of_freedom` is positive.
fn compute_critical_t(degrees_of_freedom: f64) -> Option<f64> {
    let distribution = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?;
    Some(distribution.inverse_cdf((1.0 + CONFIDENCE_LEVEL) / 2.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Degrees of freedom, and the 0.975 quantile as printed in standard tables of Student's t.
    const PUBLISHED_T_VALUES: [(usize, f64); 14] = [
        (1, 12.706),
        (2, 4.303),
        (3, 3.182),
        (4, 2.776),
        (5, 2.571),
        (6, 2.447),
        (7, 2.365),
        (8, 2.306),
        (10, 2.228),
        (14, 2.145),
        (20, 2.086),
        (30, 2.042),
        (60, 2.000),
        (100, 1.984),
    ];

    #[track_caller]
    fn assert_rounds_to(actual: f64, expected: f64) {
        assert!((actual - expected).abs() <= 0.0005, "{actual} does not round to {expected}");
    }

    /// Returns the samples 1, 2, ..., n, whose variance is n (n + 1) / 12.
    fn create_samples(sample_size: usize) -> Vec<f64> {
        (1..=sample_size).map(|value| value as f64).collect()
    }

    #[test]
    fn margin_with_one_constant_sample_uses_t_for_n_minus_1_degrees() {
        for (degrees_of_freedom, expected_t) in PUBLISHED_T_VALUES {
            let sample_size = degrees_of_freedom + 1;
            let standard_error = ((sample_size + 1) as f64 / 12.0).sqrt();
            let margin = compute_welch_margin(&create_samples(sample_size), &vec![3.0; sample_size]);
            assert_rounds_to(margin / standard_error, expected_t);
        }
    }

    #[test]
    fn margin_with_equal_variances_uses_t_for_2n_minus_2_degrees() {
        for (degrees_of_freedom, expected_t) in PUBLISHED_T_VALUES.into_iter().filter(|(df, _)| df.is_multiple_of(2)) {
            let samples = create_samples(degrees_of_freedom / 2 + 1);
            let standard_error = ((samples.len() + 1) as f64 / 6.0).sqrt();
            assert_rounds_to(compute_welch_margin(&samples, &samples) / standard_error, expected_t);
        }
    }

    #[test]
    fn margin_with_fractional_degrees_lies_between_adjacent_t_values() {
        // The variances are 1 and 4, which gives 50 / 17 = 2.94 degrees of freedom.
        let t = compute_welch_margin(&[1.0, 2.0, 3.0], &[2.0, 4.0, 6.0]) / (5.0_f64 / 3.0).sqrt();
        assert!(3.183 < t && t < 3.3, "{t}");
    }

    #[test]
    fn margin_is_zero_without_variance() {
        assert_eq!(compute_welch_margin(&[2.0, 2.0], &[3.0, 3.0]), 0.0);
        assert_eq!(compute_welch_margin(&[2.0], &[3.0]), 0.0);
    }
}
