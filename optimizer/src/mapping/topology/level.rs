//! One level of the hierarchy.

use std::ops::Range;

use crate::mapping::indices::SlotId;

/// The groups at one depth of the hierarchy. Each is a contiguous range of slots.
pub(crate) struct TopologyLevel {
    group_of_slot: Vec<u32>,
    /// Each group's first slot, followed by the slot count.
    group_offsets: Vec<u32>,
    /// The distance between two slots whose lowest common group is at this level.
    pub distance: i64,
}

impl TopologyLevel {
    /// `keys` has one item for each slot, and each run of equal keys becomes a group.
    pub(super) fn new(keys: impl Iterator<Item = u32>, distance: i64) -> Self {
        let (mut group_of_slot, mut group_offsets, mut previous_key) = (Vec::new(), Vec::new(), None);
        for (slot, key) in (0..).zip(keys) {
            if previous_key.replace(key) != Some(key) {
                group_offsets.push(slot);
            }
            group_of_slot.push(group_offsets.len() as u32 - 1);
        }
        group_offsets.push(group_of_slot.len() as u32);
        Self { group_of_slot, group_offsets, distance }
    }

    pub fn group_count(&self) -> usize {
        self.group_offsets.len() - 1
    }

    pub fn slot_count(&self) -> usize {
        self.group_of_slot.len()
    }

    pub fn iter_groups(&self) -> Range<u32> {
        0..self.group_count() as u32
    }

    #[inline(always)]
    pub fn get_group(&self, slot: SlotId) -> u32 {
        self.group_of_slot[slot.to_usize()]
    }

    /// Returns the group of each of `slots`.
    pub fn to_groups(&self, slots: &[SlotId]) -> Vec<u32> {
        slots.iter().map(|&slot| self.get_group(slot)).collect()
    }

    /// Returns the groups that overlap a non-empty range of slots.
    pub fn get_overlapping_groups(&self, slots: Range<SlotId>) -> Range<u32> {
        self.get_group(slots.start)..self.group_of_slot[slots.end.to_usize() - 1] + 1
    }

    #[inline(always)]
    pub(super) fn get_raw_slot_range(&self, group: u32) -> Range<u32> {
        self.group_offsets[group as usize]..self.group_offsets[group as usize + 1]
    }

    pub fn get_slot_range(&self, group: u32) -> Range<SlotId> {
        let Range { start, end } = self.get_raw_slot_range(group);
        SlotId::new(start)..SlotId::new(end)
    }

    pub fn iter_slots(&self, group: u32) -> impl Iterator<Item = SlotId> + use<> {
        self.get_raw_slot_range(group).map(SlotId::new)
    }

    /// Returns the slot at `offset` within `group`.
    pub fn get_slot(&self, group: u32, offset: u32) -> SlotId {
        SlotId::new(self.group_offsets[group as usize] + offset)
    }

    pub fn get_group_size(&self, group: u32) -> usize {
        self.get_raw_slot_range(group).len()
    }

    pub fn get_group_sizes(&self, groups: Range<u32>) -> Vec<usize> {
        groups.map(|group| self.get_group_size(group)).collect()
    }

    /// Returns the number of slots in each group, if all groups have the same size.
    pub fn get_uniform_group_size(&self) -> Option<u32> {
        let size = self.group_offsets[1];
        self.group_offsets.array_windows().all(|[start, end]| end - start == size).then_some(size)
    }
}
