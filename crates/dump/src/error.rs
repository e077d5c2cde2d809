//! The errors of decoding a dump.

use std::{io, ops::RangeInclusive};

use crate::constants::{MAX_BYTES, VERSION};

const CORRUPTION_HINT: &str = "copy the file again, or repeat the trace";
const UPGRADE_HINT: &str = "a newer libcommtrace.so wrote it, so upgrade gamap";

/// The reason why a file is not a valid dump.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file starts with these bytes instead of the magic number.
    #[error("not a dump of libcommtrace.so: the magic number is `{}`; expected `GAMAPDMP`", .0.escape_ascii())]
    InvalidMagic(Vec<u8>),
    /// The file has this format version, which is later than [`VERSION`].
    #[error("the dump format version is {0}; expected at most {VERSION}: {UPGRADE_HINT}")]
    UnsupportedVersion(u32),
    /// The file has a required section with this tag, which this release does not know.
    #[error("the dump has the unknown required section `{}`: {UPGRADE_HINT}", .0.escape_ascii())]
    UnsupportedSection([u8; 4]),
    /// The file is larger than [`MAX_BYTES`].
    #[error("the file size exceeds the limit for a dump; expected at most {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    /// The file ends inside the header, the section table or a section.
    #[error("truncated dump: the file size is {actual} bytes; expected at least {expected}; {CORRUPTION_HINT}")]
    Truncated {
        /// The size of the file.
        actual: usize,
        /// The end offset of the incomplete part.
        expected: usize,
    },
    /// A section that every dump has once is missing or duplicated.
    #[error("corrupt dump: {count} sections have the tag `{}`; expected 1; {CORRUPTION_HINT}", .tag.escape_ascii())]
    InvalidSectionCount {
        /// The tag of the section.
        tag: [u8; 4],
        /// The number of sections with that tag.
        count: usize,
    },
    /// A part of the file does not have its stored checksum.
    #[error("corrupt dump: the checksum is {actual:#010x}; expected {expected:#010x}; {CORRUPTION_HINT}")]
    ChecksumMismatch {
        /// The computed checksum.
        actual: u32,
        /// The stored checksum.
        expected: u32,
    },
    /// The records are not valid bincode, or exceed the allocation limit.
    #[error("corrupt dump: the records cannot be decoded ({0}); {CORRUPTION_HINT}")]
    InvalidEncoding(#[source] bincode::error::DecodeError),
    /// A value is outside its valid range.
    #[error("corrupt dump: {field} is {value}; expected {} to {}; {CORRUPTION_HINT}", .range.start(), .range.end())]
    OutOfRange {
        /// The name of the value.
        field: &'static str,
        /// The value in the file.
        value: u64,
        /// The valid values.
        range: RangeInclusive<u64>,
    },
}

pub fn check_range(field: &'static str, value: u64, range: RangeInclusive<u64>) -> Result<(), DecodeError> {
    if range.contains(&value) { Ok(()) } else { Err(DecodeError::OutOfRange { field, value, range }) }
}

/// Checks that the CRC-32 of `bytes` is `expected`.
pub fn verify_checksum(bytes: &[u8], expected: u32) -> Result<(), DecodeError> {
    let actual = crc32fast::hash(bytes);
    if actual == expected { Ok(()) } else { Err(DecodeError::ChecksumMismatch { actual, expected }) }
}
