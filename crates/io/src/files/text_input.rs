//! Reads and decodes text files.

use std::{fs, path::Path};

use crate::{Error, ErrorKind, Result, get_line_number};

/// Reads `file` and passes its text to `parse`. Any error names the file.
///
/// The encoding is UTF-8, unless a byte-order mark selects UTF-16.
pub fn parse_text_file<T>(file: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    decode_file(file, |text, has_invalid_bytes| {
        if has_invalid_bytes && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
            let error = Error::new(ErrorKind::Syntax, "invalid byte sequence; expected UTF-8 text: save it as UTF-8");
            return Err(error.at_line(get_line_number(text, offset)));
        }
        parse(text)
    })
}

/// Like [`parse_text_file`], but replaces invalid bytes by U+FFFD.
///
/// Use it for numeric formats, where such bytes can only affect a title or a comment.
pub fn parse_lossy_text_file<T>(file: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    decode_file(file, |text, _| parse(text))
}

/// Calls `parse` with the decoded text, and whether the decoder replaced any bytes.
fn decode_file<T>(file: &Path, parse: impl FnOnce(&str, bool) -> Result<T>) -> Result<T> {
    let bytes = fs::read(file).map_err(|source| Error::from_io("cannot be read", source).in_file(file))?;
    let (text, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(&bytes);
    parse(&text, has_invalid_bytes).map_err(|error| error.in_file(file))
}
