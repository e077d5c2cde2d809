//! Measures the capacity of each node's link and of each switch's uplink.

use std::time::Duration;

use gamap_hierarchy::{Group, Hierarchy, ItemId, ItemPair};
use gamap_model::{
    Result,
    machine::{Link, Outlier, Uplink, round_measurement},
};

use crate::session::{MessageSize, Session};

/// A stream must last much longer than the 1 to 2 ms by which the start times of its pairs differ.
const MIN_STREAM_SECONDS: f64 = 0.04;
const MAX_STREAM_SECONDS: f64 = 0.5;
/// The messages that each pair should deliver, even if all pairs share the bandwidth of one. With fewer, the last
/// pairs to finish have the uplink to themselves for too large a fraction of the time.
const TARGET_STREAM_MESSAGES: usize = 10;
/// The maximum number of apparently slow nodes that are measured again in isolation.
const MAX_VERIFIED_NODES: usize = 32;
/// Pairs that together reach this fraction of their isolated bandwidths have not saturated the uplink.
const UNSATURATED_FRACTION: f64 = 0.8;
/// Each pass pairs every switch with a different sibling.
const PAIRING_PASS_COUNT: usize = 3;

/// A node whose transfers all take at least `factor` times as long as their levels predict.
pub(crate) struct SlowNode {
    pub node: ItemId,
    pub factor: f64,
}

/// Returns the nodes that remain slow when measured in isolation. `links` has one entry per level.
pub(crate) fn find_slow_nodes(session: &mut Session, hierarchy: &Hierarchy, links: &[Link]) -> Result<Vec<SlowNode>> {
    // A candidate may only have had contention or a slow peer, or may not have been measured at all.
    let candidates = list_apparently_slow_nodes(session, hierarchy, links);
    let normal_nodes: Group = ItemId::iter_range(hierarchy.item_count())
        .filter(|node| candidates.binary_search_by_key(node, |candidate| candidate.node).is_err())
        .collect();
    session.begin_stage("verifying slow nodes", candidates.len().min(MAX_VERIFIED_NODES));
    let mut verified_nodes = Vec::new();
    for &SlowNode { node, .. } in candidates.iter().take(MAX_VERIFIED_NODES) {
        let nearest_peer = normal_nodes.iter().min_by_key(|&&peer| hierarchy.find_lowest_common_level(node, peer));
        let Some(&peer) = nearest_peer else { break };
        if session.has_probe_timed_out() {
            break;
        }
        session.measure_in_isolation((node, peer), MessageSize::Large)?;
        session.advance_progress(1);
        verified_nodes.push(node);
    }
    let mut slow_nodes = list_apparently_slow_nodes(session, hierarchy, links);
    slow_nodes.retain(|slow| verified_nodes.contains(&slow.node));
    Ok(slow_nodes)
}

/// Returns, in ascending order, the nodes that have no large-message time close to its level's prediction.
fn list_apparently_slow_nodes(session: &Session, hierarchy: &Hierarchy, links: &[Link]) -> Vec<SlowNode> {
    let node_count = hierarchy.item_count();
    let mut min_factors = vec![f64::INFINITY; node_count];
    for ((a, b), time) in session.iter_min_times(MessageSize::Large) {
        // Items from `node_count` on are not node representatives, and `b` is the higher item.
        if b.to_usize() < node_count {
            let link = links[hierarchy.find_lowest_common_level(a, b)];
            let factor = time / (link.latency + session.get_large_message_bytes() as f64 / link.bandwidth);
            min_factors[a] = min_factors[a].min(factor);
            min_factors[b] = min_factors[b].min(factor);
        }
    }
    let nodes = ItemId::iter_range(node_count).zip(min_factors).map(|(node, factor)| SlowNode { node, factor });
    nodes.filter(|slow| slow.factor >= Outlier::MIN_SLOWDOWN_FACTOR).collect()
}

/// Returns each node's uplink: the highest bandwidth of any level, divided by the factor of a slow node.
pub(crate) fn estimate_node_uplinks(node_count: usize, links: &[Link], slow_nodes: &[SlowNode]) -> Vec<Uplink> {
    let max_bandwidth = links.iter().map(|link| link.bandwidth).fold(0.0, f64::max);
    let mut uplinks = vec![create_uplink(max_bandwidth); node_count];
    for slow in slow_nodes {
        uplinks[slow.node] = create_uplink(max_bandwidth / slow.factor);
    }
    uplinks
}

/// Returns the uplink of each group of `level`, which must be below the top level.
///
/// All nodes of a group stream to a sibling group at once. After a timeout or under `minimize_traffic`, the capacity
/// is assumed to be the bandwidth of a single pair across the uplink.
pub(crate) fn measure_switch_uplinks(
    session: &mut Session,
    hierarchy: &Hierarchy,
    level: usize,
    links: &[Link],
) -> Result<Vec<Uplink>> {
    let mut sibling_sets = hierarchy.get_sibling_sets(level + 1);
    for siblings in &mut sibling_sets {
        siblings.sort_by_key(Vec::len);
    }
    let (leaf_bandwidth, pair_bandwidth) = (links[0].bandwidth, links[level + 1].bandwidth);
    // Indexed by the first node of each group; 0 means unmeasured.
    let mut capacities = vec![0.0f64; hierarchy.item_count()];
    session.begin_stage("saturating uplinks", PAIRING_PASS_COUNT);
    for pass in 0..PAIRING_PASS_COUNT {
        if session.settings.minimize_traffic || session.has_probe_timed_out() {
            break;
        }
        let transfers = pair_siblings(&sibling_sets, pass);
        let pairs: Vec<ItemPair> = transfers.iter().flat_map(|transfer| transfer.iter_node_pairs()).collect();
        let max_flow_count = transfers.iter().map(|transfer| transfer.flow_count()).max().unwrap_or(0);
        let seconds =
            (TARGET_STREAM_MESSAGES * max_flow_count * session.get_large_message_bytes()) as f64 / pair_bandwidth;
        let duration = Duration::from_secs_f64(seconds.clamp(MIN_STREAM_SECONDS, MAX_STREAM_SECONDS));
        let mut rates = session.measure_streams(&pairs, duration)?.into_iter();
        for transfer in transfers {
            let flow_count = transfer.flow_count();
            let total_rate: f64 = rates.by_ref().take(flow_count).sum();
            let is_unsaturated = total_rate >= UNSATURATED_FRACTION * pair_bandwidth * flow_count as f64
                && pair_bandwidth >= UNSATURATED_FRACTION * leaf_bandwidth;
            for group in [transfer.senders, transfer.receivers] {
                let capacity = &mut capacities[group[0]];
                // If a much smaller sibling did not saturate the uplink, there is no evidence of oversubscription.
                let should_extrapolate = is_unsaturated && *capacity == 0.0 && 2 * flow_count <= group.len();
                let estimate =
                    if should_extrapolate { total_rate * group.len() as f64 / flow_count as f64 } else { total_rate };
                *capacity = capacity.max(estimate);
            }
        }
        session.advance_progress(1);
    }
    let is_only_child =
        |group: &Group| sibling_sets.iter().any(|siblings| siblings.len() == 1 && siblings[0] == *group);
    let get_capacity = |group: &Group| match capacities[group[0]] {
        // An only child reaches other groups over its parent's uplink, which the level above accounts for.
        0.0 if is_only_child(group) => leaf_bandwidth * group.len() as f64,
        0.0 => pair_bandwidth,
        measured => measured,
    };
    Ok(hierarchy.get_groups(level).iter().map(|group| create_uplink(get_capacity(group))).collect())
}

/// Concurrent streams from the nodes of one group to those of a sibling.
#[derive(Clone, Copy)]
struct GroupTransfer<'a> {
    senders: &'a [ItemId],
    receivers: &'a [ItemId],
}

impl GroupTransfer<'_> {
    fn flow_count(self) -> usize {
        self.senders.len().min(self.receivers.len())
    }

    /// Pairs each node of the smaller group with an evenly spaced node of the larger.
    fn iter_node_pairs(self) -> impl Iterator<Item = ItemPair> {
        let flow_count = self.flow_count();
        let select_node = move |nodes: &[ItemId], flow: usize| nodes[flow * nodes.len() / flow_count];
        (0..flow_count).map(move |flow| (select_node(self.senders, flow), select_node(self.receivers, flow)))
    }
}

/// Returns disjoint pairs of siblings that are adjacent in size order, and in the last pass the largest and smallest.
///
/// Over the passes each group has two partners, so one slow uplink does not lower the estimate of another.
fn pair_siblings(sibling_sets: &[Vec<Group>], pass: usize) -> Vec<GroupTransfer<'_>> {
    let mut transfers = Vec::new();
    for siblings in sibling_sets {
        if pass < PAIRING_PASS_COUNT - 1 {
            for [senders, receivers] in siblings[pass..].as_chunks().0 {
                transfers.push(GroupTransfer { senders, receivers });
            }
        } else if let [smallest, .., largest] = &siblings[..] {
            transfers.push(GroupTransfer { senders: largest, receivers: smallest });
        }
    }
    transfers
}

/// A probe cannot observe which link a message is routed over, so an uplink is one link with the total capacity.
fn create_uplink(bandwidth: f64) -> Uplink {
    Uplink { link_count: 1, bandwidth: round_measurement(bandwidth) }
}
