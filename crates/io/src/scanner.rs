//! Splits text into lines and whitespace-separated tokens. A line ends with LF, CRLF or CR.

use crate::{Error, Result, bail, parse_integer};

/// A cursor over lines of tokens. It does not allocate. Every byte up to the space character is whitespace.
#[derive(Clone, Debug)]
pub struct Scanner<'a> {
    text: &'a str,
    offset: usize,
}

impl<'a> Scanner<'a> {
    /// Creates a cursor at the start of `text`.
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0 }
    }

    /// Returns the number of bytes before the cursor.
    pub fn get_offset(&self) -> usize {
        self.offset
    }

    /// Returns the number of bytes after the cursor.
    pub fn get_remaining_length(&self) -> usize {
        self.text.len() - self.offset
    }

    /// Adds the cursor's line number to `error`. At the end of the text, that is the last non-blank line.
    pub fn add_line_number(&self, error: Error) -> Error {
        error.at_line(get_line_number(self.text, self.offset.min(self.text.trim_end().len())))
    }

    #[inline]
    fn peek_byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.offset).copied()
    }

    /// Skips whitespace within the line, and returns whether the line has no more tokens.
    #[inline]
    pub fn is_at_line_end(&mut self) -> bool {
        loop {
            match self.peek_byte() {
                None | Some(b'\n' | b'\r') => return true,
                Some(..=b' ') => self.offset += 1,
                Some(_) => return false,
            }
        }
    }

    /// Returns whether the next token of the line starts with `byte`.
    #[inline]
    pub fn is_at_byte(&mut self, byte: u8) -> bool {
        !self.is_at_line_end() && self.peek_byte() == Some(byte)
    }

    /// Consumes the next token of the line.
    #[inline]
    pub fn next_token(&mut self) -> Option<&'a str> {
        if self.is_at_line_end() {
            return None;
        }
        let start = self.offset;
        while self.peek_byte().is_some_and(|byte| byte > b' ') {
            self.offset += 1;
        }
        Some(&self.text[start..self.offset])
    }

    /// Consumes the next token of the line, or fails with an error that expects `name`.
    #[inline]
    pub fn expect_token(&mut self, name: &str) -> Result<&'a str> {
        match self.next_token() {
            Some(token) => Ok(token),
            None if self.get_remaining_length() == 0 => {
                bail!(Syntax, "unexpected end of file; expected {name} (the file may be truncated)")
            }
            None => bail!(Syntax, "unexpected end of line; expected {name}"),
        }
    }

    /// Consumes the next token of the line as a non-negative integer. `name` identifies it in an error.
    #[inline]
    pub fn expect_integer(&mut self, name: &str) -> Result<u64> {
        parse_integer(self.expect_token(name)?, name)
    }

    /// Returns the rest of the line, and moves to the start of the next line.
    #[inline]
    pub fn finish_line(&mut self) -> &'a str {
        let remaining = &self.text[self.offset..];
        let length = match remaining.as_bytes() {
            [b'\n', ..] => 0,
            bytes => memchr::memchr2(b'\n', b'\r', bytes).unwrap_or(remaining.len()),
        };
        self.offset += length;
        self.offset += usize::from(self.peek_byte() == Some(b'\r'));
        self.offset += usize::from(self.peek_byte() == Some(b'\n'));
        &remaining[..length]
    }

    /// Moves to the next token on any line, and returns whether there is one.
    #[inline]
    pub fn seek_token(&mut self) -> bool {
        while self.peek_byte().is_some_and(|byte| byte <= b' ') {
            self.offset += 1;
        }
        self.get_remaining_length() > 0
    }

    /// Like [`Self::seek_token`], but also skips comments, which run from `comment_marker` to the end of the line.
    #[inline]
    pub fn seek_past_comments(&mut self, comment_marker: u8) -> bool {
        while self.seek_token() && self.peek_byte() == Some(comment_marker) {
            self.finish_line();
        }
        self.get_remaining_length() > 0
    }
}

/// Runs `parse` on a scanner over `text`. An error gets the line number at which the scanner stopped.
pub fn scan_text<'a, T>(text: &'a str, parse: impl FnOnce(&mut Scanner<'a>) -> Result<T>) -> Result<T> {
    let mut scanner = Scanner::new(text);
    parse(&mut scanner).map_err(|error| scanner.add_line_number(error))
}

/// Returns the 1-based line number of the byte at `offset`. Only errors need it, so parsers do not count lines.
pub fn get_line_number(text: &str, offset: usize) -> usize {
    let bytes = text.as_bytes();
    // The CR of a CRLF is not counted.
    let is_terminator = |&index: &usize| bytes[index] == b'\n' || bytes.get(index + 1) != Some(&b'\n');
    1 + memchr::memchr2_iter(b'\n', b'\r', &bytes[..offset.min(bytes.len())]).filter(is_terminator).count()
}
