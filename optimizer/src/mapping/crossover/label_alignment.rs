//! Relabeling of equivalent groups, so that two mappings differ only where their partitions do.

use std::cmp::Reverse;

use crate::mapping::{
    indices::{INVALID_INDEX, SlotId},
    topology::{TargetTopology, TopologyLevel},
};

/// Returns `donor` with sibling groups permuted to agree with `reference` as far as possible. Its cost is unchanged.
pub(crate) fn align_group_labels(topology: &TargetTopology, donor: &[SlotId], reference: &[SlotId]) -> Vec<SlotId> {
    let mut donor = SlotId::to_raw_slice(donor).to_vec();
    let group_sizes: Vec<u32> = topology.levels[1..].iter().map_while(TopologyLevel::get_uniform_group_size).collect();
    for &[size, parent_size] in group_sizes.array_windows().rev() {
        let sibling_count = parent_size / size;
        let group_pairs = (donor.iter().zip(SlotId::to_raw_slice(reference)))
            .map(|(donor_slot, reference_slot)| (donor_slot / size, reference_slot / size))
            .filter(|(donor_group, reference_group)| donor_group / sibling_count == reference_group / sibling_count);
        let labels = match_groups_greedily(group_pairs.collect(), topology.slot_count() / size as usize);
        for slot in &mut donor {
            *slot = labels[(*slot / size) as usize] * size + *slot % size;
        }
    }
    SlotId::from_raw_vec(donor)
}

/// Returns a new label for each donor group, by greedy maximum-weight matching.
///
/// `group_pairs` has the donor group and the reference group of each rank for which the two are siblings.
fn match_groups_greedily(mut group_pairs: Vec<(u32, u32)>, group_count: usize) -> Vec<u32> {
    group_pairs.sort_unstable();
    let mut overlaps: Vec<&[(u32, u32)]> = group_pairs.chunk_by(|a, b| a == b).collect();
    overlaps.sort_by_key(|overlap| Reverse(overlap.len()));
    let mut labels = vec![INVALID_INDEX; group_count];
    let mut is_label_used = vec![false; group_count];
    for overlap in overlaps {
        let (donor_group, reference_group) = overlap[0];
        if labels[donor_group as usize] == INVALID_INDEX && !is_label_used[reference_group as usize] {
            labels[donor_group as usize] = reference_group;
            is_label_used[reference_group as usize] = true;
        }
    }
    // Each parent has as many unmatched groups as unused labels, so pairing them in order keeps groups in their parent.
    let unused_labels = (0..group_count as u32).filter(|&label| !is_label_used[label as usize]);
    for (label, unused_label) in labels.iter_mut().filter(|label| **label == INVALID_INDEX).zip(unused_labels) {
        *label = unused_label;
    }
    labels
}
