//! The header of every format version: a magic number, then a little-endian version and CRC-32 checksum.

use std::io::{Read, Seek};

use crate::{
    constants::VERSION,
    error::{DecodeError, check_range},
    range_reader::RangeReader,
};

const MAGIC: &[u8; 8] = b"GAMAPDMP";
const CHECKSUM_OFFSET: usize = MAGIC.len() + size_of::<u32>();
pub const HEADER_BYTES: usize = CHECKSUM_OFFSET + size_of::<u32>();

/// A header with a supported version.
pub struct Header {
    pub version: u32,
    /// The checksum of the record in version 1, and of the section table in version 2.
    pub checksum: u32,
}

impl Header {
    pub fn read_from(reader: &mut RangeReader<impl Read + Seek>) -> Result<Self, DecodeError> {
        let magic = reader.read_range(0..reader.get_file_size().min(MAGIC.len()))?;
        if !MAGIC.starts_with(&magic) {
            return Err(DecodeError::InvalidMagic(magic.into_owned()));
        }
        let version = reader.read_u32(MAGIC.len())?;
        if version > VERSION {
            return Err(DecodeError::UnsupportedVersion(version));
        }
        check_range("the format version", version.into(), 1..=VERSION.into())?;
        reader.check_file_size(HEADER_BYTES)?;
        Ok(Self { version, checksum: reader.read_u32(CHECKSUM_OFFSET)? })
    }
}

/// Prepends a header with the checksum of `bytes`. It is public so that a fuzzer can produce valid checksums.
pub fn prepend_header(version: u32, bytes: &[u8]) -> Vec<u8> {
    [MAGIC.as_slice(), &version.to_le_bytes(), &crc32fast::hash(bytes).to_le_bytes(), bytes].concat()
}
