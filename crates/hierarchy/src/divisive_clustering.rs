//! Top-down (divisive) hierarchical clustering of a complete distance matrix.
//!
//! Agglomerative clustering would be misled by every entry that is erroneously small. From the top down, each
//! decision is a majority vote of many entries.

use std::iter;

use crate::{
    density::find_density_minima,
    hierarchy::{Hierarchy, MAX_INFERRED_LEVELS},
    item::Group,
    log_matrix::LogMatrix,
    statistics::{StreamSample, compute_quantile},
    threshold_graph::ThresholdGraph,
};

/// The maximum number of candidate thresholds for one level.
const MAX_THRESHOLD_COUNT: usize = 8;

impl Hierarchy {
    /// Clusters a square matrix into levels whose log distances differ by at least `resolution`.
    ///
    /// Every matrix yields a hierarchy, possibly of one group. [`Hierarchy::evaluate_fit`] measures how well it fits.
    pub fn from_matrix(size: usize, distances: &[f64], resolution: f64) -> Self {
        let matrix = LogMatrix::new(size, distances);
        let mut hierarchy = Self::with_single_group(size);
        while hierarchy.levels.len() < MAX_INFERRED_LEVELS
            && let Some(groups) = split_groups(&matrix, &hierarchy.get_groups(0), resolution)
        {
            hierarchy.insert_level(0, &groups);
        }
        hierarchy
    }
}

/// The clusters at one threshold, with statistics of their log distances.
struct Split {
    clusters: Vec<Group>,
    intra_median: f64,
    /// The median between different clusters of the same parent group.
    inter_median: f64,
    /// The interquartile range of those entries.
    inter_spread: f64,
    /// Whether the clusters are a level of the machine, rather than an artifact of noise.
    is_significant: bool,
}

/// Splits `groups` at the highest threshold that separates them into significant clusters.
fn split_groups(matrix: &LogMatrix, groups: &[Group], resolution: f64) -> Option<Vec<Group>> {
    let split_at = |threshold: f64| {
        let graph = ThresholdGraph { matrix, threshold: threshold as f32 };
        let partitions = groups.iter().map(|group| graph.find_clusters(group)).collect::<Option<_>>()?;
        evaluate_split(&graph, partitions)
    };
    select_thresholds(matrix.sample_within_groups(groups), resolution).into_iter().find_map(|threshold| {
        let initial = split_at(threshold)?;
        let alternatives = refine_threshold(&initial, threshold, resolution);
        // A threshold that is too low or too high fragments clusters, so the best split has the fewest.
        iter::once(initial)
            .chain(alternatives.into_iter().filter_map(split_at))
            .filter(|split| split.is_significant && split.inter_median - split.intra_median >= resolution)
            .map(|split| split.clusters)
            .min_by_key(Vec::len)
    })
}

/// Returns the candidate thresholds for a sample of log distances, in descending order.
fn select_thresholds(mut sample: Vec<f64>, resolution: f64) -> Vec<f64> {
    if sample.is_empty() {
        return Vec::new();
    }
    let median = compute_quantile(&mut sample, 0.5);
    // The standard deviation, if the distribution is normal.
    let deviation = compute_quantile(&mut sample, 0.84) - median;
    let mut minima = find_density_minima(&sample, resolution.max(deviation.min(0.15)));
    // The lowest minimum is always tried: it may separate the nodes of a torus, whose hop counts cause all the more
    // significant ones.
    if let [_, higher_minima @ ..] = &mut minima[..] {
        higher_minima.sort_by(|a, b| b.significance.total_cmp(&a.significance));
    }
    let mut thresholds: Vec<f64> =
        minima.iter().take(MAX_THRESHOLD_COUNT - 1).map(|minimum| minimum.position).collect();
    // A level with few pairs may be only a shoulder of a large mode, with no minimum between them.
    thresholds.push(median - (2.0 * deviation).max(resolution));
    thresholds.sort_by(|a, b| b.total_cmp(a));
    thresholds
}

/// Returns thresholds derived from the statistics of `split`, which improve on `threshold` where two levels overlap.
fn refine_threshold(split: &Split, threshold: f64, resolution: f64) -> Vec<f64> {
    let &Split { intra_median, inter_median, inter_spread, .. } = split;
    let midpoint = (intra_median + inter_median) / 2.0;
    let mut candidates = [1.0, 2.5].map(|multiple| (inter_median - multiple * inter_spread).max(midpoint)).to_vec();
    candidates.dedup();
    candidates.retain(|candidate| {
        (candidate - threshold).abs() > inter_spread / 8.0 && inter_median - candidate > resolution / 2.0
    });
    candidates
}

/// Evaluates one partition per parent group. Returns `None` if they separate no pair, or every pair.
fn evaluate_split(graph: &ThresholdGraph, partitions: Vec<Vec<Group>>) -> Option<Split> {
    let (mut intra, mut inter) = (PairStatistics::default(), PairStatistics::default());
    for clusters in &partitions {
        for (cluster_index, cluster) in clusters.iter().enumerate() {
            for (item_index, &item) in cluster.iter().enumerate() {
                let row = graph.matrix.get_row(item);
                for &other in &cluster[..item_index] {
                    intra.add_pair(row[other], graph.threshold);
                }
                for other_cluster in &clusters[..cluster_index] {
                    for &other in other_cluster {
                        inter.add_pair(row[other], graph.threshold);
                    }
                }
            }
        }
    }
    let intra_median = intra.log_distances.estimate_quantile(0.5)?;
    let inter_median = inter.log_distances.estimate_quantile(0.5)?;
    let inter_spread = inter.log_distances.estimate_quantile(0.75)? - inter.log_distances.estimate_quantile(0.25)?;
    let (intra_count, inter_count) = (intra.pair_count(), inter.pair_count());
    let item_count = partitions.iter().flatten().map(Vec::len).sum::<usize>() as f64;

    let matches_graph = intra.edge_count >= 0.75 * intra_count && inter.edge_count <= 0.2 * inter_count;
    // Noise and erroneously small entries form clusters too, but these are few and tiny, and leave as many edges
    // between clusters as inside them.
    let has_large_clusters = intra_count >= 2.0 * item_count;
    let is_well_separated = intra_count >= (0.03 * inter_count).min(item_count / 4.0)
        && inter_median - intra_median >= 3.0 * inter_spread
        && (inter.edge_count <= intra_count / 4.0 || intra_count >= 0.9 * item_count);
    let is_significant = matches_graph && (has_large_clusters || is_well_separated);
    let clusters = partitions.into_iter().flatten().collect();
    Some(Split { clusters, intra_median, inter_median, inter_spread, is_significant })
}

#[derive(Default)]
struct PairStatistics {
    log_distances: StreamSample,
    /// The number of pairs below the threshold.
    edge_count: f64,
}

impl PairStatistics {
    fn add_pair(&mut self, log_distance: f32, threshold: f32) {
        self.log_distances.push(log_distance.into());
        self.edge_count += f64::from(u8::from(log_distance < threshold));
    }

    fn pair_count(&self) -> f64 {
        self.log_distances.get_stream_length() as f64
    }
}
