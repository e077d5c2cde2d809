//! Reads and writes traffic lists: tables with one row for each flow.

use std::io::{self, Write};

use gamap_io::{Decimal, find_closest_match, quote_text, to_zero_based_index};
use gamap_model::{
    RankId, Result, Traffic, bail,
    traffic::{Flow, FlowKind, MAX_RANKS},
};

use super::{
    header::{ColumnMap, Field},
    number_format::NumberFormat,
    options::TableOptions,
    rows::Table,
};
use crate::flow_list::FlowList;

/// Indexed by [`FlowKind`].
const KIND_NAMES: [(&str, FlowKind); 3] =
    [("p2p", FlowKind::P2p), ("collective", FlowKind::Collective), ("rma", FlowKind::Rma)];

/// Parses the rows from `offset` on. The highest rank in them determines the rank count.
pub(super) fn parse_list(table: Table, offset: usize, columns: &ColumnMap, options: &TableOptions) -> Result<Traffic> {
    let number_format = NumberFormat::new(table, offset, options.decimal_separator);
    let first_rank = u64::from(options.first_rank.unwrap_or(0));
    let mut flows = FlowList::default();
    let mut rank_count = 0;
    table.visit_data_rows(offset, |row| {
        let get_cell = |field| columns.get_cell(row, field);
        let is_repeated_header = get_cell(Field::Sender) == columns.sender_name.as_deref();
        if is_repeated_header {
            return Ok(());
        }
        if row.column_count() > columns.column_count {
            bail!(Syntax, "the row has {} cells; expected at most {}", row.column_count(), columns.column_count);
        }
        let parse_rank = |field, name| {
            let number = number_format.parse_integer(get_cell(field).unwrap_or(""), name)?;
            to_zero_based_index(first_rank, MAX_RANKS, number, name).map(RankId::new)
        };
        let sender = parse_rank(Field::Sender, "the sender")?;
        let receiver = parse_rank(Field::Receiver, "the receiver")?;
        let weight = match get_cell(Field::Bytes) {
            Some(cell) => number_format.parse_decimal(cell, "the byte count")?,
            None => Decimal::from_integer(0),
        };
        let messages = match get_cell(Field::Messages) {
            Some(cell) => number_format.parse_integer(cell, "the message count")?,
            None => 0,
        };
        let kind = get_cell(Field::Kind).map_or(Ok(FlowKind::P2p), parse_kind)?;
        rank_count = rank_count.max(sender.max(receiver).to_usize() + 1);
        flows.add_flow(Flow { sender, receiver, kind, bytes: weight.digits, messages }, weight.decimals)
    })?;
    if rank_count == 0 {
        bail!(Syntax, "the table has a header but no rows; expected at least one row of traffic");
    }
    flows.into_traffic(rank_count)
}

fn parse_kind(cell: &str) -> Result<FlowKind> {
    if let Some(&(_, kind)) = KIND_NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(cell)) {
        return Ok(kind);
    }
    match find_closest_match(cell, KIND_NAMES.map(|(name, _)| name)) {
        Some(suggestion) => bail!(InvalidValue, "unknown kind {}: did you mean `{suggestion}`?", quote_text(cell)),
        None => bail!(InvalidValue, "unknown kind {}; expected p2p, collective or rma", quote_text(cell)),
    }
}

/// Writes one row for each pair and flow kind. No cell contains user-supplied text, so none needs quoting.
pub fn write_traffic(writer: &mut dyn Write, traffic: &Traffic) -> io::Result<()> {
    writeln!(writer, "sender,receiver,kind,bytes,messages")?;
    for &Flow { sender, receiver, kind, bytes, messages } in traffic.get_flows() {
        let (kind_name, _) = KIND_NAMES[kind as usize];
        let bytes = Decimal { digits: bytes, decimals: traffic.get_decimals() };
        writeln!(writer, "{sender},{receiver},{kind_name},{bytes},{messages}")?;
    }
    Ok(())
}
