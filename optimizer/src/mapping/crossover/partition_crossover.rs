//! Partition crossover: where two mappings differ in independent components, the better version of each is kept.

use super::label_alignment::align_group_labels;
use crate::mapping::{
    disjoint_sets::DisjointSets,
    indices::SlotId,
    instance::Instance,
    move_batch::{Move, apply_improving_moves},
};

/// Returns `slots` with the improvements of `donor`, after aligning their labels. The integer cost never increases.
pub(crate) fn recombine_mappings(instance: &Instance, mut slots: Vec<SlotId>, donor: &[SlotId]) -> Vec<SlotId> {
    let aligned_donor = align_group_labels(&instance.topology, donor, &slots);
    apply_partition_crossover(instance, &mut slots, &aligned_donor);
    slots
}

/// Copies from `donor` each component that lowers the cost of `slots`.
///
/// A component is a minimal set of leaf groups that holds the same ranks in both, so the result is one-to-one.
pub(crate) fn apply_partition_crossover(instance: &Instance, slots: &mut [SlotId], donor: &[SlotId]) {
    let Instance { graph, topology, .. } = instance;
    let leaves = topology.get_leaf_level();
    let mut components = DisjointSets::new(leaves.group_count());
    let mut moves = Vec::new();
    for (vertex, (&slot, &donor_slot)) in (0..).zip(slots.iter().zip(donor)) {
        if slot != donor_slot {
            let leaf = leaves.get_group(slot);
            components.merge_sets(leaf, leaves.get_group(donor_slot));
            moves.push(Move { component: leaf, vertex, destination: donor_slot });
        }
    }
    apply_improving_moves(graph, slots, components, moves, |a, b| topology.get_distance(a, b));
}
