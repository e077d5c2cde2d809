//! Locates and reads a square matrix, with or without row and column labels.

use gamap_io::quote_text;
use gamap_model::{Result, bail};

use super::{
    labels::{CornerCell, MatrixOrder, create_shape_error, extract_labels, extract_numbered_labels},
    number_format::is_number,
    rows::{Row, Table},
    sample::{TableSample, is_blank},
};

/// The labels that spreadsheets give to a row of totals.
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "grand total", "sum", "all"];

/// Which cells of a matrix may be blank.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BlankCells {
    DiagonalOnly,
    /// Any cell, provided that delimiters and labels on both axes identify each cell's position.
    AnyIfLabeled,
}

/// The position of a square matrix within a table.
pub(super) struct SquareMatrix {
    pub size: usize,
    /// The byte offset of the first row of values.
    pub offset: usize,
    /// The first column of values.
    first_column: usize,
    has_row_labels: bool,
    column_labels: Option<Vec<String>>,
}

impl SquareMatrix {
    /// Distinguishes labels from values by comparing the row count with the column count.
    pub fn from_sample(table: Table, sample: &TableSample) -> Result<Self> {
        Self::infer_position(sample).map_err(|error| table.add_line_number(error, sample.data_rows[0].offset))
    }

    fn infer_position(sample: &TableSample) -> Result<Self> {
        let (row_count, column_count) = (sample.row_count, sample.columns.len());
        let (first_row, left_column) = (&sample.data_rows[0], sample.columns.start);
        let create_matrix = |first_value_row: &Row, has_row_labels: bool, column_labels| Self {
            size: column_count - usize::from(has_row_labels),
            offset: first_value_row.offset,
            first_column: left_column + usize::from(has_row_labels),
            has_row_labels,
            column_labels,
        };

        // Numeric column labels are indistinguishable from data in the sample, so they are its first row.
        if let Some(second_row) = sample.data_rows.get(1) {
            if row_count == column_count {
                let corner = first_row.get_cell(left_column);
                let is_diagonal_blank = is_blank(second_row.get_cell(left_column + 1));
                if let Some(labels) = extract_numbered_labels(first_row, column_count - 1, CornerCell::Allowed) {
                    if labels[0] == "1" && is_blank(corner) && is_diagonal_blank {
                        bail!(
                            Ambiguous,
                            "the row may hold column labels, or the values of a matrix with an empty diagonal; write 0 \
                             on the diagonal"
                        );
                    }
                    return Ok(create_matrix(second_row, true, Some(labels)));
                }
                if corner.is_empty() && !is_diagonal_blank {
                    bail!(
                        Ambiguous,
                        "the row starts with an empty cell, so it appears to hold column labels; expected consecutive \
                         labels from 0 or 1. Add the missing rows and columns, or delete the labels"
                    );
                }
            }
            if row_count == column_count + 1
                && let Some(labels) = extract_numbered_labels(first_row, column_count, CornerCell::Forbidden)
            {
                return Ok(create_matrix(second_row, false, Some(labels)));
            }
        }

        let extract_preceding_labels = |corner| extract_labels(sample.preceding_row.as_ref()?, row_count, corner);
        if row_count == column_count && !sample.has_text_labels() {
            return Ok(create_matrix(first_row, false, extract_preceding_labels(CornerCell::Forbidden)));
        }
        if row_count + 1 == column_count {
            return Ok(create_matrix(first_row, true, extract_preceding_labels(CornerCell::Allowed)));
        }
        let may_be_list = (2..=5).contains(&column_count);
        let hint = if may_be_list { " (a traffic list needs a header such as `sender,receiver,bytes`)" } else { "" };
        Err(create_shape_error(row_count, column_count - usize::from(sample.has_text_labels()), hint))
    }

    /// Calls `visit` with the row, the column and the text of each non-blank value, in the order of the table.
    ///
    /// Returns the indices that the labels assign to those rows and columns.
    pub fn visit_values(
        &self,
        table: Table,
        blank_cells: BlankCells,
        mut visit: impl FnMut(u32, u32, &str) -> Result<()>,
    ) -> Result<MatrixOrder> {
        let is_sparse = blank_cells == BlankCells::AnyIfLabeled
            && self.has_row_labels
            && self.column_labels.is_some()
            && !table.is_space_delimited();
        let column_labels = self.column_labels.as_deref().unwrap_or_default();
        let has_only_numeric_column_labels =
            !self.has_row_labels && self.column_labels.is_some() && column_labels.iter().all(|label| is_number(label));
        let (mut row_index, mut row_labels) = (0, Vec::new());
        table.visit_data_rows(self.offset, |row| {
            self.check_row_bounds(row, row_index)?;
            let row_label = self.get_row_label(row)?;
            row_labels.extend(row_label.map(str::to_owned));
            // Numbers on only one axis may instead be the values of a matrix that lacks a row or a column. They count
            // as labels only if the diagonal is then zero.
            let has_only_numeric_row_label = self.column_labels.is_none() && row_label.is_some_and(is_number);
            if (has_only_numeric_row_label || has_only_numeric_column_labels)
                && row.get_cell(self.first_column + row_index).contains(|digit| ('1'..='9').contains(&digit))
            {
                return Err(create_shape_error(
                    self.size + usize::from(has_only_numeric_column_labels),
                    self.size + usize::from(has_only_numeric_row_label),
                    " (if one axis has numeric labels, label the other too)",
                ));
            }
            // Stopping at the last non-empty cell keeps the time for a sparse table linear in the file size.
            let value_count = if is_sparse { row.column_count().saturating_sub(self.first_column) } else { self.size };
            for column_index in 0..value_count {
                let cell = row.get_cell(self.first_column + column_index);
                let column_number = self.first_column + column_index + 1;
                if !is_blank(cell) {
                    visit(row_index as u32, column_index as u32, cell)
                        .map_err(|error| error.with_context(format_args!("column {column_number}")))?;
                } else if !is_sparse && !self.is_diagonal(row_index, row_label, column_index) {
                    bail!(Syntax, "column {column_number} has no value; expected a number (write 0 explicitly)");
                }
            }
            row_index += 1;
            Ok(())
        })?;
        let order = if row_index == self.size {
            MatrixOrder::from_labels(self.size, &row_labels, column_labels)
        } else {
            Err(create_shape_error(row_index, self.size, ""))
        };
        order.map_err(|error| table.add_line_number(error, self.offset))
    }

    fn check_row_bounds(&self, row: &Row, row_index: usize) -> Result<()> {
        let size = self.size;
        if row_index == size {
            bail!(Syntax, "extra row; expected a {size} by {size} matrix");
        }
        let (start, end) = (self.first_column - usize::from(self.has_row_labels), self.first_column + size);
        let row_start = row.iter_cells().next().map_or(start, |(column, _)| column);
        if row_start < start || row.column_count() > end {
            bail!(
                Syntax,
                "the row occupies columns {} to {}; expected columns {} to {end} for a {size} by {size} matrix",
                row_start + 1,
                row.column_count(),
                start + 1
            );
        }
        Ok(())
    }

    /// Returns the label of `row`, if the matrix has row labels. Fails for a row of totals.
    fn get_row_label<'r>(&self, row: &'r Row) -> Result<Option<&'r str>> {
        if !self.has_row_labels {
            return Ok(None);
        }
        let label = row.get_cell(self.first_column - 1);
        if TOTAL_LABELS.iter().any(|total| total.eq_ignore_ascii_case(label)) {
            bail!(
                InvalidValue,
                "the row label is {}; expected a rank. Delete the row and the column of totals",
                quote_text(label)
            );
        }
        Ok(Some(label))
    }

    fn is_diagonal(&self, row_index: usize, row_label: Option<&str>, column_index: usize) -> bool {
        match (row_label, &self.column_labels) {
            (Some(label), Some(labels)) if labels.iter().any(|other| other == label) => labels[column_index] == label,
            _ => row_index == column_index,
        }
    }
}
