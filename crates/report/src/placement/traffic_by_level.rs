//! The section on traffic volume by level of the hierarchy, under each placement.

use gamap_io::quantity::{format_count, format_number};
use gamap_model::{
    Machine, Traffic, UnitId,
    machine::{Connection, Fabric, Torus},
    mapping::{Volume, compute_volume_by_level},
};
use maud::{Markup, html};

use super::{labels::format_level_labels, report::Report};
use crate::{
    chart::{BarRow, BarTable},
    page::render_section,
};

/// The number of equal-width bins for the distances of a matrix.
const MATRIX_BIN_COUNT: u32 = 5;

/// A range of fabric distances. A fabric has no levels, so its traffic is binned by distance.
struct DistanceBin {
    /// The inclusive upper bound.
    max_distance: f64,
    label: String,
}

pub(super) fn render_levels_section(report: &Report, machine: &Machine) -> Markup {
    let bins = machine.fabric.as_ref().map(create_distance_bins).unwrap_or_default();
    let mut labels = format_level_labels(machine);
    labels.extend(bins.iter().map(|bin| Some(bin.label.clone())));
    let volumes_by_placement: Vec<_> = report
        .list_placements()
        .iter()
        .map(|placement| compute_row_volumes(report.traffic, machine, &bins, placement.units))
        .collect();
    let build_table = |get_value: fn(&Volume) -> f64, format_value| {
        let mut rows = Vec::new();
        for (index, label) in labels.iter().enumerate() {
            if let Some(label) = label {
                let values = volumes_by_placement.iter().map(|volumes| get_value(&volumes[index])).collect();
                rows.push(BarRow { label: label.clone(), values });
            }
        }
        BarTable { heading: "Sender and receiver", series: report.list_legend_entries(), rows, format_value }
    };
    let axis = report.get_volume_axis();
    let body = html! {
        p.note { "Each pair of ranks is counted once, in the first row that applies to it." }
        div.columns {
            figure { figcaption { (axis.label) } (build_table(|volume| volume.bytes, axis.format_value)) }
            @if report.traffic.has_message_counts() {
                figure { figcaption { "Messages" } (build_table(|volume| volume.messages, format_count)) }
            }
        }
    };
    render_section("levels", "Traffic by level", body)
}

/// Returns the volume at each level, followed by the volume in each of the fabric's `bins`.
fn compute_row_volumes(traffic: &Traffic, machine: &Machine, bins: &[DistanceBin], units: &[UnitId]) -> Vec<Volume> {
    let mut volumes = compute_volume_by_level(traffic, machine, units);
    volumes.truncate(machine.levels.len());
    let Some(fabric) = &machine.fabric else { return volumes };
    let mut bin_volumes = vec![Volume::default(); bins.len()];
    let weight_scale = traffic.get_weight_scale();
    for flow in traffic.get_flows().iter().filter(|flow| flow.sender != flow.receiver) {
        if let Connection::Fabric { from, to } = machine.find_connection(units[flow.sender], units[flow.receiver]) {
            let distance = fabric.get_distance(from, to);
            let index = bins.partition_point(|bin| bin.max_distance < distance).min(bins.len() - 1);
            bin_volumes[index] += Volume { bytes: flow.bytes as f64 * weight_scale, messages: flow.messages as f64 };
        }
    }
    volumes.extend(bin_volumes);
    volumes
}

fn create_distance_bins(fabric: &Fabric) -> Vec<DistanceBin> {
    match fabric {
        Fabric::Torus(torus) => create_torus_bins(torus),
        Fabric::Matrix { distances, .. } => create_matrix_bins(distances.iter().copied().fold(0.0, f64::max)),
    }
}

/// Returns bins whose upper bounds are 1, 2, 4, ... hops.
fn create_torus_bins(torus: &Torus) -> Vec<DistanceBin> {
    let diameter: u32 = torus.sizes.iter().map(|size| size / 2).sum();
    let create_bin = |hop_limit: u32| {
        let label = match (hop_limit / 2 + 1, hop_limit.min(diameter)) {
            (1, _) => "1 hop apart".to_owned(),
            (min_hops, max_hops) if min_hops == max_hops => format!("{max_hops} hops apart"),
            (min_hops, max_hops) => format!("{min_hops} to {max_hops} hops apart"),
        };
        DistanceBin { max_distance: f64::from(hop_limit) * torus.hop_distance, label }
    };
    (0..=diameter.next_power_of_two().ilog2()).map(|exponent| create_bin(1 << exponent)).collect()
}

fn create_matrix_bins(diameter: f64) -> Vec<DistanceBin> {
    let get_edge = |index: u32| diameter * (f64::from(index) / f64::from(MATRIX_BIN_COUNT));
    let create_bin = |index: u32| {
        let start = if index == 0 { "0".to_owned() } else { format!("over {}", format_number(get_edge(index))) };
        let max_distance = get_edge(index + 1);
        DistanceBin { max_distance, label: format!("at distance {start} to {}", format_number(max_distance)) }
    };
    (0..MATRIX_BIN_COUNT).map(create_bin).collect()
}
