//! Measures every pair of items.

use gamap_hierarchy::{ItemId, ItemPair};
use gamap_model::Result;

use crate::session::{MessageSize, Session};

/// Up to this many pairs, measuring each in isolation is faster than measuring concurrently and then repeating.
const MAX_SEQUENTIAL_PAIRS: usize = 66;
/// A transfer within this factor of the fastest was not delayed by contention.
const MAX_UNCONTENDED_SLOWDOWN: f64 = 1.1;
/// A pair has converged if the log ratio of its two lowest times is at most this.
const MAX_CONVERGED_SPREAD: f64 = 0.15;
const MAX_PASS_COUNT: usize = 5;

/// Iterates over all pairs of indices below `count` by the circle method for round-robin tournaments, which
/// minimizes the number of rounds of disjoint pairs.
pub(crate) fn iter_round_robin(count: usize) -> impl Iterator<Item = (usize, usize)> {
    // If `count` is even, the last index stays fixed while the others rotate.
    let circle_size = count.saturating_sub(1 - count % 2);
    (0..circle_size).flat_map(move |round| {
        let rotating_pairs = (1..=circle_size / 2)
            .map(move |offset| ((round + offset) % circle_size, (round + circle_size - offset) % circle_size));
        rotating_pairs.chain((circle_size < count).then_some((round, circle_size)))
    })
}

/// Returns all pairs of the first `item_count` items, in round-robin order.
pub(crate) fn list_all_pairs(item_count: usize) -> Vec<ItemPair> {
    iter_round_robin(item_count).map(|(a, b)| (ItemId::from_usize(a), ItemId::from_usize(b))).collect()
}

/// Measures all pairs of the first `item_count` items, until each has converged or discovery times out.
pub(crate) fn measure_all_pairs(session: &mut Session, item_count: usize, sizes: &[MessageSize]) -> Result<()> {
    let all_pairs = list_all_pairs(item_count);
    for pass in 0..MAX_PASS_COUNT {
        for &size in sizes {
            let is_unconverged = |&pair: &ItemPair| session.get_measurement_spread(pair, size) > MAX_CONVERGED_SPREAD;
            let pairs: Vec<ItemPair> = all_pairs.iter().copied().filter(is_unconverged).collect();
            // Pairs that share a link slow each other, so a slow time is valid only if it was measured in isolation.
            let fastest_time = session.iter_min_times(size).map(|(_, time)| time).fold(f64::INFINITY, f64::min);
            let may_be_contended = |pair| {
                size == MessageSize::Large
                    && pass > 0
                    && session.get_min_time(pair, size) > Some(MAX_UNCONTENDED_SLOWDOWN * fastest_time)
            };
            let (isolated_pairs, concurrent_pairs): (Vec<ItemPair>, Vec<ItemPair>) =
                pairs.iter().partition(|&&pair| pairs.len() <= MAX_SEQUENTIAL_PAIRS || may_be_contended(pair));

            let stage = if size == MessageSize::Small { "measuring latencies" } else { "measuring bandwidths" };
            session.begin_stage(stage, pairs.len());
            session.measure_in_rounds(&concurrent_pairs, size)?;
            for pair in isolated_pairs {
                if session.has_discovery_timed_out() {
                    return Ok(());
                }
                session.measure_in_isolation(pair, size)?;
                session.advance_progress(1);
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn round_robin_has_each_pair_once_in_disjoint_rounds() {
        for count in 0..12 {
            let pairs: Vec<_> = iter_round_robin(count).collect();
            let distinct_pairs: HashSet<_> = pairs.iter().map(|&(a, b)| (a.min(b), a.max(b))).collect();
            assert_eq!([pairs.len(), distinct_pairs.len()], [count * count.saturating_sub(1) / 2; 2]);
            for round in pairs.chunks((count / 2).max(1)) {
                let indices: HashSet<_> = round.iter().flat_map(|&(a, b)| [a, b]).collect();
                assert_eq!(indices.len(), 2 * round.len());
                assert!(indices.iter().all(|&index| index < count));
            }
        }
    }
}
