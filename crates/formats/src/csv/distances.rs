//! Parses a CSV distance matrix.

use gamap_io::parse_real;
use gamap_model::Result;

use super::{
    matrix::{BlankCells, SquareMatrix},
    number_format::NumberFormat,
    options::DecimalSeparator,
    rows::Table,
    sample::{TableSample, read_leading_rows},
};
use crate::limits::check_dense_row_count;

/// Parses a square distance matrix. Returns its row count, and its distances in row-major order.
pub fn parse_distances(text: &str, decimal_separator: Option<DecimalSeparator>) -> Result<(usize, Vec<f64>)> {
    let table = Table::new(text);
    let matrix = SquareMatrix::from_sample(table, &TableSample::new(table, read_leading_rows(table)?)?)?;
    let size = check_dense_row_count(matrix.size)?;
    let number_format = NumberFormat::new(table, matrix.offset, decimal_separator);
    // The values are in the order of the table. The vector grows with the input, and blank cells become 0.
    let mut values = Vec::new();
    let order = matrix.visit_values(table, BlankCells::DiagonalOnly, |row, column, cell| {
        values.resize(row as usize * size + column as usize, 0.0);
        values.push(parse_real(&number_format.normalize_number(cell, "the distance")?, "the distance")?);
        Ok(())
    })?;
    values.resize(size * size, 0.0);
    if order.rows.is_sorted() && order.columns.is_sorted() {
        return Ok((size, values));
    }
    let mut distances = vec![0.0; size * size];
    for (&row, row_values) in order.rows.iter().zip(values.chunks(size)) {
        for (&column, &value) in order.columns.iter().zip(row_values) {
            distances[row as usize * size + column as usize] = value;
        }
    }
    Ok((size, distances))
}
