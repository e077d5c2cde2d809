//! Survivor selection.

use std::f64::consts::PI;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Individual, Rng};

/// The scheme that selects the survivors of a generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    /// A child replaces its parent if it passes a Metropolis test against the best cost, at a falling temperature.
    Annealing,
    /// Of two parents and their children, the better parent and the better child survive.
    Family,
    /// Parents and children compete, and the best that keep a minimum distance from each other survive.
    Diverse,
}

/// Returns the temperature of the published cosine schedule. Its factor of 0.6 makes it begin above `start`.
pub(super) fn compute_temperature(start: f64, end: f64, budget_fraction: f64) -> f64 {
    0.6 * (1.0 + (budget_fraction * PI).cos()) * (start - end) + end
}

/// Returns true with probability `min(1, exp(-cost_increase / temperature))`.
pub(super) fn passes_metropolis_test(cost_increase: f64, temperature: f64, rng: &mut Rng) -> bool {
    cost_increase < 0.0 || rng.random::<f64>() < (-cost_increase / temperature).exp()
}

/// Selects up to `survivor_count` of `candidates`, which are sorted by ascending cost.
///
/// Each step takes the best candidate that is farther than `radius` from every survivor, or else the farthest one.
/// Two candidates at distance 0 never both survive.
pub(super) fn select_diverse_survivors(
    mut candidates: Vec<Individual>,
    survivor_count: usize,
    radius: f64,
    distance: impl Fn(&Individual, &Individual) -> f64,
) -> Vec<Individual> {
    let mut survivors = Vec::with_capacity(survivor_count);
    // Each candidate's distance to its nearest survivor.
    let mut min_distances = vec![f64::INFINITY; candidates.len()];
    while survivors.len() < survivor_count {
        let find_farthest =
            || (0..min_distances.len()).rev().max_by(|&a, &b| min_distances[a].total_cmp(&min_distances[b]));
        let next = min_distances.iter().position(|&min_distance| min_distance > radius).or_else(find_farthest);
        let Some(index) = next.filter(|&index| min_distances[index] > 0.0) else { break };
        min_distances.remove(index);
        let survivor = candidates.remove(index);
        for (min_distance, candidate) in min_distances.iter_mut().zip(&candidates) {
            // With a radius of 0 only duplicates matter, and those have equal costs.
            if radius > 0.0 || candidate.cost == survivor.cost {
                *min_distance = min_distance.min(distance(&survivor, candidate));
            }
        }
        survivors.push(survivor);
    }
    survivors
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn temperature_follows_published_schedule() {
        for (budget_fraction, expected) in [(0.0, 118.0), (0.5, 64.0), (1.0, 10.0)] {
            assert!((compute_temperature(100.0, 10.0, budget_fraction) - expected).abs() < 1e-9);
        }
    }

    #[test]
    fn accepts_worse_child_with_boltzmann_probability() {
        let mut rng = Rng::seed_from_u64(1);
        let accepted_count = (0..50_000).filter(|_| passes_metropolis_test(20.0, 10.0, &mut rng)).count();
        assert!((accepted_count as f64 / 50_000.0 - (-2.0f64).exp()).abs() < 0.01);
        assert!((0..100).all(|_| passes_metropolis_test(-1e-9, 1e-30, &mut rng)));
    }

    #[test]
    fn prefers_distant_candidate_to_better_one_within_radius() {
        let [best, near, far] =
            [(0, 1.0), (1, 2.0), (9, 3.0)].map(|(gene, cost)| Individual { genes: vec![gene], cost });
        let distance = |a: &Individual, b: &Individual| f64::from(a.genes[0].abs_diff(b.genes[0]));
        let candidates = vec![best.clone(), best.clone(), near.clone(), far.clone()];
        assert_eq!(select_diverse_survivors(candidates.clone(), 2, 2.0, distance), [best.clone(), far.clone()]);
        assert_eq!(select_diverse_survivors(candidates, 4, 0.0, distance), [best, near, far]);
    }
}
