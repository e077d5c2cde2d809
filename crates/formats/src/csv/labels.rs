//! The row and column labels of a square matrix, and the order that they define.

use std::collections::{HashMap, HashSet};

use gamap_io::{parse_integer, quote_text};
use gamap_model::{Error, ErrorKind, Result, bail};

use super::{number_format::is_number, rows::Row};

/// The rank or unit index of each row and of each column, in the order of the table.
pub(super) struct MatrixOrder {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
}

/// Whether a row of column labels may start with an extra non-numeric cell above the row labels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CornerCell {
    Allowed,
    Forbidden,
}

/// Returns the non-empty cells of `row`, if there are exactly `count` apart from the corner cell.
pub(super) fn extract_labels(row: &Row, count: usize, corner: CornerCell) -> Option<Vec<String>> {
    let mut cells: Vec<String> = row.iter_cells().map(|(_, cell)| cell.to_owned()).collect();
    if corner == CornerCell::Allowed && cells.len() == count + 1 && !is_number(&cells[0]) {
        cells.remove(0);
    }
    (cells.len() == count).then_some(cells)
}

/// Like [`extract_labels`], but only if the labels number the columns.
pub(super) fn extract_numbered_labels(row: &Row, count: usize, corner: CornerCell) -> Option<Vec<String>> {
    extract_labels(row, count, corner).filter(|labels| parse_label_indices(labels).is_some())
}

/// Returns the number at the end of a label such as `2`, `r2` or `rank 2`.
fn parse_label_number(label: &str) -> Option<u32> {
    if is_number(label) {
        return parse_integer(label, "the label").ok()?.try_into().ok();
    }
    label.rsplit(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Returns the zero-based index of each label, if their numbers are a permutation of `0..n` or of `1..=n`.
fn parse_label_indices(labels: &[String]) -> Option<Vec<u32>> {
    let numbers: Vec<u32> = labels.iter().map(|label| parse_label_number(label)).collect::<Option<_>>()?;
    let mut sorted = numbers.clone();
    sorted.sort_unstable();
    let base = *sorted.first().filter(|&&base| base <= 1)?;
    let is_permutation = sorted.into_iter().eq(base..base + numbers.len() as u32);
    is_permutation.then(|| numbers.iter().map(|number| number - base).collect())
}

impl MatrixOrder {
    /// Derives the order of a `size` by `size` matrix. An axis without labels has an empty slice.
    pub fn from_labels(size: usize, row_labels: &[String], column_labels: &[String]) -> Result<Self> {
        let (row_indices, column_indices) = (parse_label_indices(row_labels), parse_label_indices(column_labels));
        if row_indices.is_none() && row_labels != column_labels && row_labels.iter().any(|label| is_number(label)) {
            // The first column holds values, not labels.
            return Err(create_shape_error(size, size + 1, ""));
        }
        // If only one axis has labels, the other is in the same order.
        let rows = match (row_indices, &column_indices) {
            (Some(indices), _) => indices,
            (None, Some(indices)) if row_labels.is_empty() => indices.clone(),
            (None, _) => (0..size as u32).collect(),
        };
        let index_by_label: HashMap<&String, u32> = row_labels.iter().zip(rows.iter().copied()).collect();
        let matched: Vec<u32> = column_labels.iter().filter_map(|label| index_by_label.get(label).copied()).collect();
        let distinct_count = matched.iter().collect::<HashSet<_>>().len();
        let columns = if distinct_count == size {
            matched
        } else if matched.is_empty() || row_labels == column_labels {
            column_indices.unwrap_or_else(|| rows.clone())
        } else if let Some(label) = column_labels.iter().find(|label| !index_by_label.contains_key(label)) {
            bail!(Inconsistent, "a column has the label {}; expected a row with the same label", quote_text(label));
        } else {
            bail!(
                Ambiguous,
                "the {size} columns have only {distinct_count} distinct labels; expected unique labels, or the same \
                 order as the rows"
            );
        };
        Ok(Self { rows, columns })
    }
}

/// Returns the error for a table that is not square. `suffix` is appended to the message.
pub(super) fn create_shape_error(row_count: usize, column_count: usize, suffix: &str) -> Error {
    Error::new(
        ErrorKind::Syntax,
        format_args!("the table has {row_count} rows of {column_count} values; expected a square matrix{suffix}"),
    )
}
