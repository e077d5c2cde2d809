//! A mapping together with its inverse.

use gamap_model::RankId;

use crate::mapping::indices::{NO_RANK, SlotId};

/// The state of annealing by swaps.
#[derive(Clone)]
pub(crate) struct Assignment {
    slot_of_rank: Vec<SlotId>,
    rank_of_slot: Vec<RankId>,
}

impl Assignment {
    pub fn new(slot_of_rank: Vec<SlotId>, slot_count: usize) -> Self {
        let mut rank_of_slot = vec![NO_RANK; slot_count];
        for (rank, slot) in RankId::iter_range(slot_of_rank.len()).zip(&slot_of_rank) {
            rank_of_slot[slot.to_usize()] = rank;
        }
        Self { slot_of_rank, rank_of_slot }
    }

    #[inline(always)]
    pub fn get_slot(&self, rank: RankId) -> SlotId {
        self.slot_of_rank[rank.to_usize()]
    }

    /// Returns the rank on `slot`, or [`NO_RANK`].
    #[inline(always)]
    pub fn get_rank(&self, slot: SlotId) -> RankId {
        self.rank_of_slot[slot.to_usize()]
    }

    pub fn get_slots(&self) -> &[SlotId] {
        &self.slot_of_rank
    }

    pub fn into_slots(self) -> Vec<SlotId> {
        self.slot_of_rank
    }

    /// Moves `rank` to `target`, and any rank that was there to the slot that `rank` leaves.
    #[inline(always)]
    pub fn apply_swap(&mut self, rank: RankId, target: SlotId) {
        let source = std::mem::replace(&mut self.slot_of_rank[rank.to_usize()], target);
        let displaced = std::mem::replace(&mut self.rank_of_slot[target.to_usize()], rank);
        self.rank_of_slot[source.to_usize()] = displaced;
        if displaced != NO_RANK {
            self.slot_of_rank[displaced.to_usize()] = source;
        }
    }
}
