//! The valid ranges of work, volume, speed and link performance.
//!
//! `format_name` identifies the value in an error. It is a closure so that valid input formats nothing.

use crate::{Result, bail};

/// The largest work, volume, speed or performance. It keeps every sum and product finite.
pub(super) const MAX_AMOUNT: f64 = 1e50;

/// Checks the work of a task or the volume of an edge.
pub(super) fn check_amount(amount: f64, format_name: impl FnOnce() -> String) -> Result<()> {
    if !(0.0..=MAX_AMOUNT).contains(&amount) {
        bail!(InvalidValue, "{} is {amount:?}; expected 0 to {MAX_AMOUNT:e}", format_name());
    }
    Ok(())
}

/// Checks the speed of a processor or the performance of a link, which are used as divisors.
pub(super) fn check_rate(rate: f64, format_name: impl FnOnce() -> String) -> Result<()> {
    if !(1.0 / MAX_AMOUNT..=MAX_AMOUNT).contains(&rate) {
        bail!(InvalidValue, "{} is {rate:?}; expected 1e-50 to {MAX_AMOUNT:e}", format_name());
    }
    Ok(())
}
