//! Restricts annealing to the swaps that keep a mapping feasible.

use gamap_model::RankId;

use super::{assignment::Assignment, delta_evaluator::DeltaEvaluator};
use crate::mapping::{feasible_set::FeasibleSet, indices::SlotId, topology::TargetTopology};

/// An evaluator that rejects infeasible swaps, and passes the others to `evaluator`.
pub(crate) struct FeasibleSwapEvaluator<'a, E> {
    evaluator: E,
    feasible_set: &'a FeasibleSet<'a>,
    /// The memory that each host has left.
    free_bytes: Vec<i128>,
}

impl<'a, E> FeasibleSwapEvaluator<'a, E> {
    /// `assignment` is the initial one, which must be feasible.
    pub fn new(evaluator: E, feasible_set: &'a FeasibleSet<'a>, assignment: &Assignment) -> Self {
        Self { evaluator, feasible_set, free_bytes: feasible_set.compute_free_memory(assignment.get_slots()) }
    }
}

impl<E: DeltaEvaluator> DeltaEvaluator for FeasibleSwapEvaluator<'_, E> {
    #[inline(always)]
    fn adjust_target(&self, topology: &TargetTopology, rank: RankId, target: SlotId) -> SlotId {
        self.feasible_set.find_class_slot(topology, rank, target)
    }

    #[inline(always)]
    fn try_swap(&mut self, assignment: &Assignment, rank: RankId, target: SlotId, threshold: f64) -> Option<f64> {
        let feasible_set = self.feasible_set;
        let (source, displaced) = (assignment.get_slot(rank), assignment.get_rank(target));
        let [source_host, target_host] = [source, target].map(|slot| feasible_set.get_host(slot).to_usize());
        let change = if source_host == target_host { 0 } else { feasible_set.compute_memory_change(rank, displaced) };
        let is_feasible = feasible_set.permits_slot(rank, target)
            && feasible_set.permits_slot(displaced, source)
            && (-self.free_bytes[target_host]..=self.free_bytes[source_host]).contains(&change);
        if !is_feasible {
            return None;
        }
        let delta = self.evaluator.try_swap(assignment, rank, target, threshold)?;
        self.free_bytes[source_host] -= change;
        self.free_bytes[target_host] += change;
        Some(delta)
    }
}
