//! The automorphisms of a topology: permutations of its slots that preserve every distance and every class.

use std::collections::HashMap;

use gamap_model::{NodeId, RankId};

use crate::mapping::{
    annealing::Assignment,
    feasible_set::FeasibleSet,
    indices::SlotId,
    topology::{Geometry, TargetTopology, TorusGeometry},
};

/// The isomorphism types of a topology's subtrees, by the algorithm of Aho, Hopcroft and Ullman.
pub(super) struct Symmetry<'a> {
    topology: &'a TargetTopology,
    /// The type of each group at each depth. A slot's type is its class.
    group_types: Vec<Vec<u32>>,
    /// The slots at each depth, permuted within each group so that equal offsets in groups of one type correspond.
    canonical_slots: Vec<Vec<SlotId>>,
    /// The lowest rank of each group at each depth, in the default mapping.
    first_default_ranks: Vec<Vec<RankId>>,
}

impl<'a> Symmetry<'a> {
    pub fn new(topology: &'a TargetTopology, feasible_set: &FeasibleSet) -> Self {
        let slots = SlotId::iter_range(topology.slot_count());
        let mut symmetry = Self {
            topology,
            group_types: vec![slots.clone().map(|slot| feasible_set.get_slot_class(slot)).collect()],
            first_default_ranks: vec![slots.clone().map(|slot| feasible_set.get_default_rank(slot)).collect()],
            canonical_slots: vec![slots.collect()],
        };
        for depth in 1..topology.levels.len() {
            symmetry.append_level(depth);
        }
        symmetry
    }

    fn append_level(&mut self, depth: usize) {
        let (level, child_level) = (&self.topology.levels[depth], &self.topology.levels[depth - 1]);
        let (child_types, child_ranks) = (&self.group_types[depth - 1], &self.first_default_ranks[depth - 1]);
        let (mut types, mut slots, mut first_ranks) = (Vec::new(), Vec::new(), Vec::new());
        let mut type_by_signature = HashMap::new();
        for group in level.iter_groups() {
            let mut children: Vec<u32> = child_level.get_overlapping_groups(level.get_slot_range(group)).collect();
            children.sort_unstable_by_key(|&child| (child_types[child as usize], child_ranks[child as usize]));
            let signature: Vec<u32> = children.iter().map(|&child| child_types[child as usize]).collect();
            let next_type = type_by_signature.len() as u32;
            types.push(*type_by_signature.entry(signature).or_insert(next_type));
            first_ranks.extend(children.iter().map(|&child| child_ranks[child as usize]).min());
            slots.extend(children.iter().flat_map(|&child| self.get_canonical_slots(depth - 1, child)));
        }
        self.group_types.push(types);
        self.canonical_slots.push(slots);
        self.first_default_ranks.push(first_ranks);
    }

    fn get_canonical_slots(&self, depth: usize, group: u32) -> &[SlotId] {
        let range = self.topology.levels[depth].get_slot_range(group);
        &self.canonical_slots[depth][range.start.to_usize()..range.end.to_usize()]
    }

    /// Returns the number of levels, from the slots up, at which the groups of `a` and `b` are isomorphic.
    pub fn count_isomorphic_levels(&self, a: SlotId, b: SlotId) -> usize {
        let levels = self.topology.levels.iter().zip(&self.group_types);
        levels
            .take_while(|(level, types)| types[level.get_group(a) as usize] == types[level.get_group(b) as usize])
            .count()
    }

    /// Moves `rank` to `target` by exchanging their groups at each depth below `level_count`, which must be isomorphic.
    pub fn exchange_subtrees(&self, assignment: &mut Assignment, rank: RankId, target: SlotId, level_count: usize) {
        for (depth, level) in self.topology.levels[..level_count].iter().enumerate().rev() {
            let [sources, targets] =
                [assignment.get_slot(rank), target].map(|slot| self.get_canonical_slots(depth, level.get_group(slot)));
            for (&source, &target) in sources.iter().zip(targets) {
                assignment.apply_swap(assignment.get_rank(source), target);
            }
        }
    }

    /// Applies an automorphism that moves `rank` to one of `targets`, or returns `None` if it finds none.
    pub fn apply_automorphism(&self, slots: &[SlotId], rank: RankId, targets: &[SlotId]) -> Option<Vec<SlotId>> {
        let (topology, source) = (self.topology, slots[rank.to_usize()]);
        let level_count = topology.levels.len();
        let target = *targets.iter().find(|&&target| self.count_isomorphic_levels(source, target) == level_count)?;
        let (source_node, target_node) = (topology.get_node(source), topology.get_node(target));
        let mut slots = if source_node == target_node {
            slots.to_vec()
        } else {
            self.translate_nodes(slots, source_node, target_node)?
        };
        let mut depth = level_count - 1;
        while depth > 0 && self.has_one_type(depth) && self.has_one_type(depth - 1) {
            depth -= 1;
            self.rotate_siblings(&mut slots, depth, rank, target);
        }
        let mut assignment = Assignment::new(slots, topology.slot_count());
        self.exchange_subtrees(&mut assignment, rank, target, depth);
        Some(assignment.into_slots())
    }

    fn has_one_type(&self, depth: usize) -> bool {
        self.group_types[depth].array_windows().all(|[a, b]| a == b)
    }

    /// Rotates the groups at `depth` within every parent, by the offset that moves `rank` to the group of `target`.
    ///
    /// Unlike one exchange, this keeps together the flows that destination-mod-k routing puts on one uplink.
    fn rotate_siblings(&self, slots: &mut [SlotId], depth: usize, rank: RankId, target: SlotId) {
        let levels = &self.topology.levels;
        let (level, sibling_count) =
            (&levels[depth], (levels[depth].group_count() / levels[depth + 1].group_count()) as u32);
        let offset = sibling_count + level.get_group(target) - level.get_group(slots[rank.to_usize()]);
        let mut new_slots = vec![SlotId::default(); slots.len()];
        for group in level.iter_groups() {
            let image = group - group % sibling_count + (group + offset) % sibling_count;
            self.map_group(depth, group, image, &mut new_slots);
        }
        for slot in slots {
            *slot = new_slots[slot.to_usize()];
        }
    }

    /// Sets `new_slots` for each slot of `group` to the corresponding slot of the isomorphic group `image`.
    fn map_group(&self, depth: usize, group: u32, image: u32, new_slots: &mut [SlotId]) {
        for (slot, &new_slot) in
            self.get_canonical_slots(depth, group).iter().zip(self.get_canonical_slots(depth, image))
        {
            new_slots[slot.to_usize()] = new_slot;
        }
    }

    /// Translates a torus so that `source` moves to `target`, if that maps every node to an isomorphic one.
    fn translate_nodes(&self, slots: &[SlotId], source: NodeId, target: NodeId) -> Option<Vec<SlotId>> {
        let network = self.topology.network.as_ref()?;
        let Geometry::Torus(torus) = &network.geometry else { return None };
        let depth = self.topology.levels.len() - 1;
        let types = &self.group_types[depth];
        let mut is_image = vec![false; network.node_count];
        let mut new_slots = vec![SlotId::default(); slots.len()];
        for node in network.iter_nodes() {
            let image = torus.node_at_position[translate_position(torus, node, source, target)];
            // Nodes that share a position have one image.
            if types.get(image as usize) != Some(&types[node.to_usize()])
                || std::mem::replace(&mut is_image[image as usize], true)
            {
                return None;
            }
            self.map_group(depth, node.to_u32(), image, &mut new_slots);
        }
        Some(slots.iter().map(|slot| new_slots[slot.to_usize()]).collect())
    }

    /// Orders the isomorphic siblings within each domain by their lowest ranks, as the default mapping orders them.
    pub fn sort_siblings<D: Ord + Copy>(&self, slots: &mut [SlotId], get_domain: impl Fn(SlotId) -> D) {
        for (depth, [level, parent_level]) in self.topology.levels.array_windows().enumerate() {
            let old_assignment = Assignment::new(slots.to_vec(), slots.len());
            let mut groups = Vec::new();
            for group in level.iter_groups() {
                let first_slot = level.get_slot(group, 0);
                let domain = get_domain(first_slot);
                if level.iter_slots(group).all(|slot| get_domain(slot) == domain) {
                    let key = (parent_level.get_group(first_slot), domain, self.group_types[depth][group as usize]);
                    groups.push((key, self.first_default_ranks[depth][group as usize], group));
                }
            }
            groups.sort_unstable();
            for targets in groups.chunk_by(|a, b| a.0 == b.0) {
                let mut sources: Vec<u32> = targets.iter().map(|&(.., group)| group).collect();
                sources.sort_by_cached_key(|&group| {
                    level.iter_slots(group).map(|slot| old_assignment.get_rank(slot)).min()
                });
                for (source, &(.., target)) in sources.into_iter().zip(targets) {
                    let new_slots = self.get_canonical_slots(depth, target);
                    for (&old_slot, &new_slot) in self.get_canonical_slots(depth, source).iter().zip(new_slots) {
                        slots[old_assignment.get_rank(old_slot).to_usize()] = new_slot;
                    }
                }
            }
        }
    }
}

/// Returns the linear position of `node + target - source`.
fn translate_position(torus: &TorusGeometry, node: NodeId, source: NodeId, target: NodeId) -> usize {
    let [node, source, target] = [node, source, target].map(|node| torus.get_coordinates(node));
    let axes = torus.sizes.iter().enumerate().rev();
    axes.fold(0, |position, (axis, &size)| position * size + (node[axis] + size + target[axis] - source[axis]) % size)
        as usize
}
