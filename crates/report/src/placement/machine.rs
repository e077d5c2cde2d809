//! The section on the machine: its topology, its distance matrix, and the probe's measurements.

use gamap_io::quantity::format_seconds;
use gamap_model::{
    Machine, UnitId,
    machine::{Connection, format_bandwidth},
};
use maud::{Markup, html};

use super::{
    labels::{NodeLookup, format_level_labels},
    ordering::{find_box_boundaries, sort_units_by_topology},
};
use crate::{
    chart::{
        Axis, PALETTE, ScatterChart, ScatterPoint, ScatterSeries,
        heatmap::{Heatmap, HeatmapGroup, Metric, encode_cells},
    },
    page::{render_section, truncate_text},
};

const MAX_CELLS_PER_SIDE: usize = 128;
const MAX_PLOTTED_PAIRS: usize = 1024;

pub(super) fn render_machine_section(machine: &Machine) -> Markup {
    let nodes = NodeLookup::new(machine);
    let body = html! {
        @if machine.measurements.is_empty() {
            p.note { "This machine has no probe measurements. Its distances were given, or are its shape's defaults." }
        }
        pre { (truncate_text(&machine.format_summary(), 20_000)) }
        div.columns {
            @if machine.unit_count > 1 { (build_distance_heatmap(machine, nodes.as_ref())) }
            @if !machine.measurements.is_empty() {
                figure {
                    figcaption { "Measured pairs, by lowest common level" }
                    (build_measurement_chart(machine, nodes.as_ref()))
                }
            }
        }
    };
    render_section("machine", "Machine", body)
}

/// Labels a nonempty block of units: `unit 8 and 3 more on n1`.
fn format_units_label(units: &[UnitId], nodes: Option<&NodeLookup>) -> String {
    let location = nodes.map(|nodes| nodes.format_location(units.iter().copied())).unwrap_or_default();
    match units {
        [unit] => format!("unit {unit}{location}"),
        _ => format!("unit {} and {} more{location}", units[0], units.len() - 1),
    }
}

fn build_distance_heatmap(machine: &Machine, nodes: Option<&NodeLookup>) -> HeatmapGroup {
    let units = sort_units_by_topology(machine);
    let block_size = units.len().div_ceil(MAX_CELLS_PER_SIDE).next_power_of_two();
    let mut distances = Vec::new();
    for source_block in units.chunks(block_size) {
        for target_block in units.chunks(block_size) {
            // Sampling the first and last unit puts the extent of a block on the diagonal, instead of 0.
            distances.push(machine.get_distance(source_block[0], target_block[target_block.len() - 1]));
        }
    }
    let axis_noun = if units.is_sorted() { "unit" } else { "position in the machine" };
    let heatmap = Heatmap {
        title: match block_size {
            1 => "Distances".to_owned(),
            _ => format!("Distances: one sample per block of {block_size} by {block_size} units"),
        },
        x_label: format!("To {axis_noun}"),
        y_label: format!("From {axis_noun}"),
        item_count: units.len(),
        block_size,
        block_labels: units.chunks(block_size).map(|block| format_units_label(block, nodes)).collect(),
        box_boundaries: find_box_boundaries(machine, units),
        layers: vec![encode_cells(distances.chunks(1))],
    };
    let metrics = vec![Metric { name: "distance", unit: "" }];
    HeatmapGroup { metrics, layer_names: Vec::new(), heatmaps: vec![heatmap] }
}

fn build_measurement_chart(machine: &Machine, nodes: Option<&NodeLookup>) -> ScatterChart<'static> {
    let mut level_labels = format_level_labels(machine);
    level_labels.push(Some("no common group".to_owned()));
    let mut points_by_level: Vec<Vec<ScatterPoint>> = level_labels.iter().map(|_| Vec::new()).collect();
    for pair in machine.measurements.iter().filter(|pair| pair.link.latency > 0.0).take(MAX_PLOTTED_PAIRS) {
        let level = match machine.find_connection(pair.from, pair.to) {
            Connection::Level(level) => level,
            Connection::Fabric { .. } => machine.levels.len(),
        };
        let label = [pair.from, pair.to].map(|unit| format_units_label(&[unit], nodes)).join(" and ");
        points_by_level[level].push(ScatterPoint { x: pair.link.latency, y: pair.link.bandwidth, label });
    }
    let mut series = Vec::new();
    for (label, points) in level_labels.into_iter().zip(points_by_level) {
        if !points.is_empty() {
            let color = PALETTE[series.len() % PALETTE.len()];
            series.push(ScatterSeries { name: label.unwrap_or_default(), color, points });
        }
    }
    ScatterChart {
        x_axis: Axis { label: "Latency (log scale)", format_value: format_seconds },
        y_axis: Axis { label: "Bandwidth (log scale)", format_value: format_bandwidth },
        series,
    }
}
