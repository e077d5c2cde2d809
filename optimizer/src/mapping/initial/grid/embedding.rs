//! Embedding of a grid in a torus, or in a distance matrix whose links form a grid, by folding.
//!
//! Each grid coordinate is written in a reflected mixed-radix Gray code, so that one step changes one digit by one.
//! The digits are then assigned to the machine's axes, of which axis 0 is the slots within a node.

use std::cmp::Reverse;

use rand::{RngExt, seq::SliceRandom};

use super::recognition::{Grid, recognize_grid};
use crate::{
    ga::Rng,
    mapping::{
        indices::{INVALID_INDEX, SlotId},
        instance::Instance,
        topology::{Geometry, Network, TopologyLevel},
    },
};

const INTRA_NODE_AXIS: usize = 0;

/// A factor of one grid axis that is laid along one machine axis.
#[derive(Clone, Copy, PartialEq)]
struct Digit {
    grid_axis: usize,
    machine_axis: usize,
    radix: u32,
}

#[derive(PartialEq)]
struct Folding {
    /// Sorted by grid axis, and least significant first within each.
    digits: Vec<Digit>,
    /// Indices into `digits`, most significant first within each machine axis.
    machine_order: Vec<usize>,
}

/// The machine as a box of slots.
struct MachineGrid<'a> {
    nodes: &'a TopologyLevel,
    /// The slots within a node, followed by the network's axes.
    sizes: Vec<u32>,
    node_at_position: &'a [u32],
}

/// Returns the best of several random foldings, or `None` if the network is not a full grid or no folding fits.
pub(super) fn embed_grid(instance: &Instance, grid: &Grid, network: &Network, rng: &mut Rng) -> Option<Vec<SlotId>> {
    let Instance { graph, topology, .. } = instance;
    let parameters = &instance.parameters.grid;
    let link_grid;
    let (network_sizes, node_at_position) = match &network.geometry {
        Geometry::Torus(torus) => (&torus.sizes, &torus.node_at_position),
        Geometry::Matrix(_) => {
            link_grid = recognize_grid(&network.infer_link_graph(), parameters)?;
            (&link_grid.sizes, &link_grid.vertex_at_position)
        }
    };
    if node_at_position.contains(&INVALID_INDEX) {
        return None;
    }
    let nodes = topology.get_top_level();
    let min_node_size = nodes.iter_groups().map(|node| nodes.get_group_size(node) as u32).min()?;
    let machine = MachineGrid { nodes, sizes: [&[min_node_size], &network_sizes[..]].concat(), node_at_position };

    let sample_size = parameters.folding_sample_size.min(graph.vertex_count());
    let sample: Vec<u32> = (0..sample_size).map(|_| rng.random_range(graph.iter_vertices())).collect();
    let mut foldings: Vec<Folding> = Vec::new();
    for attempt in 0..parameters.folding_attempts {
        if let Some(folding) = generate_folding(&grid.sizes, &machine.sizes, attempt.is_multiple_of(2), rng)
            && !foldings.contains(&folding)
        {
            foldings.push(folding);
        }
    }
    let (mut best_folding, mut best_cost) = (None, i64::MAX);
    'foldings: for folding in &foldings {
        let compute_slot = |vertex| folding.compute_slot(grid.get_coordinates(vertex), &machine);
        let mut cost: i64 = 0;
        for &vertex in &sample {
            let slot = compute_slot(vertex);
            for (neighbor, weight) in graph.iter_edges(vertex) {
                cost = cost.saturating_add(weight * topology.get_distance(slot, compute_slot(neighbor)));
            }
            if cost >= best_cost {
                continue 'foldings;
            }
        }
        (best_folding, best_cost) = (Some(folding), cost);
    }
    let folding = best_folding?;
    Some(graph.iter_vertices().map(|vertex| folding.compute_slot(grid.get_coordinates(vertex), &machine)).collect())
}

/// Assigns the prime factors of the grid's axes at random to machine axes with enough capacity.
///
/// With `avoid_splitting`, the rest of a grid axis stays in one digit where it can.
fn generate_folding(
    grid_sizes: &[u32],
    machine_sizes: &[u32],
    avoid_splitting: bool,
    rng: &mut Rng,
) -> Option<Folding> {
    let mut capacities = machine_sizes.to_vec();
    let mut digits: Vec<Digit> = Vec::new();
    let mut grid_axes: Vec<usize> = (0..grid_sizes.len()).collect();
    grid_axes.shuffle(rng);
    for grid_axis in grid_axes {
        let (first_digit, mut remaining_size) = (digits.len(), grid_sizes[grid_axis]);
        while remaining_size > 1 {
            let is_unsplit = avoid_splitting
                && capacities[INTRA_NODE_AXIS] == 1
                && capacities.iter().any(|&capacity| capacity >= remaining_size);
            let radix = if is_unsplit { remaining_size } else { find_smallest_prime_factor(remaining_size) };
            let machine_axis = select_machine_axis(&capacities, radix, avoid_splitting, rng)?;
            capacities[machine_axis] /= radix;
            remaining_size /= radix;
            match digits[first_digit..].iter_mut().find(|digit| digit.machine_axis == machine_axis) {
                Some(digit) => digit.radix *= radix,
                None => digits.push(Digit { grid_axis, machine_axis, radix }),
            }
        }
        // The least significant digit changes most often, so it is the one within a node.
        digits[first_digit..].sort_by_key(|digit| digit.machine_axis != INTRA_NODE_AXIS);
    }
    digits.sort_by_key(|digit| digit.grid_axis);
    let mut machine_order: Vec<usize> = (0..digits.len()).collect();
    machine_order.shuffle(rng);
    machine_order.sort_by_key(|&index| Reverse(digits[index].machine_axis));
    Some(Folding { digits, machine_order })
}

fn find_smallest_prime_factor(number: u32) -> u32 {
    (2..=number.isqrt()).find(|&factor| number.is_multiple_of(factor)).unwrap_or(number)
}

/// Prefers the axis within a node, then one that `radix` divides, then an exact fit. Ties are broken at random.
fn select_machine_axis(capacities: &[u32], radix: u32, prefer_exact_fit: bool, rng: &mut Rng) -> Option<usize> {
    let mut candidates = Vec::new();
    for (axis, &capacity) in capacities.iter().enumerate().filter(|(_, capacity)| **capacity >= radix) {
        let priority = (axis == INTRA_NODE_AXIS, capacity.is_multiple_of(radix), prefer_exact_fit && capacity == radix);
        candidates.push((priority, rng.random::<u32>(), axis));
    }
    // Skipping the node half of the time divides its slots among the grid's axes, which makes its subdomain compact.
    if candidates.len() > 1 && rng.random() {
        candidates.retain(|&(.., axis)| axis != INTRA_NODE_AXIS);
    }
    candidates.into_iter().max().map(|(.., axis)| axis)
}

/// Reverses a digit if the number that the more significant digits form is odd.
fn reflect_digit(value: u32, radix: u32, prefix: u32) -> u32 {
    if prefix.is_multiple_of(2) { value } else { radix - 1 - value }
}

impl Folding {
    fn compute_slot(&self, grid_coordinates: &[u32], machine: &MachineGrid) -> SlotId {
        // Every radix is at least 2, and their product fits in `u32`.
        let mut values = [0; u32::BITS as usize];
        let (mut grid_axis, mut quotient) = (usize::MAX, 0);
        for (value, digit) in values.iter_mut().zip(&self.digits) {
            if digit.grid_axis != grid_axis {
                (grid_axis, quotient) = (digit.grid_axis, grid_coordinates[digit.grid_axis]);
            }
            *value = reflect_digit(quotient % digit.radix, digit.radix, quotient / digit.radix);
            quotient /= digit.radix;
        }
        let compute_coordinate = |machine_axis: usize| {
            let mut coordinate = 0;
            for &index in self.machine_order.iter().filter(|&&index| self.digits[index].machine_axis == machine_axis) {
                let radix = self.digits[index].radix;
                coordinate = coordinate * radix + reflect_digit(values[index], radix, coordinate);
            }
            coordinate
        };
        let mut position = 0;
        for axis in (1..machine.sizes.len()).rev() {
            position = position * machine.sizes[axis] + compute_coordinate(axis);
        }
        machine.nodes.get_slot(machine.node_at_position[position as usize], compute_coordinate(INTRA_NODE_AXIS))
    }
}
