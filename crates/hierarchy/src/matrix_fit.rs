//! Converts a machine that is only a distance matrix into an equivalent hierarchical machine.

use gamap_model::machine::{Fabric, LevelKind, LinkSpeeds, Machine};

use crate::{
    goodness_of_fit::{FitResult, MAX_RATIO},
    hierarchy::Hierarchy,
    item::{Group, ItemId},
    statistics::{collect_quantile, compute_quantile},
};

/// The minimum difference between the log distances of two levels.
const RESOLUTION: f64 = 0.05;
/// The maximum median relative error of a level. Noise with a standard deviation of 15% gives 0.1.
const MAX_MEDIAN_ERROR: f64 = 0.18;
/// The maximum part of that error that is common to all entries between two groups. More is structure, not noise.
const MAX_SYSTEMATIC_ERROR: f64 = 0.05;
/// The minimum ratio of inter-group to intra-group distance where a matrix connects the groups. It rejects
/// arbitrary patches of a torus.
const MIN_SEPARATION_RATIO: f64 = 2.5;
/// The number of sibling pairs sampled to test a level.
const LEVEL_SAMPLE_COUNT: usize = 3000;
/// The number of entries whose median is the distance between two groups.
const GROUP_DISTANCE_SAMPLE_COUNT: usize = 15;
/// The upper quartile of normally distributed absolute errors, divided by their median.
const QUARTILE_TO_MEDIAN_RATIO: f64 = 1.7;

/// Fits a hierarchy to a machine that has only a matrix. The result keeps the unit indices and has a [`Machine::fit`].
///
/// If only the inner levels fit, as for many-core nodes on a torus, a smaller matrix connects their groups. Returns
/// `None` if no level fits, and for any other kind of machine.
pub fn fit_hierarchy(machine: &Machine) -> Option<Machine> {
    let (Some(Fabric::Matrix { size, distances }), []) = (&machine.fabric, &machine.levels[..]) else { return None };
    let mut sampler = MatrixSampler { size: *size, distances, rng_state: 0 };
    let mut hierarchy = Hierarchy::from_matrix(*size, distances, RESOLUTION);
    let statistics = sampler.remove_indistinct_levels(&mut hierarchy);
    let fitting_levels = &statistics[..count_fitting_levels(&statistics)];
    let (depth, fabric) = fitting_levels.iter().enumerate().rev().find_map(|(level, statistics)| {
        let groups = hierarchy.get_groups(level);
        let (fabric, min_distance) = sampler.build_group_matrix(&groups);
        let is_separated = min_distance >= MIN_SEPARATION_RATIO * statistics.median;
        is_separated.then_some((level + 1, (groups.len() > 1).then_some(fabric)))
    })?;

    let labels = &hierarchy.levels[depth - 1];
    let entries_within_groups = ItemId::iter_range(*size).zip(distances.chunks(*size)).flat_map(|(from, row)| {
        let columns = ItemId::iter_range(row.len()).filter(move |&to| to != from && labels[to] == labels[from]);
        columns.map(move |to| ((from, to), row[to]))
    });
    let FitResult { distances: level_distances, fit } =
        hierarchy.evaluate_fit(entries_within_groups, &|unit| format!("unit {unit}"));
    if !level_distances.is_sorted() {
        return None;
    }
    // A matrix specifies no speeds, but every level requires a link.
    let link = LinkSpeeds::default().network_link;
    let distances_and_links = level_distances[..depth].iter().map(|&distance| (distance, link));
    Some(Machine {
        unit_count: machine.unit_count,
        levels: hierarchy.build_machine_levels(LevelKind::Group, distances_and_links),
        fabric,
        hosts: machine.hosts.clone(),
        bindings: machine.bindings.clone(),
        fit: Some(fit),
        ..Machine::default()
    })
}

/// The distribution of one level's entries. Errors are relative to the median.
struct LevelStatistics {
    median: f64,
    median_error: f64,
    systematic_error: f64,
}

/// Counts the levels that fit their entries, from the innermost up to the first that does not.
fn count_fitting_levels(levels: &[LevelStatistics]) -> usize {
    let [innermost, outer_levels @ ..] = levels else { return 0 };
    // Any noisy entries have a median, so the innermost level must also be well separated from the next.
    let max_error = outer_levels.first().map_or(0.0, |next| (next.median / innermost.median).ln() / 3.0);
    if innermost.median_error <= max_error.min(MAX_MEDIAN_ERROR) {
        let fits = |level: &&LevelStatistics| {
            level.median_error <= MAX_MEDIAN_ERROR && level.systematic_error <= MAX_SYSTEMATIC_ERROR
        };
        1 + outer_levels.iter().take_while(fits).count()
    } else {
        0
    }
}

/// Samples the entries of a matrix with a fixed linear congruential generator, so results are reproducible.
struct MatrixSampler<'a> {
    size: usize,
    distances: &'a [f64],
    rng_state: u64,
}

impl MatrixSampler<'_> {
    fn sample_index(&mut self, count: usize) -> usize {
        self.rng_state = self.rng_state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.rng_state >> 33) as usize % count
    }

    /// Samples two entries from `sources` to `targets`. They are distinct unless both sets have one item.
    fn sample_entry_pair(&mut self, sources: &[ItemId], targets: &[ItemId]) -> [f64; 2] {
        let (source_index, target_index) = (self.sample_index(sources.len()), self.sample_index(targets.len()));
        [0, 1].map(|offset| {
            let source = sources[(source_index + offset) % sources.len()];
            let target = targets[(target_index + offset) % targets.len()];
            self.distances[source.to_usize() * self.size + target.to_usize()]
        })
    }

    /// Removes each level whose median is within noise of the next level's, and returns the statistics of the rest.
    ///
    /// A unit that was not clustered with its group creates such a level.
    fn remove_indistinct_levels(&mut self, hierarchy: &mut Hierarchy) -> Vec<LevelStatistics> {
        loop {
            let levels: Vec<LevelStatistics> =
                (0..hierarchy.levels.len()).map_while(|level| self.sample_level(hierarchy, level)).collect();
            let indistinct_level = levels.array_windows().position(|[inner, outer]| {
                outer.median < inner.median * (1.0 + RESOLUTION.max(2.0 * inner.median_error.min(MAX_MEDIAN_ERROR)))
            });
            let Some(level) = indistinct_level else { return levels };
            hierarchy.levels.remove(level);
        }
    }

    /// Returns `None` if no group of `level` has two children.
    fn sample_level(&mut self, hierarchy: &Hierarchy, level: usize) -> Option<LevelStatistics> {
        let mut sibling_sets = hierarchy.get_sibling_sets(level);
        sibling_sets.retain(|siblings| siblings.len() > 1);
        let mut entry_pairs = Vec::new();
        let mut singleton_pair_count = 0;
        for siblings in sibling_sets.iter().cycle().take(LEVEL_SAMPLE_COUNT) {
            let source = self.sample_index(siblings.len());
            let target = (source + 1 + self.sample_index(siblings.len() - 1)) % siblings.len();
            singleton_pair_count += usize::from(siblings[source].len() == 1 && siblings[target].len() == 1);
            entry_pairs.push(self.sample_entry_pair(&siblings[source], &siblings[target]));
        }
        let median = collect_quantile(entry_pairs.iter().map(|&[entry, _]| entry), 0.5)?;
        let to_error = |entry: f64| if entry == median { 0.0 } else { (entry / median - 1.0).min(MAX_RATIO) };
        let errors = entry_pairs.iter().map(|entries| entries.map(to_error));
        // The upper quartile, unlike the median, detects errors that affect only half of the entries.
        let total_error = collect_quantile(errors.clone().map(|[a, _]| a.abs()), 0.75)?;
        // Two entries between the same siblings have the same systematic error, but independent noise. Two singletons
        // have only one entry, so they cannot separate the two.
        let common_error = collect_quantile(errors.clone().map(|[a, b]| (a + b).abs() / 2.0), 0.75)?;
        let noise = collect_quantile(errors.map(|[a, b]| (a - b).abs() / 2.0), 0.75)?;
        let systematic_error = if 8 * singleton_pair_count > entry_pairs.len() {
            0.0
        } else {
            (common_error * common_error - noise * noise).max(0.0).sqrt()
        };
        Some(LevelStatistics {
            median,
            median_error: total_error / QUARTILE_TO_MEDIAN_RATIO,
            systematic_error: systematic_error / QUARTILE_TO_MEDIAN_RATIO,
        })
    }

    /// Returns the matrix of distances between `groups`, and its minimum off-diagonal entry.
    fn build_group_matrix(&mut self, groups: &[Group]) -> (Fabric, f64) {
        let mut min_distance = f64::INFINITY;
        let mut distances = Vec::with_capacity(groups.len() * groups.len());
        for source in groups {
            for target in groups {
                let mut entries = [(); GROUP_DISTANCE_SAMPLE_COUNT].map(|()| self.sample_entry_pair(source, target)[0]);
                if source[0] == target[0] {
                    distances.push(0.0);
                } else {
                    let distance = compute_quantile(&mut entries, 0.5);
                    min_distance = min_distance.min(distance);
                    distances.push(distance);
                }
            }
        }
        (Fabric::Matrix { size: groups.len(), distances }, min_distance)
    }
}
