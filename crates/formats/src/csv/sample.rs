//! Samples the first rows of a table, to find where its title ends and its data begins.

use std::ops::{ControlFlow, Range};

use gamap_model::{Result, bail};

use super::{
    number_format::is_number,
    rows::{Row, Table},
};

/// The maximum number of rows before the data.
const MAX_TITLE_ROWS: usize = 1000;

/// The number of numeric rows to sample: enough for a majority against a title that resembles data.
const SAMPLED_NUMERIC_ROWS: usize = 8;

/// Returns whether `cell` is empty or a dash.
#[inline]
pub(super) fn is_blank(cell: &str) -> bool {
    matches!(cell, "" | "-" | "\u{2013}")
}

/// Returns whether `row` contains only numbers, after at most one label.
fn is_numeric_row(row: &Row) -> bool {
    if row.is_comment() {
        return false;
    }
    let mut cells = row.iter_cells().map(|(_, cell)| cell).filter(|cell| !is_blank(cell)).peekable();
    let first_cell = cells.next();
    if cells.peek().is_some() { cells.all(is_number) } else { first_cell.is_some_and(is_number) }
}

fn has_text_label(row: &Row) -> bool {
    row.iter_cells().next().is_some_and(|(_, cell)| !is_number(cell) && !is_blank(cell))
}

/// Returns the rows, including comments, up to the last sampled numeric row.
pub(super) fn read_leading_rows(table: Table) -> Result<Vec<Row>> {
    let (mut rows, mut numeric_count) = (Vec::new(), 0);
    table.visit_rows(0, |row| {
        numeric_count += usize::from(is_numeric_row(row));
        rows.push(row.clone());
        let is_complete = numeric_count == SAMPLED_NUMERIC_ROWS || rows.len() == MAX_TITLE_ROWS + SAMPLED_NUMERIC_ROWS;
        Ok(if is_complete { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    Ok(rows)
}

/// The first rows and the dimensions of a table that has no recognized list header.
pub(super) struct TableSample {
    /// The row before the data, which may contain column labels.
    pub preceding_row: Option<Row>,
    /// The first data rows. There is at least one.
    pub data_rows: Vec<Row>,
    /// The columns in use, including that of the row labels.
    pub columns: Range<usize>,
    /// The number of rows from `data_rows[0]` to the end of the table.
    pub row_count: usize,
}

impl TableSample {
    /// `rows` is the result of [`read_leading_rows`].
    pub fn new(table: Table, mut rows: Vec<Row>) -> Result<Self> {
        let numeric_rows: Vec<&Row> = rows.iter().filter(|row| is_numeric_row(row)).collect();
        let widths: Vec<usize> = numeric_rows.iter().map(|row| row.column_count()).collect();
        let count_rows_of_width = |width: usize| widths.iter().filter(|&&other| other == width).count();
        let modal_width = widths.iter().copied().max_by_key(|&width| (count_rows_of_width(width), width));
        let (Some(width), Some(last_numeric_row)) = (modal_width, numeric_rows.last()) else {
            bail!(
                Syntax,
                "found no rows of numbers; expected a square matrix with text only in its first row and column, or a \
                 list with the header `sender,receiver,bytes`"
            );
        };
        let has_row_labels = has_text_label(last_numeric_row);
        let is_data_row = |row: &Row| {
            let number_count = row.iter_cells().filter(|(_, cell)| is_number(cell)).count();
            let has_full_width = row.column_count() == width;
            if is_numeric_row(row) {
                // Excludes a title such as `Ranks: 16`, and a line with only the matrix size.
                number_count > 1 || width < 3 || (has_row_labels && has_text_label(row)) || has_full_width
            } else {
                // A data row with a typo must cause an error, instead of being skipped as a title.
                let min_number_count = if table.is_space_delimited() || has_text_label(row) { 2 } else { 1 };
                !row.is_comment() && has_full_width && number_count >= min_number_count
            }
        };
        let mut data_rows = rows.split_off(rows.iter().position(is_data_row).unwrap_or(0));
        data_rows.retain(|row| !row.is_comment());
        let preceding_row = rows.pop();
        let start = data_rows.iter().filter_map(|row| Some(row.iter_cells().next()?.0)).min().unwrap_or(0);
        // Data rows may end in empty cells, but a row of labels after an empty corner always has the full width.
        let label_rows = preceding_row.iter().chain(data_rows.first()).filter(|row| row.get_cell(start).is_empty());
        let end = label_rows.map(Row::column_count).fold(width.max(start + 1), usize::max);
        let row_count = table.count_data_rows(data_rows[0].offset);
        Ok(Self { preceding_row, data_rows, columns: start..end, row_count })
    }

    /// Returns whether every sampled row starts with a non-numeric label.
    pub fn has_text_labels(&self) -> bool {
        self.data_rows.iter().all(has_text_label)
    }
}
