//! The section with the communication matrix as heatmaps, in rank order and in topology order.

use gamap_model::{RankId, Traffic, UnitId, traffic::FlowKind};
use maud::{Markup, html};

use super::{
    labels::{NodeLookup, get_group_noun},
    ordering::{find_box_boundaries, select_boxed_level, sort_ranks_by_topology},
    report::Report,
};
use crate::{
    chart::heatmap::{Heatmap, HeatmapGroup, Metric, encode_cells},
    page::render_section,
};

/// Smaller cells would be too small to hover over.
const MAX_CELLS_PER_SIDE: usize = 256;

/// The size limit for the encoded cells of all heatmaps of the section.
const MAX_ENCODED_BYTES: usize = 3_000_000;

const FLOW_KINDS: [FlowKind; 3] = [FlowKind::P2p, FlowKind::Collective, FlowKind::Rma];

/// The order of the ranks along the axes of one heatmap.
struct RankOrder<'a> {
    title: String,
    ranks: Vec<RankId>,
    /// The placement that determines the boxes and host names.
    units: Option<&'a [UnitId]>,
}

pub(super) fn render_traffic_section(report: &Report) -> Markup {
    let traffic = report.traffic;
    let mut kinds = FLOW_KINDS.to_vec();
    kinds.retain(|&kind| traffic.get_flows().iter().any(|flow| flow.kind == kind));
    let orders = list_rank_orders(report);
    let mut block_size = traffic.rank_count().div_ceil(MAX_CELLS_PER_SIDE).next_power_of_two();
    let heatmaps = loop {
        let heatmaps: Vec<_> = orders.iter().map(|order| build_heatmap(report, order, &kinds, block_size)).collect();
        let encoded_bytes: usize = heatmaps.iter().flat_map(|heatmap| &heatmap.layers).map(String::len).sum();
        if encoded_bytes <= MAX_ENCODED_BYTES {
            break heatmaps;
        }
        block_size *= 2;
    };
    let boxed_level = report.get_machine().and_then(|machine| Some(&machine.levels[select_boxed_level(machine)?]));
    let metrics = if traffic.has_message_counts() {
        vec![Metric { name: "bytes", unit: "B" }, Metric { name: "messages", unit: "" }]
    } else {
        vec![Metric { name: "weight", unit: "" }]
    };
    let body = html! {
        p.note {
            @if block_size > 1 {
                "Each cell is the sum over " (block_size) " senders and " (block_size) " receivers. "
            }
            @if let Some(level) = boxed_level {
                @let noun = get_group_noun(level.kind);
                "Each box is one " (noun) ": traffic inside a box does not leave that " (noun) ". "
            }
            "Hover over a cell for its values."
        }
        (HeatmapGroup { metrics, layer_names: kinds.into_iter().map(get_kind_label).collect(), heatmaps })
    };
    render_section("traffic", "Communication matrix", body)
}

fn get_kind_label(kind: FlowKind) -> &'static str {
    match kind {
        FlowKind::P2p => "point-to-point",
        FlowKind::Collective => "collective",
        FlowKind::Rma => "one-sided",
    }
}

/// Returns rank order, and the topology order of each placement. The default's is omitted if it equals rank order.
fn list_rank_orders<'a>(report: &Report<'a>) -> Vec<RankOrder<'a>> {
    let placements = report.list_placements();
    let mut orders = vec![RankOrder {
        title: "Rank order".to_owned(),
        ranks: RankId::iter_range(report.traffic.rank_count()).collect(),
        units: placements.first().map(|placement| placement.units),
    }];
    let Some(machine) = report.get_machine() else { return orders };
    for (index, placement) in placements.iter().enumerate() {
        let ranks = sort_ranks_by_topology(machine, placement.units);
        if index == 0 && ranks.is_sorted() {
            orders[0].title = format!("Rank order, which is {}", placement.description);
        } else {
            let title = format!("Topology order under {}", placement.description);
            orders.push(RankOrder { title, ranks, units: Some(placement.units) });
        }
    }
    orders
}

fn build_heatmap(report: &Report, order: &RankOrder, kinds: &[FlowKind], block_size: usize) -> Heatmap {
    let blocks = order.ranks.chunks(block_size);
    let mut block_labels: Vec<String> = blocks.clone().map(format_ranks_label).collect();
    let mut box_boundaries = Vec::new();
    if let Some((machine, units)) = report.get_machine().zip(order.units) {
        box_boundaries = find_box_boundaries(machine, order.ranks.iter().map(|&rank| units[rank]));
        if let Some(nodes) = NodeLookup::new(machine) {
            for (label, ranks) in block_labels.iter_mut().zip(blocks) {
                label.push_str(&nodes.format_location(ranks.iter().map(|&rank| units[rank])));
            }
        }
    }
    let axis_noun = if order.ranks.is_sorted() { "rank" } else { "position in the machine" };
    Heatmap {
        title: order.title.clone(),
        x_label: format!("Receiver's {axis_noun}"),
        y_label: format!("Sender's {axis_noun}"),
        item_count: order.ranks.len(),
        block_size,
        block_labels,
        box_boundaries,
        layers: encode_layers(report.traffic, &order.ranks, kinds, block_size),
    }
}

/// Sums the flows over blocks of `block_size` consecutive entries of `ranks`, and encodes one layer per kind.
fn encode_layers(traffic: &Traffic, ranks: &[RankId], kinds: &[FlowKind], block_size: usize) -> Vec<String> {
    let block_count = ranks.len().div_ceil(block_size);
    // `u16` keeps this randomly accessed table in the cache.
    let mut block_of_rank = vec![0; ranks.len()];
    for (position, rank) in ranks.iter().enumerate() {
        block_of_rank[rank.to_usize()] = (position / block_size) as u16;
    }
    let mut cells_by_kind = FLOW_KINDS.map(|_| vec![[0.0; 2]; block_count * block_count]);
    let weight_scale = traffic.get_weight_scale();
    for flow in traffic.get_flows() {
        let [row, column] = [flow.sender, flow.receiver].map(|rank| usize::from(block_of_rank[rank.to_usize()]));
        let [bytes, messages] = &mut cells_by_kind[flow.kind as usize][row * block_count + column];
        *bytes += flow.bytes as f64 * weight_scale;
        *messages += flow.messages as f64;
    }
    let metric_count = if traffic.has_message_counts() { 2 } else { 1 };
    let encode_layer = |&kind| encode_cells(cells_by_kind[kind as usize].iter().map(|cell| &cell[..metric_count]));
    kinds.iter().map(encode_layer).collect()
}

/// Labels a nonempty block of ranks.
fn format_ranks_label(ranks: &[RankId]) -> String {
    let is_consecutive = ranks.array_windows().all(|[rank, next]| rank.to_usize() + 1 == next.to_usize());
    match ranks {
        [rank] => format!("rank {rank}"),
        [first, .., last] if is_consecutive => format!("ranks {first} to {last}"),
        [first, second] => format!("ranks {first} and {second}"),
        _ => format!("rank {} and {} more", ranks[0], ranks.len() - 1),
    }
}
