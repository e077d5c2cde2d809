//! Square Matrix Market files: coordinate or array; integer, real or pattern; general or symmetric.

use std::{
    fmt::Display,
    io::{self, Write},
};

use crate::{Result, Scanner, bail, check_entry_count, check_rank_count, quote_text, to_zero_based_index};

const COMMENT_MARKER: u8 = b'%';
const COORDINATE_FIELDS: &[&str] = &["integer", "unsigned-integer", "real", "double", "pattern"];
const ARRAY_FIELDS: &[&str] = &["integer", "unsigned-integer", "real", "double"];

/// A streaming parser of a square matrix, positioned after the header.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    /// The number of rows, and of columns.
    pub size: usize,
    /// The entry count that the header declares. It is not verified until the entries are read.
    pub entry_count: usize,
    /// Whether each off-diagonal entry also represents its transpose.
    pub is_symmetric: bool,
    /// Whether the entries have no values.
    pub is_pattern: bool,
    /// Whether the file stores every entry, including zeros.
    pub is_array: bool,
    scanner: Scanner<'a>,
}

impl<'a> Reader<'a> {
    /// Parses the header of `text`.
    pub fn new(text: &'a str) -> Result<Self> {
        let scanner = Scanner::new(text);
        let mut reader =
            Self { size: 0, entry_count: 0, is_symmetric: false, is_pattern: false, is_array: false, scanner };
        let result = reader.read_banner().and_then(|()| reader.read_size_line());
        result.map_err(|error| reader.scanner.add_line_number(error))?;
        Ok(reader)
    }

    fn read_banner(&mut self) -> Result<()> {
        loop {
            if !(self.scanner.seek_token() && self.scanner.is_at_byte(COMMENT_MARKER)) {
                bail!(
                    Syntax,
                    "missing banner; expected a first line such as `%%MatrixMarket matrix coordinate integer general`"
                );
            }
            if self.scanner.expect_token("the banner")?.trim_start_matches('%').eq_ignore_ascii_case("MatrixMarket") {
                break;
            }
            self.scanner.finish_line();
        }
        self.expect_keyword("the object", &["matrix"])?;
        self.is_array = self.expect_keyword("the format", &["coordinate", "array"])? == "array";
        let fields = if self.is_array { ARRAY_FIELDS } else { COORDINATE_FIELDS };
        self.is_pattern = self.expect_keyword("the field", fields)? == "pattern";
        self.is_symmetric = self.expect_keyword("the symmetry", &["general", "symmetric"])? == "symmetric";
        self.scanner.finish_line();
        Ok(())
    }

    /// Returns the element of `keywords` that equals the next token, ignoring case.
    fn expect_keyword(&mut self, name: &str, keywords: &[&'static str]) -> Result<&'static str> {
        let token = self.scanner.expect_token(name)?;
        match keywords.iter().find(|keyword| keyword.eq_ignore_ascii_case(token)) {
            Some(keyword) => Ok(keyword),
            None => bail!(Unsupported, "{name} is {}; expected one of: {}", quote_text(token), keywords.join(", ")),
        }
    }

    fn read_size_line(&mut self) -> Result<()> {
        self.scanner.seek_past_comments(COMMENT_MARKER);
        let row_count = self.scanner.expect_integer("the row count")?;
        let column_count = self.scanner.expect_integer("the column count")?;
        self.size = check_rank_count(row_count)?;
        if row_count != column_count {
            bail!(InvalidValue, "the matrix has {row_count} rows and {column_count} columns; expected a square matrix");
        }
        self.entry_count = check_entry_count(match (self.is_array, self.is_symmetric) {
            (false, _) => self.scanner.expect_integer("the entry count")?,
            (true, false) => row_count * row_count,
            (true, true) => row_count * (row_count + 1) / 2,
        })?;
        self.expect_line_end()
    }

    #[inline]
    fn expect_line_end(&mut self) -> Result<()> {
        if let Some(token) = self.scanner.next_token() {
            if !token.starts_with('%') {
                bail!(
                    Syntax,
                    "extra token {}; expected the end of the line for the format and field in the banner",
                    quote_text(token)
                );
            }
            self.scanner.finish_line();
        }
        Ok(())
    }

    /// Calls `visit` with the 0-based row and column and the value token of each stored entry.
    ///
    /// The caller expands symmetric entries. Pattern entries have the value `1`. An error from `visit` gets the line
    /// number of the entry.
    pub fn visit_entries(mut self, visit: impl FnMut(u32, u32, &str) -> Result<()>) -> Result<()> {
        self.read_entries(visit).map_err(|error| self.scanner.add_line_number(error))
    }

    fn read_entries(&mut self, mut visit: impl FnMut(u32, u32, &str) -> Result<()>) -> Result<()> {
        let (mut row, mut column) = (0, 0);
        for index in 0..self.entry_count {
            if !self.scanner.seek_past_comments(COMMENT_MARKER) {
                bail!(
                    Syntax,
                    "the file ends after {index} entries; expected {} (the file may be truncated)",
                    self.entry_count
                );
            }
            if self.is_array {
                // Column-major order. A symmetric array stores only the lower triangle.
                visit(row, column, self.scanner.expect_token("the value")?)?;
                row += 1;
                if row as usize == self.size {
                    column += 1;
                    row = if self.is_symmetric { column } else { 0 };
                }
            } else {
                row = self.expect_index("the row index")?;
                column = self.expect_index("the column index")?;
                let value = if self.is_pattern { "1" } else { self.scanner.expect_token("the value")? };
                visit(row, column, value)?;
                self.expect_line_end()?;
            }
        }
        if self.scanner.seek_past_comments(COMMENT_MARKER) {
            bail!(Inconsistent, "extra entry; expected the {} entries that the header declares", self.entry_count);
        }
        Ok(())
    }

    #[inline]
    fn expect_index(&mut self, name: &str) -> Result<u32> {
        to_zero_based_index(1, self.size, self.scanner.expect_integer(name)?, name)
    }
}

/// Writes a general coordinate matrix from 0-based `(row, column, value)` entries. `field` is `integer` or `real`.
pub fn write_matrix<V: Display>(
    writer: &mut dyn Write,
    field: &str,
    comment: &str,
    size: usize,
    entries: impl Iterator<Item = (u32, u32, V)> + Clone,
) -> io::Result<()> {
    writeln!(writer, "%%MatrixMarket matrix coordinate {field} general")?;
    for line in comment.split(['\n', '\r']) {
        writeln!(writer, "% {line}")?;
    }
    writeln!(writer, "{size} {size} {}", entries.clone().count())?;
    for (row, column, value) in entries {
        writeln!(writer, "{} {} {value}", row + 1, column + 1)?;
    }
    Ok(())
}
