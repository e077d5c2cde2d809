//! The migration policy of the island model.

use super::{Individual, Islands, Limits};

/// One island's migration state. Without islands, every operation is a no-op.
pub(super) struct Migration<'a> {
    islands: Option<&'a mut dyn Islands>,
    interval: u64,
    /// Islands block on each other only where that makes the result reproducible.
    is_synchronous: bool,
    /// The lowest cost sent or received in the last exchange. Only a lower one is worth sending.
    last_exchanged_cost: f64,
    pub received_count: u64,
    pub has_peer_terminated: bool,
}

impl<'a> Migration<'a> {
    pub fn new(islands: Option<&'a mut dyn Islands>, interval: u64, limits: &Limits) -> Self {
        Self {
            islands,
            interval,
            is_synchronous: limits.generations.is_some() && limits.deadline.is_none(),
            last_exchanged_cost: f64::INFINITY,
            received_count: 0,
            has_peer_terminated: false,
        }
    }

    pub fn island_count(&self) -> usize {
        self.islands.as_ref().map_or(1, |islands| islands.island_count())
    }

    /// Offers `best` to the other islands if `generation` is a multiple of the interval, and returns their migrants.
    pub fn exchange_migrants(&mut self, best: &Individual, generation: u64) -> Vec<Individual> {
        let Some(islands) = &mut self.islands else { return Vec::new() };
        if !generation.is_multiple_of(self.interval) {
            return Vec::new();
        }
        let migrants = if self.is_synchronous {
            let result = islands.allreduce_best(best, false);
            self.has_peer_terminated = result.is_final;
            vec![result.best]
        } else {
            let migrants = islands.exchange_migrants((best.cost < self.last_exchanged_cost).then_some(best));
            self.has_peer_terminated = islands.has_peer_terminated();
            migrants
        };
        self.last_exchanged_cost = migrants.iter().map(|migrant| migrant.cost).fold(best.cost, f64::min);
        self.received_count += migrants.iter().filter(|migrant| *migrant != best).count() as u64;
        migrants
    }

    /// Terminates this island, and returns the best individual of all islands.
    pub fn reduce_final_best(&mut self, local_best: Individual) -> Individual {
        // A synchronous island learns of a peer's termination from the final reduction itself.
        let is_reduced = self.is_synchronous && self.has_peer_terminated;
        match &mut self.islands {
            Some(islands) if !is_reduced => islands.allreduce_best(&local_best, true).best,
            _ => local_best,
        }
    }
}
