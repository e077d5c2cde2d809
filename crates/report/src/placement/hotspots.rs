//! The section on the most heavily loaded nodes, links and ranks.

use gamap_io::quantity::format_seconds;
use gamap_model::{NodeId, RankId, Traffic, UnitId};
use gamap_predict::{Loads, Routes};
use maud::{Markup, html};

use super::{labels::NodeLookup, report::Report};
use crate::{
    chart::{BarRow, BarTable, LegendEntry, PALETTE},
    page::{render_section, truncate_text},
};

/// The number of table rows that each placement contributes.
const TOP_ROW_COUNT: usize = 5;

pub(super) fn render_hotspots_section(report: &Report) -> Markup {
    let mut tables = Vec::new();
    if let Some(nodes) = report.get_machine().and_then(NodeLookup::new) {
        tables.extend(render_node_table(report, &nodes));
    }
    if let Some(routes) = report.get_machine().and_then(Routes::new) {
        tables.extend(render_time_tables(report, &routes));
    }
    if tables.is_empty() {
        return render_section("hotspots", "Busiest ranks", render_rank_table(report));
    }
    render_section("hotspots", "Busiest nodes and links", html! { div.columns { @for table in tables { (table) } } })
}

fn render_node_table(report: &Report, nodes: &NodeLookup) -> Option<Markup> {
    let compute_node_loads = |units: &[UnitId]| {
        compute_external_volumes(report.traffic, nodes.node_count(), |rank| nodes.get_node(units[rank]).to_usize())
    };
    let loads: Vec<_> = report.list_placements().iter().map(|placement| compute_node_loads(placement.units)).collect();
    let rows = select_top_rows(&loads, |node| nodes.format_node_name(NodeId::from_usize(node)));
    let axis = report.get_volume_axis();
    let table =
        BarTable { heading: "Node", series: report.list_legend_entries(), rows, format_value: axis.format_value };
    render_table_figure(&format!("{} into and out of each node", axis.label), table)
}

/// Renders the two terms of the predicted time: link transfer time, and each rank's latency and copy time.
fn render_time_tables(report: &Report, routes: &Routes) -> Vec<Markup> {
    let (mut link_seconds, mut rank_seconds) = (Vec::new(), Vec::new());
    for placement in report.list_placements() {
        let loads = Loads::new(report.traffic, routes, placement.units);
        link_seconds.push(loads.link_seconds);
        rank_seconds.push(loads.rank_seconds);
    }
    let format_link_label = |link| truncate_text(routes.format_link_name(link).trim_start_matches("the link "), 120);
    let tables = [
        ("Predicted transfer time per link", "Link", select_top_rows(&link_seconds, format_link_label)),
        ("Predicted latency and copy time per rank", "Rank", select_top_rows(&rank_seconds, format_rank_label)),
    ];
    let render_table = |(caption, heading, rows)| {
        let series = report.list_legend_entries();
        render_table_figure(caption, BarTable { heading, series, rows, format_value: format_seconds })
    };
    tables.into_iter().filter_map(render_table).collect()
}

fn render_rank_table(report: &Report) -> Markup {
    let loads = compute_external_volumes(report.traffic, report.traffic.rank_count(), RankId::to_usize);
    let axis = report.get_volume_axis();
    let table = BarTable {
        heading: "Rank",
        series: vec![LegendEntry { name: axis.label, color: PALETTE[0] }],
        rows: select_top_rows(&[loads], format_rank_label),
        format_value: axis.format_value,
    };
    render_table_figure("Sent and received", table)
        .unwrap_or_else(|| html! { p { "No rank sends any bytes to another rank." } })
}

/// Returns `None` if `table` has no rows.
fn render_table_figure(caption: &str, table: BarTable) -> Option<Markup> {
    (!table.rows.is_empty()).then(|| html! { figure { figcaption { (caption) } (table) } })
}

fn format_rank_label(rank: usize) -> String {
    format!("rank {rank}")
}

/// Returns the bytes that each group of ranks sends to and receives from other groups.
fn compute_external_volumes(traffic: &Traffic, group_count: usize, get_group: impl Fn(RankId) -> usize) -> Vec<f64> {
    let mut volumes = vec![0.0; group_count];
    let weight_scale = traffic.get_weight_scale();
    for flow in traffic.get_flows() {
        let (source, destination) = (get_group(flow.sender), get_group(flow.receiver));
        if source != destination {
            let bytes = flow.bytes as f64 * weight_scale;
            volumes[source] += bytes;
            volumes[destination] += bytes;
        }
    }
    volumes
}

/// Selects the most loaded resources of each placement. Each row has the load under every placement, so that
/// congestion which merely moves to another resource stays visible.
fn select_top_rows(loads_by_placement: &[Vec<f64>], format_label: impl Fn(usize) -> String) -> Vec<BarRow> {
    let mut selected = Vec::new();
    for loads in loads_by_placement {
        let mut indices: Vec<usize> = (0..loads.len()).filter(|&index| loads[index] > 0.0).collect();
        indices.sort_by(|&a, &b| loads[b].total_cmp(&loads[a]));
        indices.truncate(TOP_ROW_COUNT);
        indices.retain(|index| !selected.contains(index));
        selected.extend(indices);
    }
    selected.sort_by(|&a, &b| loads_by_placement[0][b].total_cmp(&loads_by_placement[0][a]));
    let create_row = |index: usize| BarRow {
        label: format_label(index),
        values: loads_by_placement.iter().map(|loads| loads[index]).collect(),
    };
    selected.into_iter().map(create_row).collect()
}
