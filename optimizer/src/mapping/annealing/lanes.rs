//! A fixed-width integer vector that the compiler keeps in SIMD registers.

/// `N` integers, aligned to a cache line.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Lanes<const N: usize>(pub [i32; N]);

impl<const N: usize> Lanes<N> {
    pub const ZERO: Self = Self([0; N]);

    #[inline(always)]
    pub fn subtract_lanes(mut self, other: &Self) -> Self {
        for lane in 0..N {
            self.0[lane] -= other.0[lane];
        }
        self
    }

    /// Adds `factor * source`. The local copy rules out aliasing, so that the loop vectorizes.
    #[inline(always)]
    pub fn add_scaled(&mut self, factor: i32, source: &Self) {
        let mut sums = self.0;
        for (sum, value) in sums.iter_mut().zip(&source.0) {
            *sum += factor * value;
        }
        self.0 = sums;
    }
}
