//! The order of units and ranks along a heatmap's axes, and the boxes that outline groups on its diagonal.

use gamap_model::{Machine, RankId, UnitId};

/// More boxes would hide the cells under them.
const MAX_BOXES: usize = 128;

/// Returns all units, ordered so that every group of every level is contiguous (an LSD radix sort by level).
pub(super) fn sort_units_by_topology(machine: &Machine) -> Vec<UnitId> {
    let mut units: Vec<UnitId> = UnitId::iter_range(machine.unit_count).collect();
    for depth in 1..=machine.levels.len() {
        let group_of_unit = machine.get_groups_at_depth(depth);
        units.sort_by_key(|unit| group_of_unit[unit.to_usize()]);
    }
    units
}

/// Returns the ranks in the topology order of their units.
pub(super) fn sort_ranks_by_topology(machine: &Machine, placement: &[UnitId]) -> Vec<RankId> {
    let mut rank_of_unit = vec![None; machine.unit_count];
    for rank in RankId::iter_range(placement.len()) {
        rank_of_unit[placement[rank].to_usize()] = Some(rank);
    }
    sort_units_by_topology(machine).into_iter().filter_map(|unit| rank_of_unit[unit.to_usize()]).collect()
}

/// Selects the level whose groups are drawn as boxes: the first with 2 to [`MAX_BOXES`] groups and fewer groups than
/// units. The search starts at the node level, continues outward, and then inward.
pub(super) fn select_boxed_level(machine: &Machine) -> Option<usize> {
    let node_level = machine.get_node_depth().unwrap_or(0).saturating_sub(1);
    let valid_group_counts = 2..=MAX_BOXES.min(machine.unit_count - 1);
    let mut candidates = (node_level..machine.levels.len()).chain((0..node_level).rev());
    candidates.find(|&level| valid_group_counts.contains(&machine.levels[level].group_count()))
}

/// Returns the positions in `units` at which the groups of the boxed level start and end.
/// The result is empty unless every group is contiguous.
pub(super) fn find_box_boundaries(machine: &Machine, units: impl IntoIterator<Item = UnitId>) -> Vec<usize> {
    let Some(level) = select_boxed_level(machine) else { return Vec::new() };
    let group_of_unit = machine.get_groups_at_depth(level + 1);
    let groups: Vec<usize> = units.into_iter().map(|unit| group_of_unit[unit.to_usize()] as usize).collect();
    let mut is_visited = [false; MAX_BOXES];
    let mut boundaries = vec![0];
    let mut end = 0;
    for run in groups.chunk_by(PartialEq::eq) {
        if is_visited[run[0]] {
            return Vec::new();
        }
        is_visited[run[0]] = true;
        end += run.len();
        boundaries.push(end);
    }
    boundaries
}
