//! Logarithmic buckets for the sizes of collectives.

/// Returns the bucket of a size. Buckets are narrow enough that an MPI selects one algorithm for all sizes in each.
///
/// Each power of two is divided into four intervals. A size on a boundary has a bucket of its own, because some
/// algorithm thresholds are inclusive and others exclusive.
pub fn get_size_class(bytes: u64) -> u16 {
    let exponent = (u64::BITS - bytes.leading_zeros()).saturating_sub(3);
    let mantissa = bytes >> exponent;
    let is_inexact = mantissa << exponent != bytes;
    (exponent << 4) as u16 | (mantissa << 1) as u16 | u16::from(is_inexact)
}

#[cfg(test)]
mod tests {
    use super::get_size_class;

    #[test]
    fn separates_sizes_at_mpi_algorithm_thresholds() {
        for threshold in [2, 8, 256, 2048, 12_288, 81_920, 524_288] {
            let [below, at, above] = [threshold - 1, threshold, threshold + 1].map(get_size_class);
            assert!(below < at && at < above, "threshold {threshold}: classes {below}, {at}, {above}");
        }
        assert_eq!(get_size_class(4097), get_size_class(5119));
        assert!(get_size_class(u64::MAX) < 1024);
    }
}
