//! The current format version and the size limit.

/// The format version that this release writes.
pub const VERSION: u32 = 2;

/// The maximum size of a dump file.
pub const MAX_BYTES: usize = 64 << 20;
