//! Local search for Z within a hierarchy: ranks move between groups, one level at a time from the top.

use std::ops::Range;

use rand::{RngExt, seq::IndexedRandom};

use crate::{
    ga::{OperatorContext, Rng},
    mapping::{
        annealing::{BlockPartition, CoolingSchedule, WindowParameters},
        effort::Effort,
        indices::SlotId,
        instance::Instance,
        partitioning::MultisectionPartitioner,
        sampling::sample_log_uniform,
        sparse_set::SparseSet,
        topology::TopologyLevel,
    },
};

/// The fewest blocks in a window, however large they are.
const MIN_WINDOW_WIDTH: usize = 3;

/// Anneals the ranks among the groups of each level. A gain at one level can cost more at the levels below.
pub(super) fn refine_hierarchy(instance: &Instance, slots: &mut [SlotId], context: &mut OperatorContext) {
    let used_slot_count = slots.iter().max().map_or(0, |last| last.to_u32() + 1);
    let region_count = if instance.is_large() { instance.parameters.hierarchy.region_count } else { 1 };
    let region_size = used_slot_count.div_ceil(region_count);
    let region_start = region_size * context.rng.random_range(0..used_slot_count.div_ceil(region_size));
    let region = SlotId::new(region_start)..SlotId::new(used_slot_count.min(region_start + region_size));
    for (depth, level) in instance.topology.levels.iter().enumerate().skip(1).rev() {
        if level.group_count() > 1 && !context.stop_condition.should_stop() {
            refine_level(instance, depth, level.get_overlapping_groups(region.clone()), slots, context);
        }
    }
}

/// Anneals windows around each of `groups`, which belong to the level at `depth`.
fn refine_level(
    instance: &Instance,
    depth: usize,
    groups: Range<u32>,
    slots: &mut [SlotId],
    context: &mut OperatorContext,
) {
    let Instance { graph, topology, parameters, .. } = instance;
    let (level, effort) = (&topology.levels[depth], instance.get_effort(context.generation));
    let (rng, stop_condition) = (&mut context.rng, context.stop_condition);
    let get_distance =
        |a, b| if a == b { level.distance } else { topology.get_distance(level.get_slot(a, 0), level.get_slot(b, 0)) };
    let capacities = level.get_group_sizes(level.iter_groups());
    let mut partition =
        BlockPartition::new(graph, level.to_groups(slots), capacities, &get_distance, &parameters.block_annealing);

    let effort = Effort { repartition_rounds: 1, ..effort };
    let partitioner = MultisectionPartitioner { topology, parameters, effort, stop_condition };
    let mut gain = 0;
    if level.get_group_size(0) >= parameters.hierarchy.min_repartition_group_size
        && rng.random_bool(parameters.hierarchy.repartition_probability)
    {
        gain += partitioner.repartition_blocks(&mut partition, groups.clone(), rng);
    }
    gain +=
        partition.anneal_windows(groups, stop_condition, rng, create_window_sampler(instance, depth, effort.sweeps));
    if gain == 0 {
        return;
    }

    let arrival_counts = assign_free_slots(slots, level, partition.get_assignment());
    // The interior of a group with few levels is left to their own refinement.
    if depth <= 2 {
        return;
    }
    let mut member_set = SparseSet::new(graph.vertex_count());
    for (group, arrival_count) in (0..).zip(arrival_counts) {
        // After a large change, partitioning the interior anew is better than repairing it.
        let members = partition.get_members(group);
        if arrival_count as f64 > parameters.hierarchy.rebuild_fraction * members.len() as f64 {
            member_set.insert_all(members);
            let new_slots = partitioner.map_within_group(&graph.extract_subgraph(&member_set), depth, group, rng);
            for (&member, slot) in members.iter().zip(new_slots) {
                slots[member as usize] = slot;
            }
            member_set.clear();
        }
    }
}

/// Returns a function that draws the width and the cooling schedule of a window of the level at `depth`.
fn create_window_sampler(instance: &Instance, depth: usize, sweeps: usize) -> impl Fn(&mut Rng) -> WindowParameters {
    let (hierarchy, annealing) = (&instance.parameters.hierarchy, &instance.parameters.block_annealing);
    let level = &instance.topology.levels[depth];
    let max_width = (hierarchy.max_window_ranks / level.get_group_size(0)).max(MIN_WINDOW_WIDTH);
    // The distance that an edge saves by staying within a group, relative to one and to two levels up.
    let mut savings =
        instance.topology.iter_distances_above(depth).map(|distance| (distance - level.distance).abs().max(1) as f64);
    let inner_saving = savings.next().expect("a level with several groups has a level or a network above it");
    let outer_saving = savings.next().unwrap_or(inner_saving);
    move |rng| {
        let saving = if rng.random_bool(hierarchy.outer_level_probability) { outer_saving } else { inner_saving };
        let schedule = CoolingSchedule {
            initial_temperature: saving * sample_log_uniform(annealing.initial_temperature_range, rng),
            final_temperature: inner_saving.min(saving) * annealing.final_temperature,
            sweeps,
        };
        let width = *hierarchy.window_widths.choose(rng).expect("window_widths is a non-empty array");
        WindowParameters { width: width.min(max_width), schedule }
    }
}

/// Moves each rank whose group has changed to a free slot of its new group. Returns the arrivals in each group.
pub(super) fn assign_free_slots(slots: &mut [SlotId], level: &TopologyLevel, group_of_rank: &[u32]) -> Vec<usize> {
    let mut is_occupied = vec![false; level.slot_count()];
    for (&slot, &group) in slots.iter().zip(group_of_rank) {
        is_occupied[slot.to_usize()] = level.get_group(slot) == group;
    }
    let iter_free_slots = |group| level.iter_slots(group).filter(|slot| !is_occupied[slot.to_usize()]);
    let mut free_slots: Vec<_> = level.iter_groups().map(iter_free_slots).collect();
    let mut arrival_counts = vec![0; level.group_count()];
    for (slot, &group) in slots.iter_mut().zip(group_of_rank) {
        if level.get_group(*slot) != group {
            *slot = free_slots[group as usize].next().expect("annealing keeps every group within its capacity");
            arrival_counts[group as usize] += 1;
        }
    }
    arrival_counts
}
