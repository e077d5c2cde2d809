//! Accumulates the flows of a file, and converts their weights to a common fixed-point scale.

use gamap_io::{Decimal, check_entry_count};
use gamap_model::{
    RankId, Result, Traffic,
    traffic::{Flow, MAX_DECIMALS},
};

/// Flows whose weights may differ in their number of decimal places.
#[derive(Default)]
pub(crate) struct FlowList {
    pub flows: Vec<Flow>,
    /// The decimal places of each flow's `bytes`, without trailing zero entries: empty for an all-integer file.
    decimals: Vec<u16>,
}

impl FlowList {
    /// Reserves memory for the `declared_count` flows of a header, but no more than `text_length` bytes can encode.
    pub fn with_bounded_capacity(declared_count: usize, text_length: usize) -> Self {
        Self { flows: Vec::with_capacity(declared_count.min(text_length / 2)), decimals: Vec::new() }
    }

    /// Adds a point-to-point flow without a message count.
    #[inline]
    pub fn add_weight(&mut self, sender: RankId, receiver: RankId, weight: Decimal) -> Result<()> {
        self.add_flow(Flow::from_weight(sender, receiver, weight.digits), weight.decimals)
    }

    /// Adds a flow whose `bytes` has `decimals` decimal places. Empty flows are skipped.
    #[inline]
    pub fn add_flow(&mut self, flow: Flow, decimals: u32) -> Result<()> {
        if flow.bytes == 0 && flow.messages == 0 {
            return Ok(());
        }
        if decimals > 0 {
            self.decimals.resize(self.flows.len(), 0);
            self.decimals.push(decimals as u16);
        }
        self.flows.push(flow);
        check_entry_count(self.flows.len() as u64)?;
        Ok(())
    }

    /// Builds the traffic. Fractional weights keep as many decimal places as leave their total below 2^63.
    pub fn into_traffic(self, rank_count: usize) -> Result<Traffic> {
        let Self { mut flows, mut decimals } = self;
        let Some(&max_decimals) = decimals.iter().max() else {
            return Traffic::new(rank_count, flows);
        };
        decimals.resize(flows.len(), 0);
        let scales: Vec<f64> = (0..=max_decimals).map(|exponent| 0.1f64.powi(exponent.into())).collect();
        let get_weight = |(flow, &decimals): (&Flow, &u16)| flow.bytes as f64 * scales[usize::from(decimals)];
        let total_weight: f64 = flows.iter().zip(&decimals).map(get_weight).sum();
        let available_decimals = (2f64.powi(63) / total_weight).log10() as u32;
        let common_decimals = available_decimals.min(max_decimals.into()).min(MAX_DECIMALS);
        for (flow, flow_decimals) in flows.iter_mut().zip(decimals) {
            flow.bytes = rescale_fixed_point(flow.bytes, flow_decimals.into(), common_decimals);
        }
        Ok(Traffic::new(rank_count, flows)?.with_decimals(common_decimals))
    }
}

/// Converts `digits` from `old_decimals` to `new_decimals` decimal places, rounding half up.
pub(crate) fn rescale_fixed_point(digits: u64, old_decimals: u32, new_decimals: u32) -> u64 {
    match 10u64.checked_pow(old_decimals.abs_diff(new_decimals)) {
        Some(scale) if new_decimals >= old_decimals => digits.saturating_mul(scale),
        Some(scale) => digits / scale + u64::from(digits % scale >= scale / 2),
        None => 0,
    }
}
