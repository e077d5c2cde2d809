//! The error type of the slow path.

use crate::abi::QueryError;

/// The reason why a call's traffic was not recorded. The dump reports only the number of such calls.
#[derive(Clone, Copy)]
pub enum RecordError {
    /// A query of MPI failed.
    QueryFailed,
    /// A count is negative, or a size overflows 64 bits.
    InvalidSize,
    /// The thread's state cannot be allocated, or is already borrowed.
    ThreadStateUnavailable,
}

impl From<QueryError> for RecordError {
    fn from(_: QueryError) -> Self {
        Self::QueryFailed
    }
}
