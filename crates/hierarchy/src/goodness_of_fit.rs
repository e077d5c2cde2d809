//! Compares a hierarchy with measured distances, and identifies the outliers.

use std::collections::HashSet;

use gamap_model::machine::{Fit, Outlier, round_measurement};

use crate::{
    hierarchy::Hierarchy,
    item::{ItemId, ItemPair},
    statistics::{StreamSample, compute_quantile},
};

const MAX_REPORTED_OUTLIERS: usize = 8;
/// Slow pairs beyond this many are counted, but are not candidates for the reported outliers.
const MAX_STORED_SLOW_PAIRS: usize = 1 << 20;
/// Keeps ratios finite where the expected distance is 0.
pub(crate) const MAX_RATIO: f64 = 1e9;

/// The goodness of fit of a hierarchy.
#[derive(Clone, Debug, PartialEq)]
pub struct FitResult {
    /// The median distance at each level.
    pub distances: Vec<f64>,
    /// The error and the outliers over all levels.
    pub fit: Fit,
}

struct SlowPair {
    /// The lower item comes first.
    pair: ItemPair,
    /// The pair's distance divided by its level's median.
    factor: f64,
}

impl Hierarchy {
    /// Evaluates the hierarchy against the `distances` of some pairs. `format_item` names an item in an outlier.
    pub fn evaluate_fit(
        &self,
        distances: impl Iterator<Item = (ItemPair, f64)> + Clone,
        format_item: &dyn Fn(ItemId) -> String,
    ) -> FitResult {
        let medians = self.compute_level_medians(distances.clone());
        let mut errors = StreamSample::default();
        let (mut slow_pairs, mut slow_pair_count) = (Vec::new(), 0);
        let mut pair_counts = vec![0; self.item_count()];
        for ((a, b), distance) in distances {
            let expected = medians[self.find_lowest_common_level(a, b)];
            let factor = if distance == expected { 1.0 } else { (distance / expected).min(MAX_RATIO) };
            errors.push((factor - 1.0).abs());
            pair_counts[a] += 1;
            pair_counts[b] += 1;
            if factor >= Outlier::MIN_SLOWDOWN_FACTOR {
                slow_pair_count += 1;
                if slow_pairs.len() < MAX_STORED_SLOW_PAIRS {
                    slow_pairs.push(SlowPair { pair: (a.min(b), a.max(b)), factor });
                }
            }
        }
        let median_error = errors.estimate_quantile(0.5).map_or(0.0, round_measurement);
        let mut outliers = self.find_remote_groups(&medians, format_item);
        outliers.extend(find_slow_items_and_links(slow_pairs, &pair_counts, format_item));
        outliers.truncate(MAX_REPORTED_OUTLIERS);
        let fit = Fit { pair_count: errors.get_stream_length(), median_error, slow_pair_count, outliers };
        FitResult { distances: medians, fit }
    }

    /// Returns the median distance at each level. A level without pairs inherits that of the level below.
    fn compute_level_medians(&self, distances: impl Iterator<Item = (ItemPair, f64)>) -> Vec<f64> {
        let mut samples: Vec<StreamSample> = self.levels.iter().map(|_| StreamSample::default()).collect();
        for ((a, b), distance) in distances {
            samples[self.find_lowest_common_level(a, b)].push(distance);
        }
        let mut medians: Vec<f64> = Vec::new();
        for sample in &mut samples {
            let inner_median = medians.last().copied().unwrap_or(0.0);
            medians.push(sample.estimate_quantile(0.5).unwrap_or(inner_median));
        }
        medians
    }

    /// A group that is slow to all others forms an outer level with the rest. Returns the minority side of each
    /// such level, where the majority has at least three quarters of the items.
    fn find_remote_groups(&self, medians: &[f64], format_item: &dyn Fn(ItemId) -> String) -> Vec<Outlier> {
        let mut remote_groups = Vec::new();
        let mut level = self.levels.len() - 1;
        while level > 0 {
            let count_items = |siblings: &Vec<Vec<ItemId>>| siblings.iter().map(Vec::len).sum::<usize>();
            let mut siblings = self.get_sibling_sets(level).into_iter().max_by_key(count_items).unwrap_or_default();
            siblings.sort_by_key(Vec::len);
            let majority_size = siblings.pop().map_or(0, |largest| largest.len());
            if 4 * majority_size < 3 * self.item_count() {
                break;
            }
            remote_groups.extend(siblings.into_iter().map(|group| (group, medians[level])));
            level -= 1;
        }
        let mut outliers = Vec::new();
        for (group, distance) in remote_groups {
            let factor = round_measurement((distance / medians[level]).min(MAX_RATIO));
            if factor >= Outlier::MIN_SLOWDOWN_FACTOR {
                let component = match group.len() - 1 {
                    0 => format_item(group[0]),
                    other_count => format!("{} and the {other_count} nearest it", format_item(group[0])),
                };
                outliers.push(Outlier { component, factor });
            }
        }
        outliers
    }
}

/// Returns the items that are slow in most of their `pair_counts` pairs, then the slowest of the remaining pairs.
fn find_slow_items_and_links(
    mut slow_pairs: Vec<SlowPair>,
    pair_counts: &[usize],
    format_item: &dyn Fn(ItemId) -> String,
) -> Vec<Outlier> {
    let mut factors = vec![Vec::new(); pair_counts.len()];
    for &SlowPair { pair: (a, b), factor } in &slow_pairs {
        factors[a].push(factor);
        factors[b].push(factor);
    }
    let mut is_slow_item = vec![false; pair_counts.len()];
    let mut outliers = Vec::new();
    for (item, factors) in ItemId::iter_range(pair_counts.len()).zip(&mut factors) {
        if factors.len() > 1 && 2 * factors.len() > pair_counts[item] {
            is_slow_item[item] = true;
            let factor = round_measurement(compute_quantile(factors, 0.5));
            outliers.push(Outlier { component: format_item(item), factor });
        }
    }
    outliers.sort_by(|a, b| b.factor.total_cmp(&a.factor));

    slow_pairs.retain(|&SlowPair { pair: (a, b), .. }| !is_slow_item[a] && !is_slow_item[b]);
    slow_pairs.sort_unstable_by(|a, b| b.factor.total_cmp(&a.factor).then(a.pair.cmp(&b.pair)));
    let mut seen_pairs = HashSet::new();
    let distinct_pairs = slow_pairs.into_iter().filter(|slow| seen_pairs.insert(slow.pair));
    outliers.extend(distinct_pairs.take(MAX_REPORTED_OUTLIERS).map(|SlowPair { pair: (a, b), factor }| Outlier {
        component: format!("the link between {} and {}", format_item(a), format_item(b)),
        factor: round_measurement(factor),
    }));
    outliers
}
