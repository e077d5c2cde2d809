//! The target graph of the mapping: slots, their groups at each level, and the distances between them.

use gamap_model::{Machine, NodeId, UnitId, machine::Fabric};
use rand::RngExt;

use super::{level::TopologyLevel, network::Network};
use crate::{
    ga::Rng,
    mapping::{graph::Graph, indices::SlotId},
    parameters::mapping::NetworkParameters,
};

/// Distances are rescaled to this maximum if any is fractional or larger.
const MAX_DISTANCE: f64 = (1u32 << 20) as f64;

/// A machine with its units renumbered as slots, and its distances quantized to integers.
pub(crate) struct TargetTopology {
    unit_of_slot: Vec<UnitId>,
    slot_of_unit: Vec<SlotId>,
    /// Level 0 has one group for each slot. Each machine level that merges any groups follows, innermost first.
    pub levels: Vec<TopologyLevel>,
    /// The network between the groups of the top level, if there are several.
    pub network: Option<Network>,
    /// The machine's distance that an integer distance of 1 stands for.
    pub distance_scale: f64,
    /// An upper bound on every distance.
    pub diameter: i64,
}

impl TargetTopology {
    pub fn new(machine: &Machine, parameters: &NetworkParameters) -> Self {
        Self::from_units(machine, UnitId::iter_range(machine.unit_count).collect(), parameters)
    }

    /// Creates the topology of the machine's `units` only.
    pub fn from_units(machine: &Machine, units: Vec<UnitId>, parameters: &NetworkParameters) -> Self {
        let (max_distance, is_integral) = inspect_distances(machine);
        let distance_scale =
            if is_integral && max_distance <= MAX_DISTANCE { 1.0 } else { max_distance / MAX_DISTANCE };
        let quantize_distance = |distance: f64| (distance / distance_scale).round() as i64;

        // Each unit's group at each depth, where depth 0 is the unit itself.
        let mut groups_by_depth = vec![(0..machine.unit_count as u32).collect::<Vec<_>>()];
        for (depth, level) in machine.levels.iter().enumerate() {
            groups_by_depth.push(groups_by_depth[depth].iter().map(|&child| level.groups[child as usize]).collect());
        }
        // Stable sorts from the innermost level outward (an LSD radix sort) make every group contiguous.
        let mut unit_of_slot = units;
        unit_of_slot.sort_unstable();
        for groups in &groups_by_depth[1..] {
            unit_of_slot.sort_by_key(|unit| groups[unit.to_usize()]);
        }
        let mut slot_of_unit = vec![SlotId::default(); machine.unit_count];
        for (slot, unit) in SlotId::iter_range(machine.unit_count).zip(&unit_of_slot) {
            slot_of_unit[unit.to_usize()] = slot;
        }

        let mut levels = vec![TopologyLevel::new(0..unit_of_slot.len() as u32, 0)];
        for (machine_level, groups) in machine.levels.iter().zip(&groups_by_depth[1..]) {
            let keys = unit_of_slot.iter().map(|unit| groups[unit.to_usize()]);
            let level = TopologyLevel::new(keys, quantize_distance(machine_level.distance));
            let inner_level = &levels[levels.len() - 1];
            if level.group_count() < inner_level.group_count() {
                // Two levels at the same distance are equivalent to the outer one.
                if levels.len() > 1 && inner_level.distance == level.distance {
                    levels.pop();
                }
                levels.push(level);
            }
        }
        let outermost_groups = &groups_by_depth[machine.levels.len()];
        let mut endpoints: Vec<u32> = unit_of_slot.iter().map(|unit| outermost_groups[unit.to_usize()]).collect();
        endpoints.dedup();
        let fabric = machine.fabric.as_ref().filter(|_| endpoints.len() > 1);
        let network = fabric.map(|fabric| Network::new(fabric, &endpoints, quantize_distance, parameters));
        let diameter = quantize_distance(max_distance).max(1);
        Self { unit_of_slot, slot_of_unit, levels, network, distance_scale, diameter }
    }

    /// Creates the topology of a network alone, with one slot on each node.
    pub fn from_network(network: Network, diameter: i64) -> Self {
        Self {
            unit_of_slot: UnitId::iter_range(network.node_count).collect(),
            slot_of_unit: SlotId::iter_range(network.node_count).collect(),
            levels: vec![TopologyLevel::new(0..network.node_count as u32, 0)],
            network: Some(network),
            distance_scale: 1.0,
            diameter,
        }
    }

    pub fn slot_count(&self) -> usize {
        self.unit_of_slot.len()
    }

    #[inline(always)]
    pub fn get_unit(&self, slot: SlotId) -> UnitId {
        self.unit_of_slot[slot.to_usize()]
    }

    pub fn to_units(&self, slots: &[SlotId]) -> Vec<UnitId> {
        slots.iter().map(|&slot| self.get_unit(slot)).collect()
    }

    pub fn to_slots(&self, units: &[UnitId]) -> Vec<SlotId> {
        units.iter().map(|unit| self.slot_of_unit[unit.to_usize()]).collect()
    }

    /// Returns the outermost level, whose groups are the network's nodes.
    #[inline(always)]
    pub fn get_top_level(&self) -> &TopologyLevel {
        &self.levels[self.levels.len() - 1]
    }

    /// Returns the level of the largest groups within which the order of the ranks does not change the cost.
    pub fn get_leaf_level(&self) -> &TopologyLevel {
        &self.levels[1.min(self.levels.len() - 1)]
    }

    /// Returns the network node of `slot`.
    #[inline(always)]
    pub fn get_node(&self, slot: SlotId) -> NodeId {
        NodeId::new(self.get_top_level().get_group(slot))
    }

    #[inline(always)]
    pub fn get_distance(&self, a: SlotId, b: SlotId) -> i64 {
        let common_depth = self.levels.iter().filter(|level| level.get_group(a) != level.get_group(b)).count();
        match (self.levels.get(common_depth), &self.network) {
            (Some(level), _) => level.distance,
            (None, Some(network)) => network.get_distance(self.get_node(a), self.get_node(b)),
            (None, None) => 0,
        }
    }

    /// Iterates over the distance of each level above `depth`, and then the network's minimum distance.
    pub fn iter_distances_above(&self, depth: usize) -> impl Iterator<Item = i64> {
        let level_distances = self.levels[depth + 1..].iter().map(|level| level.distance);
        level_distances.chain(self.network.iter().map(Network::get_min_distance))
    }

    /// Returns a lower bound on the distance between two different slots.
    pub fn get_min_distance(&self) -> i64 {
        self.iter_distances_above(0).min().unwrap_or(0)
    }

    /// Returns the sum over the edges of weight times distance.
    pub fn compute_cost(&self, graph: &Graph, slots: &[SlotId]) -> i64 {
        let mut cost = 0;
        for vertex in graph.iter_vertices() {
            for (neighbor, weight) in graph.iter_edges(vertex).filter(|&(neighbor, _)| neighbor < vertex) {
                cost += weight * self.get_distance(slots[vertex as usize], slots[neighbor as usize]);
            }
        }
        cost
    }

    /// Draws a slot from a neighboring node, or from the group of `slot` one or two levels up.
    #[inline(always)]
    pub fn sample_nearby_slot(&self, slot: SlotId, rng: &mut Rng) -> SlotId {
        let (level, group) = match &self.network {
            // Slots are nodes here.
            Some(network) if self.levels.len() == 1 => {
                return SlotId::new(network.select_neighbor(NodeId::new(slot.to_u32()), rng.random()).to_u32());
            }
            Some(network) if rng.random() => {
                (self.get_top_level(), network.select_neighbor(self.get_node(slot), rng.random()).to_u32())
            }
            _ => {
                let depth = 1 + usize::from(rng.random_ratio(1, 4));
                let level = &self.levels[depth.min(self.levels.len() - 1)];
                (level, level.get_group(slot))
            }
        };
        SlotId::new(rng.random_range(level.get_raw_slot_range(group)))
    }
}

/// Returns the maximum distance, and whether all distances are integers.
fn inspect_distances(machine: &Machine) -> (f64, bool) {
    let fabric_distances = match &machine.fabric {
        Some(Fabric::Matrix { distances, .. }) => &distances[..],
        Some(Fabric::Torus(torus)) => {
            let max_hops: f64 = torus.sizes.iter().map(|size| f64::from(size / 2)).sum();
            &[torus.hop_distance, torus.hop_distance * max_hops]
        }
        None => &[],
    };
    let (mut max_distance, mut is_integral) = (0.0, true);
    for &distance in machine.levels.iter().map(|level| &level.distance).chain(fabric_distances) {
        max_distance = distance.max(max_distance);
        is_integral = is_integral && distance.fract() == 0.0;
    }
    (max_distance, is_integral)
}
