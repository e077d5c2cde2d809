//! Parent selection.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Individual, Rng};

/// The scheme that selects parents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    /// Roulette-wheel selection: the probability is proportional to 1 / cost.
    Roulette,
    /// Linear ranking: the probability falls linearly from the best individual to the worst.
    Rank,
    /// Tournament selection: the best of `tournament_size` uniform samples.
    Tournament,
}

/// Samples parent indices from a population that is sorted by ascending cost.
pub(super) struct ParentSelector {
    cumulative_weights: Vec<f64>,
    samples_per_parent: usize,
}

impl ParentSelector {
    pub fn new(selection: Selection, tournament_size: usize, population: &[Individual]) -> Self {
        let best_cost = population[0].cost.max(f64::MIN_POSITIVE);
        let mut total_weight = 0.0;
        let cumulative_weights = population.iter().enumerate().map(|(index, individual)| {
            total_weight += match selection {
                Selection::Roulette => best_cost / individual.cost.max(best_cost),
                Selection::Rank => (population.len() - index) as f64,
                Selection::Tournament => 1.0,
            };
            total_weight
        });
        Self {
            cumulative_weights: cumulative_weights.collect(),
            samples_per_parent: if selection == Selection::Tournament { tournament_size } else { 1 },
        }
    }

    /// Selects two parents independently, so they may be the same individual.
    pub fn select_pair(&self, rng: &mut Rng) -> [usize; 2] {
        [self.select_parent(rng), self.select_parent(rng)]
    }

    fn select_parent(&self, rng: &mut Rng) -> usize {
        let last_index = self.cumulative_weights.len() - 1;
        let samples = (0..self.samples_per_parent).map(|_| {
            let threshold = rng.random::<f64>() * self.cumulative_weights[last_index];
            self.cumulative_weights.partition_point(|&weight| weight <= threshold)
        });
        samples.fold(last_index, usize::min)
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn selection_frequencies_match_documented_probabilities() {
        let population = [1.0, 2.0, 4.0].map(|cost| Individual { genes: vec![], cost });
        for (selection, probabilities) in [
            (Selection::Roulette, [4.0 / 7.0, 2.0 / 7.0, 1.0 / 7.0]),
            (Selection::Rank, [3.0 / 6.0, 2.0 / 6.0, 1.0 / 6.0]),
            (Selection::Tournament, [5.0 / 9.0, 3.0 / 9.0, 1.0 / 9.0]),
        ] {
            let selector = ParentSelector::new(selection, 2, &population);
            let mut rng = Rng::seed_from_u64(1);
            let mut frequencies = [0.0f64; 3];
            for _ in 0..50_000 {
                frequencies[selector.select_parent(&mut rng)] += 1.0 / 50_000.0;
            }
            for (frequency, expected) in frequencies.into_iter().zip(probabilities) {
                assert!((frequency - expected).abs() < 0.01, "{selection:?}: {frequencies:?}");
            }
        }
    }
}
