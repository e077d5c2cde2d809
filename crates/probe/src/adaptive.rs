//! Infers the switch hierarchy of many nodes from a sample of their pairs.
//!
//! Small messages do not contend, so latency splits the nodes from the top down, which needs the fewest pairs. Large
//! messages contend, but only above the lowest common switch, so bandwidth then refines the levels from the bottom up.

use std::collections::HashSet;

use gamap_hierarchy::{
    DensityMinimum, Group, Hierarchy, ItemId, ItemPair, MAX_INFERRED_LEVELS, collect_quantile, find_density_minima,
};
use gamap_model::Result;
use rand::seq::SliceRandom;

use crate::{
    clustering::{NearnessTest, cluster_nodes},
    session::{MessageSize, Session, normalize_pair},
};

/// The number of pairs to sample, if the groups have that many.
const TARGET_SAMPLE_SIZE: usize = 400;
/// The minimum fraction of a sample above a threshold. A smaller fraction is slow nodes and noise, not a level.
const MIN_FAR_FRACTION: f64 = 0.03;

/// A pair and its minimum time.
type Measurement = (ItemPair, f64);

/// Returns the levels that differ in latency.
pub(crate) fn infer_from_latency(session: &mut Session, node_count: usize) -> Result<Hierarchy> {
    let mut hierarchy = Hierarchy::with_single_group(node_count);
    while hierarchy.levels.len() < MAX_INFERRED_LEVELS
        && let Some(clusters) = split_groups(session, &hierarchy.get_groups(0), MessageSize::Small)?
    {
        hierarchy.insert_level(0, &clusters);
    }
    Ok(hierarchy)
}

/// Inserts the levels that differ only in bandwidth.
pub(crate) fn refine_by_bandwidth(session: &mut Session, hierarchy: &mut Hierarchy) -> Result<()> {
    let mut level = 0;
    while level < hierarchy.levels.len() && hierarchy.levels.len() < MAX_INFERRED_LEVELS {
        // With one representative node per child group, no two pairs share a child's uplink.
        let sibling_sets = hierarchy.get_sibling_sets(level);
        let mut represented_nodes: Vec<&[ItemId]> = vec![&[]; hierarchy.item_count()];
        let mut representative_groups = Vec::new();
        for siblings in &sibling_sets {
            let representatives: Group = siblings.iter().map(|child| select_representative(session, child)).collect();
            for (&representative, child) in representatives.iter().zip(siblings) {
                represented_nodes[representative] = child;
            }
            representative_groups.push(representatives);
        }
        if let Some(clusters) = split_groups(session, &representative_groups, MessageSize::Large)? {
            let expand_cluster =
                |cluster: Group| cluster.iter().flat_map(|&node| represented_nodes[node]).copied().collect();
            hierarchy.insert_level(level, &clusters.into_iter().map(expand_cluster).collect::<Vec<Group>>());
        }
        level += 1;
    }
    Ok(())
}

/// Returns a node of the fastest transfer between consecutive `nodes`, so that its own link is not the bottleneck.
fn select_representative(session: &Session, nodes: &[ItemId]) -> ItemId {
    let transfers =
        nodes.array_windows().filter_map(|&[a, b]| Some((session.get_min_time((a, b), MessageSize::Large)?, a)));
    transfers.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(nodes[0], |(_, node)| node)
}

/// Splits `groups` at the highest gap in their latencies, or at the lowest gap in their large-message times.
///
/// Returns `None` if no gap yields consistent clusters, or if discovery timed out.
fn split_groups(session: &mut Session, groups: &[Group], size: MessageSize) -> Result<Option<Vec<Group>>> {
    let Some(sample) = measure_sample(session, groups, size)? else { return Ok(None) };
    let resolution = estimate_sample_resolution(session, &sample, size);
    for threshold in select_thresholds(&sample, size, resolution) {
        let (near, far): (Vec<Measurement>, Vec<Measurement>) = sample.iter().partition(|&&(_, time)| time < threshold);
        if (far.len() as f64) < MIN_FAR_FRACTION * sample.len() as f64 {
            continue;
        }
        let compute_time_quantile = |measurements: &[Measurement], fraction| {
            collect_quantile(measurements.iter().map(|&(_, time)| time), fraction).unwrap_or(threshold)
        };
        let max_threshold = match size {
            MessageSize::Small => threshold,
            // Every far transfer of the sample may have been contended, and an uncontended one is much faster.
            MessageSize::Large => compute_time_quantile(&near, 0.5) * (3.0 * resolution).exp(),
        };
        let outlier_threshold = 1.25 * compute_time_quantile(&far, 0.75);
        let test = NearnessTest { size, threshold: threshold.min(max_threshold), outlier_threshold };
        let Some(clusters) = cluster_nodes(session, groups, test)? else { return Ok(None) };

        let labels = label_nodes(&clusters, session.units.len());
        let count_intra_cluster =
            |measurements: &[Measurement]| measurements.iter().filter(|&&((a, b), _)| labels[a] == labels[b]).count();
        // The clusters must agree with at least 80% of the near pairs and of the far pairs.
        if 5 * count_intra_cluster(&near) >= 4 * near.len() && 5 * count_intra_cluster(&far) <= far.len() {
            return Ok(Some(clusters));
        }
        // If this many pairs contradict the clusters, nearness is not transitive, as on a torus.
        if 10 * near.len().min(far.len()) > sample.len() {
            break;
        }
    }
    Ok(None)
}

fn estimate_sample_resolution(session: &Session, sample: &[Measurement], size: MessageSize) -> f64 {
    let min_log_time = sample.iter().map(|&(_, time)| time.ln()).fold(f64::INFINITY, f64::min);
    // Contended transfers are not repeatable, so they would inflate the estimate of the noise.
    let uncontended = sample.iter().filter(|(_, time)| size == MessageSize::Small || time.ln() < min_log_time + 0.4);
    session.estimate_resolution(uncontended.map(|&(pair, _)| pair), size)
}

/// Returns the times at the significant density minima of `sample`, in the order in which to try them.
fn select_thresholds(sample: &[Measurement], size: MessageSize, resolution: f64) -> Vec<f64> {
    let log_times: Vec<f64> = sample.iter().map(|&(_, time)| time.ln()).collect();
    let is_significant = |minimum: &DensityMinimum| {
        // Noise only adds time, so even three times below an empty gap are significant.
        let is_gap = minimum.relative_density == 0.0
            && log_times.iter().filter(|&&log_time| log_time < minimum.position).count() >= 3;
        is_gap || (minimum.relative_density <= 0.4 && minimum.significance >= 2.0)
    };
    let minima = find_density_minima(&log_times, resolution).into_iter().filter(is_significant);
    let mut thresholds: Vec<f64> = minima.map(|minimum| minimum.position.exp()).collect();
    if size == MessageSize::Small {
        thresholds.reverse();
    }
    thresholds
}

/// Returns the index in `groups` of each of `item_count` items, or `None` for an item in no group.
fn label_nodes(groups: &[Group], item_count: usize) -> Vec<Option<usize>> {
    let mut labels = vec![None; item_count];
    for (index, group) in groups.iter().enumerate() {
        for &node in group {
            labels[node] = Some(index);
        }
    }
    labels
}

/// Measures a sample of pairs within `groups`, twice each. Returns `None` if discovery timed out.
fn measure_sample(session: &mut Session, groups: &[Group], size: MessageSize) -> Result<Option<Vec<Measurement>>> {
    let pairs = sample_pairs(session, groups);
    let stage = if size == MessageSize::Small { "sampling latencies" } else { "sampling bandwidths" };
    session.begin_stage(stage, 2 * pairs.len());
    if session.measure_in_rounds(&pairs.repeat(2), size)?.is_none() {
        return Ok(None);
    }
    Ok(Some(pairs.into_iter().filter_map(|pair| Some((pair, session.get_min_time(pair, size)?))).collect()))
}

/// Returns distinct pairs within `groups`, as the union of several matchings.
///
/// The first matching pairs neighbors in the host list, which are the most likely to share a switch. The others
/// prefer pairs that were measured before, because a new connection costs more than its messages.
fn sample_pairs(session: &mut Session, groups: &[Group]) -> Vec<ItemPair> {
    let labels = label_nodes(groups, session.units.len());
    let measured_pairs = session.iter_min_times(MessageSize::Small).map(|(pair, _)| pair);
    let mut connected_pairs: Vec<ItemPair> =
        measured_pairs.filter(|&(a, b)| labels[a].is_some() && labels[a] == labels[b]).collect();
    connected_pairs.shuffle(&mut session.rng);

    let pairs_per_round: usize = groups.iter().map(|group| group.len() / 2).sum();
    let round_count = TARGET_SAMPLE_SIZE.div_ceil(pairs_per_round.max(1)).clamp(3, 16);
    let mut pairs = Vec::new();
    for round in 0..round_count {
        let mut is_matched = vec![false; session.units.len()];
        if round > 0 {
            pairs.extend(connected_pairs.extract_if(.., |&mut (a, b)| {
                let is_available = !is_matched[a] && !is_matched[b];
                if is_available {
                    (is_matched[a], is_matched[b]) = (true, true);
                }
                is_available
            }));
        }
        for group in groups {
            let mut unmatched: Group = group.iter().copied().filter(|&node| !is_matched[node]).collect();
            if round > 0 {
                unmatched.shuffle(&mut session.rng);
            }
            pairs.extend(unmatched.as_chunks().0.iter().map(|&[a, b]| normalize_pair((a, b))));
        }
    }
    let mut seen_pairs = HashSet::new();
    pairs.retain(|&pair| seen_pairs.insert(pair));
    pairs
}
