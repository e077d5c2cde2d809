//! Writes traffic files for other tools.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use gamap_io::{Decimal, files::write_atomically, matrix_market::write_matrix};
use gamap_model::{Error, ErrorKind, Machine, RankId, Result, Traffic, UnitId, traffic::Flow};

use super::{metis, scotch, undirected::UndirectedGraph};
use crate::{csv, limits::check_dense_row_count};

/// The field of a flow that a matrix holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowMetric {
    /// Bytes, or a graph's edge weights.
    Bytes,
    /// Message counts.
    Messages,
}

/// Iterates over `(sender, receiver, total)` for each pair whose sum of `get_value` over all flow kinds is not 0.
///
/// Fails, before anything is written to `file`, if a total is too large for the readers.
fn sum_by_pair(
    traffic: &Traffic,
    get_value: impl Fn(&Flow) -> u128 + Clone,
    file: &Path,
) -> Result<impl Iterator<Item = (RankId, RankId, u64)> + Clone> {
    let totals = traffic
        .get_flows()
        .chunk_by(|a, b| (a.sender, a.receiver) == (b.sender, b.receiver))
        .map(move |flows| (flows[0].sender, flows[0].receiver, flows.iter().map(&get_value).sum::<u128>()))
        .filter(|&(_, _, total)| total > 0);
    if let Some((sender, receiver, total)) = totals.clone().find(|&(_, _, total)| total > u64::MAX.into()) {
        let message =
            format_args!("the traffic from rank {sender} to rank {receiver} is {total}; expected less than 2^64");
        return Err(Error::new(ErrorKind::LimitExceeded, message).in_file(file));
    }
    Ok(totals.map(|(sender, receiver, total)| (sender, receiver, total as u64)))
}

/// Writes a CSV list, which preserves flow kinds, bytes and message counts.
pub fn write_csv(file: &Path, traffic: &Traffic) -> Result<()> {
    write_atomically(file, |writer| csv::write_traffic(writer, traffic))
}

/// Writes `metric`, summed over the flow kinds, as a Matrix Market matrix.
pub fn write_matrix_market(file: &Path, traffic: &Traffic, metric: FlowMetric) -> Result<()> {
    let (metric_name, decimals, get_value): (_, _, fn(&Flow) -> u128) = match metric {
        FlowMetric::Bytes => ("Bytes", traffic.get_decimals(), |flow| flow.bytes.into()),
        FlowMetric::Messages => ("Messages", 0, |flow| flow.messages.into()),
    };
    let entries = sum_by_pair(traffic, get_value, file)?
        .map(|(sender, receiver, digits)| (sender.to_u32(), receiver.to_u32(), Decimal { digits, decimals }));
    let field = if decimals == 0 { "integer" } else { "real" };
    let comment = format!("{metric_name} from row to column. Row 1 is rank 0.");
    write_atomically(file, |writer| write_matrix(writer, field, &comment, traffic.rank_count(), entries))
}

/// Writes a METIS graph.
pub fn write_metis(file: &Path, graph: &UndirectedGraph) -> Result<()> {
    if graph.edge_count() == 0 {
        let message = "the graph has 0 edges, because no rank sends to another; METIS requires at least 1";
        return Err(Error::new(ErrorKind::InvalidValue, message).in_file(file));
    }
    write_atomically(file, |writer| metis::write_graph(writer, graph))
}

/// Writes a Scotch source graph.
pub fn write_scotch(file: &Path, graph: &UndirectedGraph) -> Result<()> {
    write_atomically(file, |writer| scotch::write_graph(writer, graph))
}

/// Writes a QAPLIB instance in which every placement has the same cost Z as in gamap.
///
/// Each message adds `message_bytes` to the flow matrix G. G must have the size of the distance matrix H, so it is
/// padded with ranks that have no traffic.
pub fn write_qaplib(file: &Path, traffic: &Traffic, machine: &Machine, message_bytes: u64) -> Result<()> {
    let size = check_dense_row_count(machine.unit_count).map_err(|error| error.in_file(file))?;
    let rank_count = traffic.rank_count();
    if size < rank_count {
        let message = format_args!("the machine has {size} units; expected at least {rank_count}, one for each rank");
        return Err(Error::new(ErrorKind::Inconsistent, message).in_file(file));
    }
    let decimals = traffic.get_decimals();
    let message_weight = u128::from(message_bytes).saturating_mul(10u128.saturating_pow(decimals));
    let get_weight =
        |flow: &Flow| u128::from(flow.bytes) + message_weight.saturating_mul(flow.messages.into()).min(1 << 64);
    let mut totals = sum_by_pair(traffic, get_weight, file)?.peekable();
    write_atomically(file, |writer| {
        writeln!(writer, "{size}")?;
        write_dense_matrix(writer, size, |row, column| {
            match totals.next_if(|&(sender, receiver, _)| (sender.to_u32(), receiver.to_u32()) == (row, column)) {
                Some((_, _, digits)) => Decimal { digits, decimals },
                None => Decimal::from_integer(0),
            }
        })?;
        write_dense_matrix(writer, size, |row, column| machine.get_distance(UnitId::new(row), UnitId::new(column)))
    })
}

/// Writes an empty line and a square matrix. `get_entry` is called in row-major order.
fn write_dense_matrix<V: Display>(
    writer: &mut dyn Write,
    size: usize,
    mut get_entry: impl FnMut(u32, u32) -> V,
) -> io::Result<()> {
    writeln!(writer)?;
    for row in 0..size as u32 {
        for column in 0..size as u32 {
            let terminator = if column as usize + 1 == size { '\n' } else { ' ' };
            write!(writer, "{}{terminator}", get_entry(row, column))?;
        }
    }
    Ok(())
}
