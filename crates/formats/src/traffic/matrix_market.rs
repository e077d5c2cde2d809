//! Traffic in Matrix Market files.

use gamap_io::{Decimal, matrix_market::Reader};
use gamap_model::{RankId, Result, Traffic};

use crate::flow_list::FlowList;

/// Parses a matrix whose rows are senders and whose columns are receivers.
pub fn parse_traffic(text: &str) -> Result<Traffic> {
    let reader = Reader::new(text)?;
    let Reader { size, is_symmetric, .. } = reader;
    // An array lists its zeros too, so its entry count does not predict the flow count.
    let declared_count = if reader.is_array { 0 } else { reader.entry_count << usize::from(is_symmetric) };
    let mut flows = FlowList::with_bounded_capacity(declared_count, text.len());
    reader.visit_entries(|row, column, token| {
        let (sender, receiver) = (RankId::new(row), RankId::new(column));
        let weight = Decimal::parse(token, "the value")?;
        if is_symmetric && sender != receiver {
            flows.add_weight(receiver, sender, weight)?;
        }
        flows.add_weight(sender, receiver, weight)
    })?;
    flows.into_traffic(size)
}
