//! The communication interface of the island model.

use super::Individual;

/// One island's connection to the others. Every island runs the same search on the same problem.
pub trait Islands {
    /// Returns the zero-based index of this island.
    fn get_island_index(&self) -> usize;

    /// Returns the number of islands.
    fn island_count(&self) -> usize;

    /// Blocks until every island has contributed its `best`, and returns the one with the lowest cost to all.
    ///
    /// An island whose search has stopped sets `is_terminating`, which makes this call the last on every island.
    fn allreduce_best(&mut self, best: &Individual, is_terminating: bool) -> MigrationResult;

    /// Sends `migrant` to other islands without blocking, and returns the individuals received since the last call.
    fn exchange_migrants(&mut self, migrant: Option<&Individual>) -> Vec<Individual>;

    /// Returns whether [`Islands::exchange_migrants`] has received another island's termination message.
    fn has_peer_terminated(&self) -> bool;
}

/// The result of [`Islands::allreduce_best`].
pub struct MigrationResult {
    /// The best individual of all islands. The lowest island index wins a tie.
    pub best: Individual,
    /// Whether any island is terminating.
    pub is_final: bool,
}
