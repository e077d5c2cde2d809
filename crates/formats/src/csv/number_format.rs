//! Locale-dependent number formats, such as `1,5`, `1.234.567` and `1 234 567`.

use std::{borrow::Cow, cell::OnceCell};

use gamap_io::{Decimal, parse_integer, parse_plain_digits, quote_text};
use gamap_model::{Result, bail};

use super::{options::DecimalSeparator, rows::Table};

/// The thousands separators that cannot be decimal separators.
const THOUSANDS_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}', '_'];

const POINT_AND_COMMA: [char; 2] = ['.', ','];

/// Returns whether `cell` resembles a number in any supported format.
pub(super) fn is_number(cell: &str) -> bool {
    let stripped = cell.replace(THOUSANDS_SEPARATORS, "").replace(POINT_AND_COMMA, "");
    stripped.bytes().any(|byte| byte.is_ascii_digit()) && stripped.parse::<f64>().is_ok()
}

/// Returns the decimal separator that `cell` implies. A single point or comma before three digits implies neither.
fn infer_decimal_separator(cell: &str) -> Option<DecimalSeparator> {
    let (prefix, suffix) = cell.rsplit_once(POINT_AND_COMMA)?;
    let (last_separator, other_separator) = match cell.as_bytes()[prefix.len()] {
        b'.' => (DecimalSeparator::Point, DecimalSeparator::Comma),
        _ => (DecimalSeparator::Comma, DecimalSeparator::Point),
    };
    let is_digits = |text: &str| parse_plain_digits(text).is_some();
    let is_ambiguous =
        suffix.len() == 3 && is_digits(suffix) && prefix.len() <= 3 && is_digits(prefix) && !prefix.starts_with('0');
    if is_ambiguous {
        return None;
    }
    // A repeated separator groups thousands.
    Some(if prefix.contains(last_separator.to_char()) { other_separator } else { last_separator })
}

/// Returns whether the digit groups of an integer have valid lengths. Indian notation has inner groups of two.
fn is_valid_grouping(groups: &[&str]) -> bool {
    let [first, inner @ .., last] = groups else { return true };
    (1..=3).contains(&first.len()) && inner.iter().all(|group| (2..=3).contains(&group.len())) && last.len() == 3
}

/// Parses the numbers of one table. In each method, `name` identifies the value in an error.
pub(super) struct NumberFormat<'a> {
    table: Table<'a>,
    first_row_offset: usize,
    explicit_separator: Option<DecimalSeparator>,
    /// The separator that the table's unambiguous cells agree on. It costs a pass over the table, which few need.
    table_separator: OnceCell<Option<DecimalSeparator>>,
}

impl<'a> NumberFormat<'a> {
    pub fn new(table: Table<'a>, first_row_offset: usize, explicit_separator: Option<DecimalSeparator>) -> Self {
        Self { table, first_row_offset, explicit_separator, table_separator: OnceCell::new() }
    }

    #[inline]
    pub fn parse_decimal(&self, cell: &str, name: &str) -> Result<Decimal> {
        match parse_plain_digits(cell) {
            Some(integer) => Ok(Decimal::from_integer(integer)),
            None => Decimal::parse(&self.normalize_number(cell, name)?, name),
        }
    }

    #[inline]
    pub fn parse_integer(&self, cell: &str, name: &str) -> Result<u64> {
        match parse_plain_digits(cell) {
            Some(integer) => Ok(integer),
            None => parse_integer(&self.normalize_number(cell, name)?, name),
        }
    }

    /// Returns `cell` with a decimal point and without thousands separators. A non-numeric cell is returned unchanged.
    pub fn normalize_number<'c>(&self, cell: &'c str, name: &str) -> Result<Cow<'c, str>> {
        if cell.is_empty() {
            bail!(Syntax, "{name} is missing; expected a number");
        }
        if self.is_normalized(cell) || !is_number(cell) {
            return Ok(cell.into());
        }
        let separator = self.resolve_separator(cell, name)?.to_char();
        let (integer_part, fraction) = cell.split_once(separator).unwrap_or((cell, ""));
        let groups: Vec<&str> = integer_part
            .split(|character| THOUSANDS_SEPARATORS.contains(&character) || POINT_AND_COMMA.contains(&character))
            .collect();
        if !is_valid_grouping(&groups) {
            bail!(
                Syntax,
                "{name} is {}; expected a number with `{separator}` as the decimal separator, and thousands in groups \
                 of three digits",
                quote_text(cell)
            );
        }
        Ok(format!("{}.{fraction}", groups.concat()).into())
    }

    /// Returns whether `cell` has no separator except, at most, one point that is known to be decimal.
    fn is_normalized(&self, cell: &str) -> bool {
        let mut point_count = 0;
        for byte in cell.bytes() {
            if byte == b'.' {
                point_count += 1;
            } else if !byte.is_ascii_alphanumeric() && !matches!(byte, b'+' | b'-') {
                return false;
            }
        }
        match (point_count, self.explicit_separator) {
            (0, _) => true,
            (1, Some(separator)) => separator == DecimalSeparator::Point,
            (1, None) => self.table.delimiter == b',' || infer_decimal_separator(cell).is_some(),
            _ => false,
        }
    }

    /// Returns the decimal separator from the option, else from `cell`, else from the other cells, else the default.
    fn resolve_separator(&self, cell: &str, name: &str) -> Result<DecimalSeparator> {
        let separator = self
            .explicit_separator
            .or_else(|| infer_decimal_separator(cell))
            .or_else(|| *self.table_separator.get_or_init(|| self.infer_table_separator()));
        if let Some(separator) = separator {
            return Ok(separator);
        }
        // Semicolon-delimited files come from locales in which a point may group thousands.
        if cell.contains(',') || (self.table.delimiter == b';' && cell.contains('.')) {
            bail!(
                Ambiguous,
                "{name} is {}, which has either a thousands separator or a decimal separator; pass --decimal-mark \
                 point or --decimal-mark comma",
                quote_text(cell)
            );
        }
        Ok(DecimalSeparator::Point)
    }

    fn infer_table_separator(&self) -> Option<DecimalSeparator> {
        let (mut has_point, mut has_comma) = (false, false);
        let result = self.table.visit_data_rows(self.first_row_offset, |row| {
            for (_, cell) in row.iter_cells() {
                match infer_decimal_separator(cell) {
                    Some(DecimalSeparator::Point) => has_point = has_point || is_number(cell),
                    Some(DecimalSeparator::Comma) => has_comma = has_comma || is_number(cell),
                    None => {}
                }
            }
            Ok(())
        });
        match (result, has_point, has_comma) {
            (Ok(()), true, false) => Some(DecimalSeparator::Point),
            (Ok(()), false, true) => Some(DecimalSeparator::Comma),
            _ => None,
        }
    }
}
