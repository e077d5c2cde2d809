//! The published operators of Nikitin and Nikitina (2002), which act on a bare assignment.

use rand::{Rng as _, RngExt};

use super::{Crossover, Mutation, sampling::sample_index};
use crate::ga::Rng;

/// Samples a processor for each task. `cumulative_weights` holds the prefix sums of the processors' weights.
pub fn sample_assignment(task_count: usize, cumulative_weights: &[f64], rng: &mut Rng) -> Vec<u32> {
    let last_index = cumulative_weights.len() - 1;
    let sample_processor = |_| {
        let threshold = rng.random::<f64>() * cumulative_weights[last_index];
        cumulative_weights[..last_index].partition_point(|&weight| weight <= threshold) as u32
    };
    (0..task_count).map(sample_processor).collect()
}

/// Applies one-point, two-point or uniform crossover in place.
pub fn cross_assignments(crossover: Crossover, first: &mut [u32], second: &mut [u32], rng: &mut Rng) {
    if crossover == Crossover::Uniform {
        // One draw decides 32 genes, and a masked XOR swaps them without a branch.
        for (first, second) in first.chunks_mut(32).zip(second.chunks_mut(32)) {
            let swap_mask = rng.next_u32();
            for (bit, (a, b)) in first.iter_mut().zip(second).enumerate() {
                let difference = (*a ^ *b) * (swap_mask >> bit & 1);
                *a ^= difference;
                *b ^= difference;
            }
        }
    } else {
        let [a, b] = [(); 2].map(|()| 1 + sample_index(rng, first.len() - 1));
        let swapped_range = if crossover == Crossover::OnePoint { a..first.len() } else { a.min(b)..a.max(b) };
        first[swapped_range.clone()].swap_with_slice(&mut second[swapped_range]);
    }
}

/// Moves or exchanges each gene with probability `rate`. It samples the geometric gaps between the mutated genes,
/// which is much faster than one draw per gene.
pub fn mutate_assignment(mutation: Mutation, rate: f64, processor_count: usize, genes: &mut [u32], rng: &mut Rng) {
    let log_keep_probability = (-rate).ln_1p();
    let mut index = 0usize;
    loop {
        index = index.saturating_add((rng.random::<f64>().ln() / log_keep_probability) as usize);
        if index >= genes.len() {
            return;
        }
        if mutation == Mutation::Move {
            genes[index] = sample_index(rng, processor_count) as u32;
        } else {
            genes.swap(index, sample_index(rng, genes.len()));
        }
        index += 1;
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn samples_processors_in_proportion_to_weights() {
        let genes = sample_assignment(40_000, &[3.0, 3.5, 4.0], &mut Rng::seed_from_u64(1));
        for (processor, expected_count) in [(0, 30_000), (1, 5_000), (2, 5_000)] {
            assert!(genes.iter().filter(|&&gene| gene == processor).count().abs_diff(expected_count) < 300);
        }
    }

    #[test]
    fn crossover_makes_expected_cut_count() {
        for (crossover, expected_range) in
            [(Crossover::OnePoint, 1..=1), (Crossover::TwoPoint, 2..=2), (Crossover::Uniform, 450..=550)]
        {
            let (mut first, mut second) = ([7; 1000], [300; 1000]);
            cross_assignments(crossover, &mut first, &mut second, &mut Rng::seed_from_u64(1));
            let cut_count = first.array_windows().filter(|[a, b]| a != b).count();
            assert!(expected_range.contains(&cut_count), "{crossover:?}: {cut_count}");
            assert!(first.iter().zip(second).all(|(a, b)| a + b == 307));
        }
    }

    #[test]
    fn mutation_changes_genes_at_configured_rate() {
        let parent: Vec<u32> = (0..20_000).collect();
        let mut rng = Rng::seed_from_u64(1);
        let count_changes = |child: &[u32]| child.iter().zip(&parent).filter(|(a, b)| a != b).count();
        for (rate, expected_range) in [(0.0, 0..=0), (0.1, 1850..=2150), (1.0, 19_990..=20_000)] {
            let mut child = parent.clone();
            mutate_assignment(Mutation::Move, rate, 20_000, &mut child, &mut rng);
            assert!(expected_range.contains(&count_changes(&child)), "{rate}");
        }
        let mut child = parent.clone();
        mutate_assignment(Mutation::Exchange, 0.01, 20_000, &mut child, &mut rng);
        assert!((320..480).contains(&count_changes(&child)));
        child.sort_unstable();
        assert_eq!(child, parent);
    }
}
