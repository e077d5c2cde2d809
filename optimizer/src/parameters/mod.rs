//! The tuning constants of the searches, as named fields that a library caller can list and sweep.
//!
//! Each struct implements `Debug` and `Serialize`, and its `Default` holds the values that the commands use.

pub mod engine;
pub mod mapping;
pub mod scheduling;
