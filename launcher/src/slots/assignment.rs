//! A permutation of ranks over slots.

use gamap_model::{RankId, mapping::LaunchSlotId};

use super::{JobHost, Slot, SlotTable};

/// The slot of the reference launch that each rank is to have.
#[derive(Clone, Copy)]
pub(crate) struct SlotAssignment<'a> {
    pub reference: &'a SlotTable,
    pub slot_of_rank: &'a [LaunchSlotId],
}

impl<'a> SlotAssignment<'a> {
    pub fn get_slot(self, rank: RankId) -> &'a Slot {
        self.reference.get_slot(self.slot_of_rank[rank.to_usize()])
    }

    pub fn get_host(self, rank: RankId) -> &'a JobHost {
        self.reference.get_host(self.get_slot(rank).host)
    }

    pub fn iter_ranks(self) -> impl Iterator<Item = RankId> {
        RankId::iter_range(self.slot_of_rank.len())
    }

    /// Returns the ranks of each host, in ascending order.
    pub fn group_ranks_by_host(self) -> Vec<Vec<RankId>> {
        let mut groups = vec![Vec::new(); self.reference.hosts.len()];
        for rank in self.iter_ranks() {
            groups[self.get_slot(rank).host.to_usize()].push(rank);
        }
        groups
    }

    /// Formats one line per rank, with the address of its host.
    pub fn format_host_sequence(self) -> String {
        self.iter_ranks().map(|rank| format!("{}\n", self.get_host(rank).address)).collect()
    }

    /// Returns whether every rank has the host and CPUs of its own slot in the reference launch.
    pub fn is_reference_placement(self) -> bool {
        self.iter_ranks().zip(&self.reference.slots).all(|(rank, own_slot)| {
            let slot = self.get_slot(rank);
            slot.host == own_slot.host && slot.cpus == own_slot.cpus
        })
    }
}
