//! Reads byte ranges of a dump file on demand.

use std::{
    borrow::Cow,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use crate::{constants::MAX_BYTES, error::DecodeError};

/// The size of the first read. It covers the header and the section table, and all of a typical dump.
const PREFIX_BYTES: usize = 8192;

/// A file whose first bytes are buffered.
pub struct RangeReader<R> {
    file: R,
    prefix: Vec<u8>,
    file_size: usize,
}

impl<R: Read + Seek> RangeReader<R> {
    pub fn new(mut file: R) -> io::Result<Self> {
        let mut prefix = Vec::with_capacity(PREFIX_BYTES);
        let mut file_size = file.by_ref().take(PREFIX_BYTES as u64).read_to_end(&mut prefix)?;
        if file_size == PREFIX_BYTES {
            file_size = file.seek(SeekFrom::End(0))?.try_into().unwrap_or(usize::MAX);
        }
        Ok(Self { file, prefix, file_size })
    }

    pub fn get_file_size(&self) -> usize {
        self.file_size
    }

    /// Checks that the file has at least `min_size` bytes, and at most [`MAX_BYTES`].
    pub fn check_file_size(&self, min_size: usize) -> Result<(), DecodeError> {
        if self.file_size > MAX_BYTES {
            return Err(DecodeError::TooLarge);
        }
        if self.file_size < min_size {
            return Err(DecodeError::Truncated { actual: self.file_size, expected: min_size });
        }
        Ok(())
    }

    pub fn read_range(&mut self, range: Range<usize>) -> Result<Cow<'_, [u8]>, DecodeError> {
        if range.end <= self.prefix.len() {
            return Ok(Cow::Borrowed(&self.prefix[range]));
        }
        self.check_file_size(range.end)?;
        let mut bytes = vec![0; range.len()];
        self.file.seek(SeekFrom::Start(range.start as u64))?;
        self.file.read_exact(&mut bytes)?;
        Ok(Cow::Owned(bytes))
    }

    /// Reads the little-endian integer at `offset`.
    pub fn read_u32(&mut self, offset: usize) -> Result<u32, DecodeError> {
        let bytes = self.read_range(offset..offset + size_of::<u32>())?;
        Ok(u32::from_le_bytes(bytes[..].try_into().expect("the range has the size of a u32")))
    }
}
