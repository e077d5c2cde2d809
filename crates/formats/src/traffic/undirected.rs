//! Undirected graphs, as METIS and Scotch store them: both endpoints list each edge, with the same weight.

use gamap_io::Decimal;
use gamap_model::{Error, ErrorKind, RankId, Result, Traffic, traffic::Flow};

/// Checks that each flow has a reverse flow of equal weight.
///
/// For an error, `get_label` returns a rank's vertex number in the file, and `get_line` the line of its adjacency list.
pub(super) fn check_symmetry(
    traffic: &Traffic,
    get_label: impl Fn(RankId) -> u64,
    get_line: impl Fn(RankId) -> usize,
) -> Result<()> {
    // A binary search for each reverse flow would miss the cache every time, so compare checksums first.
    let flows = traffic.get_flows();
    let mut checksum_difference = 0u64;
    for &Flow { sender, receiver, bytes, .. } in flows {
        let difference = hash_arc(sender, receiver, bytes).wrapping_sub(hash_arc(receiver, sender, bytes));
        checksum_difference = checksum_difference.wrapping_add(difference);
    }
    if checksum_difference == 0 {
        return Ok(());
    }
    let get_weight = |flow: &Flow| Decimal { digits: flow.bytes, decimals: traffic.get_decimals() };
    for flow in flows {
        let (source, target) = (get_label(flow.sender), get_label(flow.receiver));
        let reverse_index =
            flows.binary_search_by_key(&(flow.receiver, flow.sender), |other| (other.sender, other.receiver));
        let asymmetry = match reverse_index.map(|index| &flows[index]) {
            Ok(reverse) if reverse.bytes == flow.bytes => continue,
            Ok(reverse) => format!(
                "the edge from {source} to {target} has weight {}, but its reverse has weight {}",
                get_weight(flow),
                get_weight(reverse)
            ),
            Err(_) => format!("vertex {source} lists {target}, but {target} does not list {source}"),
        };
        let message =
            format_args!("{asymmetry}; expected an undirected graph (use Matrix Market or CSV for directed traffic)");
        return Err(Error::new(ErrorKind::Inconsistent, message).at_line(get_line(flow.sender)));
    }
    Ok(())
}

#[inline]
fn hash_arc(source: RankId, target: RankId, weight: u64) -> u64 {
    let mix_bits = |value: u64| (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix_bits(mix_bits(mix_bits(u64::from(source.to_u32()) << 32 | u64::from(target.to_u32())) ^ weight))
}

/// One direction of an edge.
#[derive(Debug)]
pub(super) struct WeightedArc {
    source: RankId,
    pub target: RankId,
    pub weight: u32,
}

/// Symmetrized traffic, with weights that fit the usual 32-bit builds of METIS and Scotch.
#[derive(Debug)]
pub struct UndirectedGraph {
    vertex_count: usize,
    /// Both directions of each edge, sorted by source and target.
    arcs: Vec<WeightedArc>,
    /// The bytes in each direction that a weight of 1 represents.
    pub scale: f64,
}

impl UndirectedGraph {
    /// Gives each edge the mean weight of its two directions, rounded up. Self-loops are omitted.
    pub fn new(traffic: &Traffic) -> Self {
        let mut contributions: Vec<((RankId, RankId), u64)> = traffic
            .get_flows()
            .iter()
            .filter(|flow| flow.sender != flow.receiver)
            .flat_map(|&Flow { sender, receiver, bytes, .. }| {
                [((sender, receiver), bytes), ((receiver, sender), bytes)]
            })
            .collect();
        contributions.sort_unstable_by_key(|&(pair, _)| pair);
        let iter_mean_weights = || {
            contributions.chunk_by(|(a, _), (b, _)| a == b).map(|group| {
                let total_bytes: u128 = group.iter().map(|&(_, bytes)| u128::from(bytes)).sum();
                (group[0].0, total_bytes.div_ceil(2))
            })
        };
        // Both programs sum all weights in a signed 32-bit integer, and rounding up can add 1 to each weight.
        let (mut arc_count, mut total_weight) = (0u128, 0u128);
        for (_, weight) in iter_mean_weights() {
            arc_count += 1;
            total_weight += weight;
        }
        let max_total_weight = (i32::MAX as u128).saturating_sub(arc_count).max(1);
        let divisor = total_weight.div_ceil(max_total_weight).max(1);
        let arcs = iter_mean_weights()
            .map(|((source, target), weight)| WeightedArc {
                source,
                target,
                weight: weight.div_ceil(divisor).max(1) as u32,
            })
            .collect();
        Self { vertex_count: traffic.rank_count(), arcs, scale: divisor as f64 * traffic.get_weight_scale() }
    }

    /// Returns the number of vertices.
    pub fn vertex_count(&self) -> usize {
        self.vertex_count
    }

    /// Returns the number of undirected edges.
    pub fn edge_count(&self) -> usize {
        self.arcs.len() / 2
    }

    /// Iterates over the outgoing arcs of each vertex.
    pub(super) fn iter_adjacency_lists(&self) -> impl Iterator<Item = &[WeightedArc]> {
        RankId::iter_range(self.vertex_count).scan(self.arcs.as_slice(), |remaining, vertex| {
            let degree = remaining.iter().take_while(|arc| arc.source == vertex).count();
            remaining.split_off(..degree)
        })
    }
}
