//! The size limit of dense matrices.

use gamap_model::{Result, bail};

/// The maximum row count of a matrix that is stored densely: a distance matrix, or a QAPLIB instance.
const MAX_DENSE_ROWS: usize = 1 << 14;

/// Returns `row_count` if it is within the limit.
pub(crate) fn check_dense_row_count(row_count: usize) -> Result<usize> {
    if row_count > MAX_DENSE_ROWS {
        bail!(LimitExceeded, "the dense matrix has {row_count} rows; expected at most {MAX_DENSE_ROWS}");
    }
    Ok(row_count)
}
