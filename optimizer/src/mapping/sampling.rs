//! Random sampling.

pub(crate) use crate::ga::sample_log_uniform;

/// Selects an item by multiply-shift range reduction of `random_bits`, which needs no division.
#[inline(always)]
pub(crate) fn select_item<T: Copy>(items: &[T], random_bits: u32) -> T {
    items[((u64::from(random_bits) * items.len() as u64) >> 32) as usize]
}
