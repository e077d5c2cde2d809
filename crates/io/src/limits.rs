//! Limits on the sizes that a file header may declare.

use crate::{Result, bail};

/// The maximum number of ranks, and of units.
pub const MAX_RANKS: usize = 1 << 24;

/// The maximum number of entries in a traffic file.
pub const MAX_ENTRIES: usize = 1 << 30;

/// Checks an entry count against [`MAX_ENTRIES`].
pub fn check_entry_count(entry_count: u64) -> Result<usize> {
    if entry_count > MAX_ENTRIES as u64 {
        bail!(LimitExceeded, "entry count is {entry_count}; expected at most {MAX_ENTRIES}");
    }
    Ok(entry_count as usize)
}

/// Checks a rank count against [`MAX_RANKS`]. Call it before allocating for the count in a header.
pub fn check_rank_count(rank_count: u64) -> Result<usize> {
    check_count("rank count", rank_count, MAX_RANKS)
}

/// Checks that `count` is from 1 to `max_count`. `name` identifies it in an error.
pub fn check_count(name: &str, count: u64, max_count: usize) -> Result<usize> {
    if count == 0 {
        bail!(InvalidValue, "{name} is 0; expected 1 to {max_count}");
    }
    if count > max_count as u64 {
        bail!(LimitExceeded, "{name} is {count}; expected 1 to {max_count}");
    }
    Ok(count as usize)
}
