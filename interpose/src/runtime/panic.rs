//! Panic isolation: a bug in the tracer may lose trace data, but must not terminate the program.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Mutex, MutexGuard, PoisonError},
};

/// Runs `operation`, and returns `None` if it panics.
pub fn catch_panic<T>(operation: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(operation)).ok()
}

/// Locks `mutex`, ignoring poisoning. No guard may be held across a call into MPI, which has locks of its own.
pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
