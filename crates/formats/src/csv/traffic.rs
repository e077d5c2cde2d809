//! Infers whether a table of traffic is a list or a matrix, and parses it.

use gamap_io::parse_real;
use gamap_model::{RankId, Result, Traffic, bail};

use super::{
    header::{ColumnMap, Field, find_header, identify_field, remove_stop_words},
    labels::{CornerCell, extract_numbered_labels},
    list::parse_list,
    matrix::{BlankCells, SquareMatrix},
    number_format::NumberFormat,
    options::{TableLayout, TableOptions},
    rows::{Row, Table},
    sample::{TableSample, read_leading_rows},
};
use crate::flow_list::FlowList;

/// Parses traffic. Also returns the layout of the table.
pub fn parse_traffic(text: &str, options: &TableOptions) -> Result<(Traffic, TableLayout)> {
    let table = Table::new(text);
    let mut rows = read_leading_rows(table)?;
    for row in &mut rows {
        remove_stop_words(table, row);
    }
    if options.layout != Some(TableLayout::Matrix)
        && let Some(index) = find_header(table, &rows)
    {
        let data_offset = rows.get(index + 1).map_or(text.len(), |row| row.offset);
        let columns = parse_header(table, &rows[index])?;
        return Ok((parse_list(table, data_offset, &columns, options)?, TableLayout::List));
    }

    let sample = TableSample::new(table, rows)?;
    let data_offset = sample.data_rows[0].offset;
    let partial_header = PartialHeader::from_sample(table, &sample);
    let layout = match options.layout {
        Some(layout) => layout,
        None if partial_header.as_ref().is_some_and(PartialHeader::implies_list) => TableLayout::List,
        None => infer_layout(&sample).map_err(|error| table.add_line_number(error, data_offset))?,
    };
    if layout == TableLayout::Matrix {
        return Ok((parse_matrix(table, &sample, options)?, layout));
    }
    let columns = match partial_header {
        // The default order would contradict the recognized names, so the header must be valid on its own.
        Some(header) if !header.matches_default_order() => parse_header(table, header.row)?,
        _ => assign_default_columns(&sample).map_err(|error| table.add_line_number(error, data_offset))?,
    };
    Ok((parse_list(table, data_offset, &columns, options)?, layout))
}

fn parse_header(table: Table, header: &Row) -> Result<ColumnMap> {
    ColumnMap::from_header(header).map_err(|error| table.add_line_number(error, header.offset))
}

fn assign_default_columns(sample: &TableSample) -> Result<ColumnMap> {
    let column_count = sample.columns.len();
    if !(3..=4).contains(&column_count) {
        bail!(
            Syntax,
            "the list has {column_count} columns; expected 3 or 4, or a header that names sender, receiver and bytes"
        );
    }
    Ok(ColumnMap::from_default_order(sample.columns.clone()))
}

/// The row before the data, if it names at least one field of a list.
struct PartialHeader<'a> {
    row: &'a Row,
    column_count: usize,
    /// The recognized fields, with their columns relative to the table's first column. Negative to the left of it.
    fields: Vec<(isize, Field)>,
}

impl<'a> PartialHeader<'a> {
    fn from_sample(table: Table, sample: &'a TableSample) -> Option<Self> {
        let row = sample.preceding_row.as_ref()?;
        if table.is_space_delimited() || row.column_count() != sample.columns.end || row.iter_cells().count() < 3 {
            return None;
        }
        let fields: Vec<_> = row
            .iter_cells()
            .filter_map(|(column, cell)| Some((column as isize - sample.columns.start as isize, identify_field(cell)?)))
            .collect();
        (!fields.is_empty()).then_some(Self { row, column_count: sample.columns.len(), fields })
    }

    /// A field name in the first column is not sufficient, since it may be the corner cell of a matrix.
    fn implies_list(&self) -> bool {
        self.fields.iter().any(|&(column, _)| column > 0)
    }

    fn matches_default_order(&self) -> bool {
        self.column_count == 3 && self.fields.iter().all(|&(column, field)| column == field as isize)
    }
}

/// Infers the layout of a table without a header. Only a table of three columns can be a list.
fn infer_layout(sample: &TableSample) -> Result<TableLayout> {
    if sample.columns.len() != 3 {
        return Ok(TableLayout::Matrix);
    }
    let start = sample.columns.start;
    let may_be_matrix = match sample.row_count {
        // A 2 by 2 matrix with row labels.
        2 => {
            let has_two_labels = |row: &Row| row.get_cell(start).is_empty() && row.column_count() == start + 3;
            sample.preceding_row.as_ref().is_some_and(has_two_labels) || sample.has_text_labels()
        }
        3 => true,
        // A 3 by 3 matrix with numeric column labels.
        4 => extract_numbered_labels(&sample.data_rows[0], 3, CornerCell::Forbidden).is_some(),
        _ => false,
    };
    if !may_be_matrix {
        return Ok(TableLayout::List);
    }
    let is_integer = |cell: &str| parse_real(cell, "").is_ok_and(|number| number.fract() == 0.0);
    let starts_with_ranks = |row: &Row| is_integer(row.get_cell(start)) && is_integer(row.get_cell(start + 1));
    if sample.row_count > 2 && sample.data_rows.iter().all(starts_with_ranks) {
        bail!(
            Ambiguous,
            "the three columns may be a 3 by 3 matrix, or a list of sender, receiver and bytes; pass --layout matrix \
             or --layout list"
        );
    }
    Ok(TableLayout::Matrix)
}

fn parse_matrix(table: Table, sample: &TableSample, options: &TableOptions) -> Result<Traffic> {
    let matrix = SquareMatrix::from_sample(table, sample)?;
    let number_format = NumberFormat::new(table, matrix.offset, options.decimal_separator);
    let mut flows = FlowList::default();
    let order = matrix.visit_values(table, BlankCells::AnyIfLabeled, |row, column, cell| {
        flows.add_weight(RankId::new(row), RankId::new(column), number_format.parse_decimal(cell, "the value")?)
    })?;
    // The row labels are known only after the last row, so the flows have table positions until here.
    for flow in &mut flows.flows {
        flow.sender = RankId::new(order.rows[flow.sender.to_usize()]);
        flow.receiver = RankId::new(order.columns[flow.receiver.to_usize()]);
    }
    flows.into_traffic(matrix.size)
}
