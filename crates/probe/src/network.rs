//! Models the network between nodes: as a switch tree if one fits the measurements, and otherwise as a matrix.

use gamap_hierarchy::{FitResult, Group, Hierarchy, ItemId, ItemPair, compute_quantile};
use gamap_model::{
    Machine, Result,
    machine::{Fabric, Fit, LevelKind, Link, Outlier, Uplink, round_measurement},
};

use crate::{
    adaptive::{infer_from_latency, refine_by_bandwidth},
    capacity::{SlowNode, estimate_node_uplinks, find_slow_nodes, measure_switch_uplinks},
    exhaustive::{list_all_pairs, measure_all_pairs},
    links::{DistanceScale, measure_network_links, measure_repeatability_error},
    session::{MessageSize, Session},
    settings::MAX_ALL_PAIRS_SIZE,
};

/// Up to this many nodes, every pair is measured.
const MAX_EXHAUSTIVE_NODES: usize = 36;
/// With fewer nodes, non-uniform times are far more likely to be noise than a torus.
const MIN_MATRIX_NODES: usize = 8;
/// The median error that is tolerated in any hierarchy.
const MIN_ERROR_TOLERANCE: f64 = 0.05;
/// The median error that is tolerated in a hierarchy with widely separated levels.
const MAX_ERROR_TOLERANCE: f64 = 0.15;

/// Names a node in an outlier.
type NodeFormatter<'a> = &'a dyn Fn(ItemId) -> String;

pub(crate) enum Network {
    SingleNode,
    Tree(SwitchTree),
    /// The link between every two nodes, in row-major order.
    Matrix(Vec<Link>),
}

pub(crate) struct SwitchTree {
    hierarchy: Hierarchy,
    /// One link per level.
    links: Vec<Link>,
    /// The uplinks of the nodes, then those of each level except the top.
    uplinks: Vec<Vec<Uplink>>,
    fit: Fit,
}

impl Network {
    /// Measures the network between the first `node_count` items.
    pub fn from_measurements(session: &mut Session, node_count: usize, format_node: NodeFormatter) -> Result<Self> {
        if node_count < 2 {
            Ok(Self::SingleNode)
        } else if session.settings.all_pairs {
            Self::from_all_pairs(session, node_count, &MessageSize::ALL, format_node)
        } else if node_count <= MAX_EXHAUSTIVE_NODES {
            measure_all_pairs(session, node_count, &MessageSize::ALL)?;
            Self::from_all_pairs(session, node_count, &MessageSize::ALL, format_node)
        } else {
            Self::from_sampled_pairs(session, node_count, format_node)
        }
    }

    /// Infers a tree adaptively, and falls back to measuring all latencies if it does not fit.
    fn from_sampled_pairs(session: &mut Session, node_count: usize, format_node: NodeFormatter) -> Result<Self> {
        let evaluate_latency_fit = |session: &Session, hierarchy: &Hierarchy| {
            hierarchy.evaluate_fit(session.iter_min_times(MessageSize::Small), format_node)
        };
        let mut hierarchy = infer_from_latency(session, node_count)?;
        let measured_pairs = session.iter_min_times(MessageSize::Small).map(|(pair, _)| pair);
        let resolution = session.estimate_resolution(measured_pairs, MessageSize::Small);
        if !is_acceptable_fit(&evaluate_latency_fit(session, &hierarchy), resolution)
            && !session.has_discovery_timed_out()
        {
            if node_count <= MAX_ALL_PAIRS_SIZE {
                measure_all_pairs(session, node_count, &[MessageSize::Small])?;
                return Self::from_all_pairs(session, node_count, &[MessageSize::Small], format_node);
            }
            session.warnings.push(format!(
                "A switch hierarchy fits the latencies poorly, and {node_count} nodes exceed the limit of \
                 {MAX_ALL_PAIRS_SIZE} for a distance matrix; if the network is a torus, use --machine torus:SIZES."
            ));
        }
        refine_by_bandwidth(session, &mut hierarchy)?;
        let links = measure_network_links(session, &mut hierarchy, resolution)?;
        let fit = evaluate_latency_fit(session, &hierarchy).fit;
        SwitchTree::with_measured_uplinks(session, hierarchy, links, fit, format_node).map(Self::Tree)
    }

    /// Fits a tree to all pairs of nodes, which were measured at `sizes`, or keeps their matrix if none fits.
    fn from_all_pairs(
        session: &mut Session,
        node_count: usize,
        sizes: &[MessageSize],
        format_node: NodeFormatter,
    ) -> Result<Self> {
        let pairs = list_all_pairs(node_count);
        let resolution =
            sizes.iter().map(|&size| session.estimate_resolution(pairs.iter().copied(), size)).fold(0.0, f64::max);
        let has_bandwidths = sizes.contains(&MessageSize::Large);
        let link_matrix = build_link_matrix(session, node_count, &pairs, has_bandwidths, resolution)?;
        let distances = compute_distance_matrix(&link_matrix, DistanceScale::from_links(&link_matrix));

        // H is the mean of two terms, so a step in one of them is half as large in H.
        let distance_resolution = resolution / 2.0;
        let mut hierarchy = Hierarchy::from_matrix(node_count, &distances, distance_resolution);
        let links = measure_network_links(session, &mut hierarchy, resolution)?;
        let pair_distances = pairs.iter().map(|&pair| (pair, distances[to_matrix_index(pair, node_count)]));
        let fit_result = hierarchy.evaluate_fit(pair_distances, format_node);
        if node_count >= MIN_MATRIX_NODES
            && !is_acceptable_fit(&fit_result, distance_resolution)
            && measure_repeatability_error(session, &pairs, sizes)? < fit_result.fit.median_error / 2.0
        {
            return Ok(Self::Matrix(link_matrix));
        }
        SwitchTree::with_measured_uplinks(session, hierarchy, links, fit_result.fit, format_node).map(Self::Tree)
    }

    /// Returns every link from which a distance is computed.
    pub fn get_links(&self) -> &[Link] {
        match self {
            Self::SingleNode => &[],
            Self::Tree(SwitchTree { links, .. }) | Self::Matrix(links) => links,
        }
    }

    /// Connects the nodes of `machine`, whose outermost level must be the node.
    pub fn attach_to_machine(self, machine: &mut Machine, scale: DistanceScale) {
        match self {
            Self::SingleNode => {}
            Self::Matrix(links) => {
                let distances = compute_distance_matrix(&links, scale).into_iter().map(round_measurement).collect();
                machine.fabric = Some(Fabric::Matrix { size: links.len().isqrt(), distances });
            }
            Self::Tree(SwitchTree { hierarchy, links, uplinks, fit }) => {
                let distances_and_links =
                    links.iter().map(|&link| (round_measurement(scale.compute_distance(link)), link));
                machine.levels.extend(hierarchy.build_machine_levels(LevelKind::Switch, distances_and_links));
                let levels_below_top = machine.levels.iter_mut().rev().skip(1);
                for (level, uplinks) in levels_below_top.zip(uplinks.into_iter().rev()) {
                    level.uplinks = uplinks;
                }
                machine.fit = Some(fit);
            }
        }
    }
}

impl SwitchTree {
    /// Measures the uplinks of the nodes and switches, and adds the slow ones to the outliers of `fit`.
    fn with_measured_uplinks(
        session: &mut Session,
        hierarchy: Hierarchy,
        links: Vec<Link>,
        mut fit: Fit,
        format_node: NodeFormatter,
    ) -> Result<Self> {
        let slow_nodes = find_slow_nodes(session, &hierarchy, &links)?;
        let mut uplinks = vec![estimate_node_uplinks(hierarchy.item_count(), &links, &slow_nodes)];
        for SlowNode { node, factor } in slow_nodes {
            let component = format_node(node);
            if !fit.outliers.iter().any(|outlier| outlier.component == component) {
                fit.outliers.insert(0, Outlier { component, factor: round_measurement(factor) });
            }
        }
        for level in 0..hierarchy.levels.len() - 1 {
            let switch_uplinks = measure_switch_uplinks(session, &hierarchy, level, &links)?;
            fit.outliers.extend(find_slow_uplinks(&hierarchy.get_groups(level), &switch_uplinks, format_node));
            uplinks.push(switch_uplinks);
        }
        Ok(Self { hierarchy, links, uplinks, fit })
    }
}

/// Returns the link between every two nodes, in row-major order.
///
/// A latency or bandwidth that was not measured, after a timeout or without `has_bandwidths`, is imputed from the
/// median of a sample.
fn build_link_matrix(
    session: &mut Session,
    node_count: usize,
    pairs: &[ItemPair],
    has_bandwidths: bool,
    resolution: f64,
) -> Result<Vec<Link>> {
    let is_complete = has_bandwidths && pairs.iter().all(|&pair| session.get_link(pair).is_some());
    let median_link = if is_complete {
        None
    } else {
        measure_network_links(session, &mut Hierarchy::with_single_group(node_count), resolution)?.pop()
    };
    let get_link = |pair| {
        if has_bandwidths && let Some(link) = session.get_link(pair) {
            return link;
        }
        let median_link = median_link.expect("at least one sampled pair is measured, even after a timeout");
        Link { latency: session.get_min_time(pair, MessageSize::Small).unwrap_or(median_link.latency), ..median_link }
    };
    // The diagonal repeats one entry, so that it does not affect the `DistanceScale`.
    let mut matrix = vec![get_link(pairs[0]); node_count * node_count];
    for &(a, b) in pairs {
        let link = get_link((a, b));
        matrix[to_matrix_index((a, b), node_count)] = link;
        matrix[to_matrix_index((b, a), node_count)] = link;
    }
    Ok(matrix)
}

fn to_matrix_index((row, column): ItemPair, size: usize) -> usize {
    row.to_usize() * size + column.to_usize()
}

/// Returns H for a square matrix of links, with a zero diagonal.
fn compute_distance_matrix(links: &[Link], scale: DistanceScale) -> Vec<f64> {
    let mut distances: Vec<f64> = links.iter().map(|&link| scale.compute_distance(link)).collect();
    for diagonal_entry in distances.iter_mut().step_by(links.len().isqrt() + 1) {
        *diagonal_entry = 0.0;
    }
    distances
}

/// Returns the uplinks whose capacity is far below the median, both in total and per node.
fn find_slow_uplinks(groups: &[Group], uplinks: &[Uplink], format_node: NodeFormatter) -> Vec<Outlier> {
    let capacities =
        uplinks.iter().zip(groups).map(|(uplink, group)| (uplink.bandwidth, uplink.bandwidth / group.len() as f64));
    let (mut totals, mut per_node_rates): (Vec<f64>, Vec<f64>) = capacities.clone().unzip();
    // 0.49 selects the lower median of an even count.
    let (median_total, median_per_node) =
        (compute_quantile(&mut totals, 0.49), compute_quantile(&mut per_node_rates, 0.49));
    let mut outliers = Vec::new();
    for (group, (total, per_node)) in groups.iter().zip(capacities) {
        let factor = (median_total / total).min(median_per_node / per_node);
        if group.len() > 1 && factor >= Outlier::MIN_SLOWDOWN_FACTOR {
            let component = format!("the uplink of the {} nodes around {}", group.len(), format_node(group[0]));
            outliers.push(Outlier { component, factor: round_measurement(factor) });
        }
    }
    outliers
}

/// Whether the residual error is within noise, or is small relative to the range of the level distances.
fn is_acceptable_fit(FitResult { distances, fit }: &FitResult, resolution: f64) -> bool {
    let log_range = distances.last().zip(distances.first()).map_or(0.0, |(top, leaf)| (top / leaf).ln());
    fit.median_error <= (log_range / 5.0).clamp(MIN_ERROR_TOLERANCE, MAX_ERROR_TOLERANCE).max(0.6 * resolution)
}
