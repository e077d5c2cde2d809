//! Square distance matrices.

use std::{mem, path::Path};

use gamap_io::{files::parse_lossy_text_file, matrix_market::Reader, parse_real};
use gamap_model::{Result, bail};

use crate::{
    csv::{self, DecimalSeparator},
    limits::check_dense_row_count,
    traffic::format::TrafficFormat,
};

/// Reads a Matrix Market or CSV matrix. Returns its row count, and its distances in row-major order.
pub fn read_distances(file: &Path, decimal_separator: Option<DecimalSeparator>) -> Result<(usize, Vec<f64>)> {
    parse_lossy_text_file(file, |text| match TrafficFormat::from_extension(file) {
        Some(TrafficFormat::MatrixMarket) => parse_matrix_market_distances(text),
        _ => csv::parse_distances(text, decimal_separator),
    })
}

/// Parses a Matrix Market distance matrix. Omitted entries are 0.
pub fn parse_matrix_market_distances(text: &str) -> Result<(usize, Vec<f64>)> {
    let reader = Reader::new(text)?;
    let Reader { size, is_symmetric, .. } = reader;
    check_dense_row_count(size)?;
    // An edge list, or a single triangle, would put most pairs at distance 0. Counting the entries first also keeps a
    // short file from allocating gigabytes.
    let pair_count = size * (size - 1);
    let pairs_per_entry = if is_symmetric { 2 } else { 1 };
    let mut specified_count = 0;
    reader.clone().visit_entries(|row, column, _| {
        if row != column {
            specified_count += pairs_per_entry;
        }
        Ok(())
    })?;
    if size > 1 && 2 * specified_count <= pair_count {
        bail!(
            InvalidValue,
            "the matrix has only {specified_count} of the {pair_count} distances between {size} units, and omitted \
             distances are 0; expected all of them, or one triangle with the `symmetric` qualifier"
        );
    }
    let mut distances = vec![0.0; size * size];
    reader.visit_entries(|row, column, token| {
        let (row, column) = (row as usize, column as usize);
        let distance = parse_real(token, "the distance")?;
        let previous = mem::replace(&mut distances[row * size + column], distance);
        if previous != 0.0 && previous != distance {
            bail!(
                Inconsistent,
                "the distance from {} to {} is both {previous} and {distance}; expected one value",
                row + 1,
                column + 1
            );
        }
        if is_symmetric {
            distances[column * size + row] = distance;
        }
        Ok(())
    })?;
    Ok((size, distances))
}
