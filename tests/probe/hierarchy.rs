//! Hierarchy inference from distance matrices.

use gamap_hierarchy::fit_hierarchy;
use gamap_io::files::VersionedJson;
use gamap_model::{ErrorKind, Machine};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use crate::support::{assert_error, get_distance, iter_all_pairs, iter_distinct_pairs};

/// A reference tree, independent of the code under test.
struct ReferenceTree {
    /// The child indices from the root to each unit.
    paths: Vec<Vec<usize>>,
    /// Indexed by the depth of the lowest common ancestor.
    distances: Vec<f64>,
}

impl ReferenceTree {
    /// Generates a tree with shuffled units. Each group's child count is drawn from its range, outermost first.
    fn generate_irregular(fan_out_ranges: &[(usize, usize)], distances: &[f64], rng: &mut SmallRng) -> Self {
        let mut paths = vec![Vec::new()];
        for &(min_count, max_count) in fan_out_ranges {
            let mut child_paths = Vec::new();
            for path in &paths {
                let child_count = rng.random_range(min_count..=max_count);
                child_paths.extend((0..child_count).map(|child| [&path[..], &[child]].concat()));
            }
            paths = child_paths;
        }
        paths.shuffle(rng);
        Self { paths, distances: distances.to_vec() }
    }

    fn get_distance(&self, a: usize, b: usize) -> f64 {
        let common_depth = self.paths[a].iter().zip(&self.paths[b]).take_while(|(a, b)| a == b).count();
        self.distances.get(common_depth).copied().unwrap_or(0.0)
    }

    /// Builds a symmetric matrix in which each distance is multiplied by `get_factor`.
    fn build_matrix(&self, mut get_factor: impl FnMut(usize, usize) -> f64) -> Machine {
        let size = self.paths.len();
        let mut distances = vec![0.0; size * size];
        for (a, b) in iter_distinct_pairs(size) {
            distances[a * size + b] = self.get_distance(a, b) * get_factor(a, b);
            distances[b * size + a] = distances[a * size + b];
        }
        Machine::from_distances(size, distances).unwrap()
    }

    /// Counts the pairs whose distance in `fitted` has a relative error above 10%.
    fn count_misfitted_pairs(&self, fitted: &Machine) -> usize {
        let is_accurate = |(a, b)| (get_distance(fitted, a, b) / self.get_distance(a, b) - 1.0).abs() <= 0.1;
        iter_distinct_pairs(self.paths.len()).filter(|&pair| !is_accurate(pair)).count()
    }
}

/// Samples normal noise with a standard deviation of 15%. One sample in 100 is also scaled up or down by 5 to 50.
fn sample_noise_factor(rng: &mut SmallRng) -> f64 {
    let normal = (0..4).map(|_| rng.random_range(-1.0..1.0)).sum::<f64>() * 0.75f64.sqrt();
    let outlier_factor = rng.random_range(5.0..50.0f64).powi(if rng.random() { 1 } else { -1 });
    (1.0 + 0.15 * normal) * if rng.random_bool(0.01) { outlier_factor } else { 1.0 }
}

fn fit_matrix(size: usize, mut get_entry: impl FnMut(usize, usize) -> f64) -> Option<Machine> {
    let distances = iter_all_pairs(size).map(|(a, b)| get_entry(a, b)).collect();
    fit_hierarchy(&Machine::from_distances(size, distances).unwrap())
}

#[test]
fn recovers_noiseless_trees_exactly() {
    let list_levels = |machine: &Machine| {
        machine.levels.iter().map(|level| (level.distance, level.groups.clone())).collect::<Vec<_>>()
    };
    for shape in ["tree:2x2:1,2", "tree:4x2x3x2:1,3,10,30", "tree:2x2x2x2x2:10,11,12,13,14", "tree:5:7", "tree:4x3:0,1"]
    {
        let tree = Machine::from_shape(shape).unwrap();
        let fitted = fit_matrix(tree.unit_count, |a, b| get_distance(&tree, a, b)).expect(shape);
        assert_eq!(list_levels(&fitted), list_levels(&tree), "{shape}");
        assert_eq!(fitted.fit.unwrap().median_error, 0.0);
    }
}

#[test]
fn recovers_irregular_trees_despite_noise_and_outliers() {
    let cases: [(&[_], &[_]); 7] = [
        (&[(8, 8), (2, 2), (16, 16)], &[10.0, 3.0, 1.0]),
        (&[(3, 3), (2, 7), (1, 2), (8, 16)], &[30.0, 10.0, 3.0, 1.0]),
        (&[(2, 2), (3, 9), (4, 12)], &[6.0, 3.0, 1.5]),
        (&[(40, 40), (6, 8)], &[4.0, 1.0]),
        (&[(16, 16), (16, 16)], &[3.0, 2.0]),
        (&[(64, 64), (4, 4)], &[10.0, 1.0]),
        (&[(4, 4), (4, 4), (2, 2), (8, 8)], &[5.0, 3.0, 2.0, 1.0]),
    ];
    for (seed, (fan_out_ranges, distances)) in (0..21).zip(cases.iter().cycle()) {
        let mut rng = SmallRng::seed_from_u64(seed);
        let tree = ReferenceTree::generate_irregular(fan_out_ranges, distances, &mut rng);
        let matrix = tree.build_matrix(|_, _| sample_noise_factor(&mut rng));
        let fitted = fit_hierarchy(&matrix).unwrap_or_else(|| panic!("no hierarchy for seed {seed}"));
        fitted.check_invariants().unwrap();
        assert_eq!(fitted.levels.len(), distances.len(), "seed {seed}\n{}", fitted.format_summary());
        assert_eq!(tree.count_misfitted_pairs(&fitted), 0, "seed {seed}\n{}", fitted.format_summary());
    }
}

#[test]
fn reports_slow_units_and_links() {
    let mut rng = SmallRng::seed_from_u64(1);
    let tree = ReferenceTree::generate_irregular(&[(4, 4), (4, 4), (4, 4)], &[10.0, 3.0, 1.0], &mut rng);
    let get_slowdown = |a, b| match (a, b) {
        (17, _) | (_, 17) => 4.0,
        (40, 3) => 8.0,
        _ => 1.0,
    };
    let matrix = tree.build_matrix(|a, b| get_slowdown(a, b) * rng.random_range(0.95..1.05));
    let fit = fit_hierarchy(&matrix).unwrap().fit.unwrap();
    let outliers: Vec<_> = fit.outliers.iter().map(|outlier| (&*outlier.component, outlier.factor.round())).collect();
    assert_eq!(outliers, [("unit 17", 4.0), ("the link between unit 3 and unit 40", 8.0)]);
}

#[test]
fn finds_no_hierarchy_in_torus() {
    for sizes in ["8", "4x4", "3x3x3", "4x4x4", "8x8x4", "2x2x2x2x2x2", "20x10"] {
        let torus = Machine::from_shape(&format!("torus:{sizes}")).unwrap();
        for offset in [0.0, 10.0] {
            let fitted = fit_matrix(torus.unit_count, |a, b| offset + get_distance(&torus, a, b));
            assert_eq!(fitted.map(|fitted| fitted.format_summary()), None, "torus:{sizes} + {offset}");
        }
    }
}

#[test]
fn recovers_nodes_of_torus_and_keeps_their_distances() {
    let mut rng = SmallRng::seed_from_u64(3);
    // With an offset of 90, one more hop adds only 10% to the distance between nodes.
    for (shape, node_size, offset, noise) in [
        ("torus:4x4x4:node=4", 4, 0.0, 0.1),
        ("torus:6x3:node=4x2", 8, 0.0, 0.0),
        ("torus:8x4:node=8", 8, 90.0, 0.0),
        ("torus:8x4:node=8", 8, 90.0, 0.1),
    ] {
        let torus = Machine::from_shape(shape).unwrap();
        let get_expected =
            |a, b| get_distance(&torus, a, b) + if a / node_size == b / node_size { 0.0 } else { offset };
        let get_noisy = |a, b| get_expected(a, b) * (1.0 + noise * rng.random_range(-1.0..1.0));
        let fitted = fit_matrix(torus.unit_count, get_noisy).expect(shape);
        fitted.check_invariants().unwrap();
        assert_eq!(fitted.levels.len(), torus.levels.len(), "{}", fitted.format_summary());
        assert!(fitted.fabric.is_some(), "{}", fitted.format_summary());
        for (a, b) in iter_all_pairs(torus.unit_count) {
            let (actual, expected) = (get_distance(&fitted, a, b), get_expected(a, b));
            assert!(
                (actual - expected).abs() <= noise * expected,
                "{shape}, {a} to {b}: {actual}; expected {expected}"
            );
        }
    }
}

#[test]
fn extreme_entries_yield_valid_machine_or_none() {
    let mut rng = SmallRng::seed_from_u64(2);
    let values = [0.0, 0.0, 1.0, 2.0, 2.1, 1e-320, 1e300, f64::MAX, 7.0];
    let mut fitted_count = 0;
    for _ in 0..2000 {
        let (size, value_count) = (rng.random_range(1..10), rng.random_range(1..=values.len()));
        if let Some(fitted) = fit_matrix(size, |_, _| values[rng.random_range(0..value_count)]) {
            fitted.check_invariants().unwrap();
            assert_eq!(fitted.unit_count, size);
            fitted_count += 1;
        }
    }
    assert!((100..1900).contains(&fitted_count), "{fitted_count} of 2000 fitted; expected both outcomes to be common");
}

#[test]
fn rejects_invalid_matrix_with_row_and_column() {
    for (distances, kind, message) in [
        (&[0.0, 1.0, f64::NAN, 0.0][..], ErrorKind::InvalidValue, "row 2, column 1: distance is NaN"),
        (&[0.0, -1.0, 1.0, 0.0], ErrorKind::InvalidValue, "row 1, column 2: distance is -1"),
        (&[0.0, 1.0, 1.0], ErrorKind::Inconsistent, "expected 2 rows of 2 distances"),
    ] {
        assert_error(Machine::from_distances(2, distances.to_vec()), kind, message);
    }
}
