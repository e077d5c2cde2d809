//! The task graph of a sparse triangular solve (forward substitution).
//!
//! Each entry (i, j) below the diagonal makes row i depend on row j. The work of a row is 1 plus its count of those.

use gamap_io::{matrix_market::Reader, parse_real};

use crate::{
    Result, bail,
    taskgraph::{
        adjacency::Edge,
        graph::{TaskGraph, check_edge_count, check_task_count},
    },
};

pub fn parse_graph(text: &str) -> Result<TaskGraph> {
    let reader = Reader::new(text)?;
    let Reader { size: row_count, is_symmetric, is_array, .. } = reader;
    check_task_count(row_count)?;
    let mut dependencies = Vec::new();
    let mut has_upper_entry = false;
    reader.visit_entries(|row, column, value| {
        let magnitude = parse_real(value.strip_prefix('-').unwrap_or(value), "the value")?;
        // An array stores the zeros that a coordinate file omits.
        if is_array && magnitude == 0.0 {
            return Ok(());
        }
        if row > column || (is_symmetric && row < column) {
            check_edge_count(dependencies.len() + 1)?;
            dependencies.push((row.min(column), row.max(column)));
        }
        has_upper_entry |= row < column;
        Ok(())
    })?;
    if dependencies.is_empty() && has_upper_entry {
        bail!(
            InvalidValue,
            "the matrix is upper triangular; expected entries below the diagonal: transpose the matrix"
        );
    }
    dependencies.sort_unstable();
    dependencies.dedup();
    let mut work = vec![1.0; row_count];
    for &(_, row) in &dependencies {
        work[row as usize] += 1.0;
    }
    let edges: Vec<Edge> = dependencies.into_iter().map(|(from, to)| Edge { from, to, volume: 1.0 }).collect();
    TaskGraph::new((1..=row_count).map(|row| row.to_string()).collect(), work, &edges)
}
