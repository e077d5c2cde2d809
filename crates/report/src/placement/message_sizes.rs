//! The section with the histogram of message sizes. Bin k counts the messages whose size has bit width k.

use gamap_io::quantity::format_count;
use gamap_model::Traffic;
use maud::{Markup, html};

use super::report::Report;
use crate::{
    chart::{Axis, Histogram},
    page::render_section,
};

const BINARY_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// Returns `None` if there are no message counts.
pub(super) fn render_message_sizes_section(report: &Report) -> Option<Markup> {
    let (counts, note) = match report.trace {
        Some(trace) if trace.message_sizes.iter().any(|&count| count > 0) => {
            (trace.message_sizes.iter().map(|&count| count as f64).collect(), "Point-to-point messages, as traced.")
        }
        _ => (
            count_messages_by_mean_size(report.traffic),
            "Individual sizes were not recorded, so each message is counted at the mean size for its pair of ranks.",
        ),
    };
    let first_bin = counts.iter().position(|&count| count > 0.0)?;
    let last_bin = counts.iter().rposition(|&count| count > 0.0)?;
    let histogram = Histogram {
        x_label: "Message size (log scale)",
        y_axis: Axis { label: "Messages", format_value: format_count },
        edge_labels: (first_bin..=last_bin + 1).map(format_lower_edge).collect(),
        counts: counts[first_bin..=last_bin].to_vec(),
    };
    Some(render_section("sizes", "Message sizes", html! { p.note { (note) } (histogram) }))
}

/// Returns the bins, with all messages of a flow counted at the flow's mean message size.
fn count_messages_by_mean_size(traffic: &Traffic) -> Vec<f64> {
    let mut counts = vec![0.0; u64::BITS as usize + 1];
    let weight_scale = traffic.get_weight_scale();
    for flow in traffic.get_flows().iter().filter(|flow| flow.messages > 0) {
        let mean_size = (flow.bytes as f64 * weight_scale / flow.messages as f64) as u64;
        counts[mean_size.bit_width() as usize] += flow.messages as f64;
    }
    counts
}

/// Formats the smallest size in `bin`.
fn format_lower_edge(bin: usize) -> String {
    let Some(exponent) = bin.checked_sub(1) else { return "0 B".to_owned() };
    format!("{} {}", 1 << (exponent % 10), BINARY_UNITS[(exponent / 10).min(BINARY_UNITS.len() - 1)])
}
