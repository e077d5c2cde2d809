//! Measures each level's latency and bandwidth on isolated pairs, and converts links to distances.

use gamap_hierarchy::{Group, Hierarchy, ItemPair, collect_quantile};
use gamap_model::{Machine, Result, machine::Link};
use rand::seq::{IndexedRandom, SliceRandom};

use crate::session::{MessageSize, Session};

/// Two levels whose distances differ by this ratio are distinct, regardless of noise.
const CONCLUSIVE_DISTANCE_RATIO: f64 = 3.0;
/// The minimum ratio between the distances of two levels.
const MIN_DISTANCE_RATIO: f64 = 1.08;
/// The minimum ratio for a level that separates only single nodes from the rest. Below it, they may just be slow.
const MIN_SINGLETON_DISTANCE_RATIO: f64 = 1.4;
/// The number of pairs that are measured again to estimate repeatability.
const REPEATABILITY_PAIR_COUNT: usize = 15;

/// The minimum latency and maximum bandwidth of a machine, by which distances are normalized.
#[derive(Clone, Copy)]
pub(crate) struct DistanceScale(Link);

impl DistanceScale {
    pub fn from_links<'a>(links: impl IntoIterator<Item = &'a Link>) -> Self {
        let mut best = Link { latency: f64::INFINITY, bandwidth: 0.0 };
        for link in links {
            best = Link { latency: best.latency.min(link.latency), bandwidth: best.bandwidth.max(link.bandwidth) };
        }
        Self(best)
    }

    /// Returns H: the mean of the normalized latency and the normalized time per byte.
    pub fn compute_distance(self, link: Link) -> f64 {
        (link.latency / self.0.latency + self.0.bandwidth / link.bandwidth) / 2.0
    }
}

struct SampledPair {
    pair: ItemPair,
    /// Indexed by [`MessageSize`]. It covers only times taken after sampling, so it has no selection bias.
    min_times: [f64; 2],
}

/// Random pairs with the same lowest common level.
struct LevelSample {
    pairs: Vec<SampledPair>,
}

impl LevelSample {
    /// Samples pairs from different children of a group of `level`. It is empty if no group has two children.
    fn from_level(session: &mut Session, hierarchy: &Hierarchy, level: usize) -> Self {
        let mut sibling_sets = hierarchy.get_sibling_sets(level);
        sibling_sets.retain(|siblings| siblings.len() > 1);
        sibling_sets.shuffle(&mut session.rng);
        let pair_count = if session.settings.minimize_traffic { 3 } else { 7 };
        let mut pairs = Vec::new();
        for siblings in sibling_sets.iter().cycle().take(pair_count) {
            let children: Vec<&Group> = siblings.sample(&mut session.rng, 2).collect();
            let mut sample_item = |child: &Group| child.choose(&mut session.rng).copied().unwrap_or_default();
            let pair = (sample_item(children[0]), sample_item(children[1]));
            pairs.push(SampledPair { pair, min_times: [f64::INFINITY; 2] });
        }
        Self { pairs }
    }

    /// Returns the median link of the pairs, from all their measurements.
    fn compute_link(&self, session: &Session) -> Option<Link> {
        let links: Vec<Link> = self.pairs.iter().filter_map(|sampled| session.get_link(sampled.pair)).collect();
        compute_median_link(&links)
    }

    /// Whether the distance of `outer` exceeds this sample's by more than noise, and by at least `min_ratio`.
    fn is_nearer_than(&self, outer: &Self, session: &Session, min_ratio: f64) -> bool {
        let (Some(inner_link), Some(outer_link)) = (self.compute_link(session), outer.compute_link(session)) else {
            return false;
        };
        let scale = DistanceScale(inner_link);
        let compute_quantile = |sample: &Self, fraction| {
            let times = sample.pairs.iter().map(|sampled| sampled.min_times);
            let distances = times.map(|[small, large]| scale.compute_distance(session.compute_link(small, large)));
            collect_quantile(distances, fraction).expect("a sample with a link has at least one pair")
        };
        let is_separated = compute_quantile(outer, 0.2) > compute_quantile(self, 0.65)
            && compute_quantile(outer, 0.5) >= min_ratio * compute_quantile(self, 0.5);
        is_separated || scale.compute_distance(outer_link) >= CONCLUSIVE_DISTANCE_RATIO
    }
}

/// Samples and measures every level. The levels are interleaved, so that a transient disturbance affects all equally.
fn measure_level_samples(session: &mut Session, hierarchy: &Hierarchy) -> Result<Vec<LevelSample>> {
    let mut samples: Vec<LevelSample> =
        (0..hierarchy.levels.len()).map(|level| LevelSample::from_level(session, hierarchy, level)).collect();
    let pair_count = samples.iter().map(|sample| sample.pairs.len()).max().unwrap_or(0);
    let step_count = if session.settings.minimize_traffic { pair_count } else { 2 * pair_count };
    session.begin_stage("measuring levels", step_count);
    for step in 0..step_count {
        if step > 0 && session.has_probe_timed_out() {
            break;
        }
        for sampled in samples.iter_mut().filter_map(|sample| sample.pairs.get_mut(step % pair_count)) {
            for (size, min_time) in MessageSize::ALL.into_iter().zip(&mut sampled.min_times) {
                *min_time = session.measure_in_isolation(sampled.pair, size)?.min(*min_time);
            }
        }
        session.advance_progress(1);
    }
    for sample in &mut samples {
        sample.pairs.retain(|sampled| sampled.min_times[0].is_finite());
    }
    Ok(samples)
}

/// Returns the median latency and the median bandwidth of `links`.
fn compute_median_link(links: &[Link]) -> Option<Link> {
    Some(Link {
        latency: collect_quantile(links.iter().map(|link| link.latency), 0.5)?,
        bandwidth: collect_quantile(links.iter().map(|link| link.bandwidth), 0.5)?,
    })
}

/// Returns the link of each level of a node hierarchy, after removing the levels that new measurements do not confirm.
pub(crate) fn measure_network_links(
    session: &mut Session,
    hierarchy: &mut Hierarchy,
    resolution: f64,
) -> Result<Vec<Link>> {
    let mut samples = measure_level_samples(session, hierarchy)?;
    for outer in (1..samples.len()).rev() {
        let inner = outer - 1;
        let separates_groups = |siblings: &Vec<Group>| siblings.iter().filter(|child| child.len() > 1).count() > 1;
        let min_ratio = if hierarchy.get_sibling_sets(outer).iter().any(separates_groups) {
            MIN_DISTANCE_RATIO
        } else {
            MIN_SINGLETON_DISTANCE_RATIO
        };
        if !samples[inner].is_nearer_than(&samples[outer], session, (resolution / 2.0).exp().max(min_ratio)) {
            hierarchy.levels.remove(inner);
            let removed = samples.remove(inner);
            samples[inner].pairs.extend(removed.pairs);
        }
    }
    Ok(samples.iter().filter_map(|sample| sample.compute_link(session)).collect())
}

/// Measures some of `pairs` again, and returns their median deviation from the earlier minimum, as a relative error
/// in H. Differences between pairs that are not well above this error are noise.
pub(crate) fn measure_repeatability_error(
    session: &mut Session,
    pairs: &[ItemPair],
    sizes: &[MessageSize],
) -> Result<f64> {
    let sampled_pairs: Vec<ItemPair> = pairs.sample(&mut session.rng, REPEATABILITY_PAIR_COUNT).copied().collect();
    let mut errors = Vec::new();
    for pair in sampled_pairs {
        if session.has_probe_timed_out() {
            break;
        }
        let mut error = 0.0;
        for &size in sizes {
            let Some(earlier_time) = session.get_min_time(pair, size) else { continue };
            let time = session.measure_in_isolation(pair, size)?.min(session.measure_in_isolation(pair, size)?);
            error += (time / earlier_time - 1.0).abs() / 2.0;
        }
        errors.push(error);
    }
    Ok(collect_quantile(errors, 0.5).unwrap_or(0.0))
}

/// Returns the link of each of the first `node_depth` levels, or `None` for one that is no pair's lowest common level.
pub(crate) fn measure_intra_node_links(
    session: &mut Session,
    machine: &Machine,
    node_depth: usize,
) -> Result<Vec<Option<Link>>> {
    let label_items = |depth| {
        let group_of_unit = machine.get_groups_at_depth(depth);
        session.units.iter().map(|unit| group_of_unit[unit.to_usize()]).collect()
    };
    let hierarchy = Hierarchy { levels: (1..=node_depth).map(label_items).collect() };
    measure_level_samples(session, &hierarchy)?;
    // Every measured pair contributes, not only the samples, so that `all_pairs` improves the estimate.
    let mut links_by_level = vec![Vec::new(); node_depth];
    for ((a, b), _) in session.iter_min_times(MessageSize::Large) {
        if let Some(links) = links_by_level.get_mut(hierarchy.find_lowest_common_level(a, b)) {
            links.extend(session.get_link((a, b)));
        }
    }
    Ok(links_by_level.iter().map(|links| compute_median_link(links)).collect())
}
