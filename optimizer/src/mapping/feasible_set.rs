//! The constraints, indexed by the search's slots.

use gamap_model::{HostId, RankId, mapping::SlotConstraints};

use super::{indices::SlotId, topology::TargetTopology};

/// The rank that must stay on its host.
pub(crate) const ROOT_RANK: RankId = RankId::new(0);

/// The mappings that satisfy the constraints, on a topology with one slot for each rank.
pub(crate) struct FeasibleSet<'a> {
    constraints: &'a SlotConstraints,
    /// The rank that has each slot in the default mapping.
    default_ranks: Vec<RankId>,
    /// Numbered from 0 without gaps.
    class_of_rank: Vec<u32>,
    class_of_slot: Vec<u32>,
    host_of_slot: Vec<HostId>,
    /// In ascending order.
    slots_by_class: Vec<Vec<SlotId>>,
    slots_by_host: Vec<Vec<SlotId>>,
}

impl<'a> FeasibleSet<'a> {
    pub fn new(constraints: &'a SlotConstraints, default_mapping: &[SlotId]) -> Self {
        let mut labels = constraints.classes.clone();
        labels.sort_unstable();
        labels.dedup();
        let class_of_rank: Vec<u32> =
            constraints.classes.iter().map(|class| labels.partition_point(|label| label < class) as u32).collect();
        let mut default_ranks = vec![ROOT_RANK; default_mapping.len()];
        for (rank, slot) in RankId::iter_range(default_mapping.len()).zip(default_mapping) {
            default_ranks[slot.to_usize()] = rank;
        }
        let class_of_slot: Vec<u32> = default_ranks.iter().map(|rank| class_of_rank[rank.to_usize()]).collect();
        let host_of_slot: Vec<HostId> = default_ranks.iter().map(|rank| constraints.hosts[rank.to_usize()]).collect();
        let mut slots_by_class = vec![Vec::new(); labels.len()];
        let mut slots_by_host = vec![Vec::new(); constraints.host_memory_limits.len()];
        for slot in SlotId::iter_range(default_ranks.len()) {
            slots_by_class[class_of_slot[slot.to_usize()] as usize].push(slot);
            slots_by_host[host_of_slot[slot.to_usize()].to_usize()].push(slot);
        }
        Self { constraints, default_ranks, class_of_rank, class_of_slot, host_of_slot, slots_by_class, slots_by_host }
    }

    pub fn class_count(&self) -> usize {
        self.slots_by_class.len()
    }

    pub fn get_default_rank(&self, slot: SlotId) -> RankId {
        self.default_ranks[slot.to_usize()]
    }

    #[inline(always)]
    pub fn get_rank_class(&self, rank: RankId) -> u32 {
        self.class_of_rank[rank.to_usize()]
    }

    #[inline(always)]
    pub fn get_slot_class(&self, slot: SlotId) -> u32 {
        self.class_of_slot[slot.to_usize()]
    }

    /// Returns the slots of the class of `rank`.
    #[inline(always)]
    pub fn get_class_slots(&self, rank: RankId) -> &[SlotId] {
        &self.slots_by_class[self.get_rank_class(rank) as usize]
    }

    #[inline(always)]
    pub fn get_host(&self, slot: SlotId) -> HostId {
        self.host_of_slot[slot.to_usize()]
    }

    pub fn get_host_slots(&self, host: HostId) -> &[SlotId] {
        &self.slots_by_host[host.to_usize()]
    }

    /// Returns the host on which [`ROOT_RANK`] must stay.
    pub fn get_root_host(&self) -> HostId {
        self.constraints.hosts[ROOT_RANK.to_usize()]
    }

    /// Returns the memory that a host gains when `arriving` replaces `leaving`.
    #[inline(always)]
    pub fn compute_memory_change(&self, leaving: RankId, arriving: RankId) -> i128 {
        let memory_bytes = &self.constraints.rank_memory_bytes;
        i128::from(memory_bytes[arriving.to_usize()]) - i128::from(memory_bytes[leaving.to_usize()])
    }

    /// Returns each host's memory limit minus the memory of its ranks.
    pub fn compute_free_memory(&self, slots: &[SlotId]) -> Vec<i128> {
        // `SlotConstraints` saturates its sums, so the maximum limit permits any sum.
        let to_limit = |&bytes: &u64| if bytes == u64::MAX { i128::MAX / 2 } else { bytes.into() };
        let mut free_bytes: Vec<i128> = self.constraints.host_memory_limits.iter().map(to_limit).collect();
        for (&slot, &bytes) in slots.iter().zip(&self.constraints.rank_memory_bytes) {
            free_bytes[self.get_host(slot).to_usize()] -= i128::from(bytes);
        }
        free_bytes
    }

    /// Whether `rank` may have `slot`, if memory is ignored.
    #[inline(always)]
    pub fn permits_slot(&self, rank: RankId, slot: SlotId) -> bool {
        self.get_rank_class(rank) == self.get_slot_class(slot)
            && (rank != ROOT_RANK || self.get_host(slot) == self.get_root_host())
    }

    pub fn satisfies_classes(&self, slots: &[SlotId]) -> bool {
        slots.iter().zip(&self.class_of_rank).all(|(&slot, &class)| self.get_slot_class(slot) == class)
    }

    pub fn contains_mapping(&self, slots: &[SlotId]) -> bool {
        self.permits_slot(ROOT_RANK, slots[ROOT_RANK.to_usize()])
            && self.satisfies_classes(slots)
            && self.compute_free_memory(slots).iter().all(|&bytes| bytes >= 0)
    }

    /// Returns a slot of the class of `rank` that is near `slot`: the closer of the previous and the next one.
    #[inline(always)]
    pub fn find_class_slot(&self, topology: &TargetTopology, rank: RankId, slot: SlotId) -> SlotId {
        if self.get_rank_class(rank) == self.get_slot_class(slot) {
            return slot;
        }
        let class_slots = self.get_class_slots(rank);
        let index = class_slots.partition_point(|&other| other < slot);
        let (previous, next) = (class_slots[index.saturating_sub(1)], class_slots[index.min(class_slots.len() - 1)]);
        if topology.get_distance(slot, previous) <= topology.get_distance(slot, next) { previous } else { next }
    }
}
