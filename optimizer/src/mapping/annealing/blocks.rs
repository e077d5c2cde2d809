//! Improvement of a partition one window at a time. A window is a few adjacent blocks, which are annealed or
//! repartitioned; the result is kept only if it is better.

use std::ops::Range;

use rand::{RngExt, seq::SliceRandom};

use super::{
    cooling::CoolingSchedule,
    heat_bath::{HeatBath, MAX_COST, MAX_LANE_COUNT},
    lanes::Lanes,
};
use crate::{
    ga::{Rng, StopCondition},
    mapping::{
        disjoint_sets::DisjointSets,
        graph::Graph,
        move_batch::{Move, apply_improving_moves},
        sparse_set::SparseSet,
    },
    parameters::mapping::BlockAnnealingParameters,
};

/// The most blocks in a window: one for each SIMD lane.
pub(crate) const MAX_WINDOW_WIDTH: usize = MAX_LANE_COUNT;
/// Within a window, distances are scaled down to this, to leave bits for the weights.
const MAX_WINDOW_DISTANCE: f64 = 256.0;

/// How one window is annealed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowParameters {
    /// The number of blocks.
    pub width: usize,
    /// Temperatures are fractions of a typical weighted degree, times a difference in distance.
    pub schedule: CoolingSchedule,
}

/// A partition of a graph into blocks of limited capacity, with a distance between any two blocks.
pub(crate) struct BlockPartition<'a> {
    graph: &'a Graph,
    get_distance: &'a dyn Fn(u32, u32) -> i64,
    parameters: &'a BlockAnnealingParameters,
    capacities: Vec<usize>,
    block_of_vertex: Vec<u32>,
    block_members: Vec<Vec<u32>>,
    /// The current window's blocks, so that a block's local index is its lane, followed by the blocks next to them.
    local_blocks: SparseSet,
    /// The vertices that can move in the current window.
    movable_vertices: SparseSet,
}

impl<'a> BlockPartition<'a> {
    pub fn new(
        graph: &'a Graph,
        block_of_vertex: Vec<u32>,
        capacities: Vec<usize>,
        get_distance: &'a dyn Fn(u32, u32) -> i64,
        parameters: &'a BlockAnnealingParameters,
    ) -> Self {
        let mut block_members = vec![Vec::new(); capacities.len()];
        for (vertex, &block) in graph.iter_vertices().zip(&block_of_vertex) {
            block_members[block as usize].push(vertex);
        }
        Self {
            local_blocks: SparseSet::new(capacities.len()),
            movable_vertices: SparseSet::new(graph.vertex_count()),
            graph,
            get_distance,
            parameters,
            capacities,
            block_of_vertex,
            block_members,
        }
    }

    /// Returns each vertex's block.
    pub fn get_assignment(&self) -> &[u32] {
        &self.block_of_vertex
    }

    pub fn get_members(&self, block: u32) -> &[u32] {
        &self.block_members[block as usize]
    }

    /// Anneals windows until each non-empty block of `blocks` has been in one. Returns the decrease in cost.
    pub fn anneal_windows(
        &mut self,
        blocks: Range<u32>,
        stop_condition: &StopCondition,
        rng: &mut Rng,
        sample_parameters: impl Fn(&mut Rng) -> WindowParameters,
    ) -> i64 {
        let mut seed_blocks: Vec<u32> = blocks.collect();
        seed_blocks.shuffle(rng);
        let mut is_visited = vec![false; self.capacities.len()];
        let mut gain = 0;
        for seed_block in seed_blocks {
            if is_visited[seed_block as usize] || self.get_members(seed_block).is_empty() {
                continue;
            }
            if stop_condition.should_stop() {
                break;
            }
            let WindowParameters { width, schedule } = sample_parameters(rng);
            let window = self.open_window(seed_block, width.min(MAX_WINDOW_WIDTH), rng);
            for &block in &window {
                is_visited[block as usize] = true;
                self.add_movable_vertices(block);
            }
            gain += match window.len() {
                1 => 0,
                2..=8 => self.anneal_window::<8>(&window, schedule, stop_condition, rng),
                9..=16 => self.anneal_window::<16>(&window, schedule, stop_condition, rng),
                _ => self.anneal_window::<MAX_WINDOW_WIDTH>(&window, schedule, stop_condition, rng),
            };
            self.close_window();
        }
        gain
    }

    /// Partitions a window around `seed_block` anew, and keeps the result if it is better. Returns the gain.
    ///
    /// `partition_graph` receives the window's subgraph and capacities, and returns each vertex's index into those.
    pub fn repartition_window(
        &mut self,
        seed_block: u32,
        width: usize,
        rng: &mut Rng,
        partition_graph: impl FnOnce(&Graph, &[usize], &mut Rng) -> Vec<u32>,
    ) -> i64 {
        let window = self.open_window(seed_block, width, rng);
        for &block in &window {
            self.movable_vertices.insert_all(&self.block_members[block as usize]);
        }
        let subgraph = self.graph.extract_subgraph(&self.movable_vertices);
        let capacities: Vec<usize> = window.iter().map(|&block| self.capacities[block as usize]).collect();
        let new_blocks = partition_graph(&subgraph, &capacities, rng).into_iter().map(|index| window[index as usize]);
        let moves = (self.movable_vertices.get_members().iter().zip(new_blocks))
            .map(|(&vertex, destination)| Move { component: 0, vertex, destination })
            .collect();
        let gain = self.commit_moves(&window, DisjointSets::new(1), moves);
        self.close_window();
        gain
    }

    /// Grows a window from `seed_block`, by adding the block with the heaviest edges to it, perturbed at random.
    fn open_window(&mut self, seed_block: u32, width: usize, rng: &mut Rng) -> Vec<u32> {
        let mut window = vec![seed_block];
        // By local index: the weight between each block and the window, or minus infinity for a block within it.
        let mut connectivities = vec![f64::NEG_INFINITY];
        self.local_blocks.insert(seed_block);
        while window.len() < width {
            for &member in &self.block_members[window[window.len() - 1] as usize] {
                for (neighbor, weight) in self.graph.iter_edges(member) {
                    let index = self.local_blocks.insert(self.block_of_vertex[neighbor as usize]) as usize;
                    if index == connectivities.len() {
                        connectivities.push(0.0);
                    }
                    connectivities[index] += weight as f64;
                }
            }
            let candidates = connectivities.iter().enumerate().filter(|(_, connectivity)| **connectivity > 0.0);
            let scores = candidates.map(|(index, connectivity)| (index, connectivity * rng.random_range(1.0..2.0)));
            let Some((index, _)) = scores.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            connectivities[index] = f64::NEG_INFINITY;
            window.push(self.local_blocks.get_members()[index]);
        }
        self.local_blocks.clear();
        self.local_blocks.insert_all(&window);
        window
    }

    fn close_window(&mut self) {
        self.local_blocks.clear();
        self.movable_vertices.clear();
    }

    /// Adds all vertices of a small block. Of a large one, adds those within two hops of another block of the window.
    fn add_movable_vertices(&mut self, block: u32) {
        let members = &self.block_members[block as usize];
        if members.len() <= self.parameters.max_fully_movable_block_size {
            self.movable_vertices.insert_all(members);
            return;
        }
        for &member in members {
            let neighbors = self.graph.get_neighbors(member);
            let mut adjacent_blocks = neighbors.iter().map(|&neighbor| self.block_of_vertex[neighbor as usize]);
            if adjacent_blocks.any(|other| other != block && self.local_blocks.contains(other)) {
                self.movable_vertices.insert(member);
                for &neighbor in neighbors {
                    if self.block_of_vertex[neighbor as usize] == block {
                        self.movable_vertices.insert(neighbor);
                    }
                }
            }
        }
    }

    /// Returns the local index of the block of `vertex`.
    fn get_local_block(&self, vertex: u32) -> u32 {
        self.local_blocks.get_local_index(self.block_of_vertex[vertex as usize])
    }

    /// Anneals the movable vertices in `N` lanes, and keeps the improvements. Returns the decrease in cost.
    fn anneal_window<const N: usize>(
        &mut self,
        window: &[u32],
        schedule: CoolingSchedule,
        stop_condition: &StopCondition,
        rng: &mut Rng,
    ) -> i64 {
        let Some((heat_bath, temperature_scale)) = self.build_heat_bath::<N>(window) else { return 0 };
        let schedule = schedule.scale_temperatures(temperature_scale);
        let Some(lanes) = heat_bath.anneal_vertices(schedule, self.parameters, stop_condition, rng) else { return 0 };

        // Blocks that exchanged vertices only among themselves are still balanced, so each such set is evaluated alone.
        let mut components = DisjointSets::new(window.len());
        let mut moves = Vec::new();
        for (&vertex, new_lane) in self.movable_vertices.get_members().iter().zip(lanes) {
            let old_lane = self.get_local_block(vertex);
            if old_lane != u32::from(new_lane) {
                components.merge_sets(old_lane, new_lane.into());
                moves.push(Move { component: old_lane, vertex, destination: window[usize::from(new_lane)] });
            }
        }
        self.commit_moves(window, components, moves)
    }

    fn commit_moves(&mut self, window: &[u32], components: DisjointSets, moves: Vec<Move<u32>>) -> i64 {
        let gain = apply_improving_moves(self.graph, &mut self.block_of_vertex, components, moves, self.get_distance);
        if gain > 0 {
            let vertices: Vec<u32> =
                window.iter().flat_map(|&block| std::mem::take(&mut self.block_members[block as usize])).collect();
            for vertex in vertices {
                self.block_members[self.block_of_vertex[vertex as usize] as usize].push(vertex);
            }
        }
        gain
    }

    /// Returns the window as a problem in 32-bit integers, and the weighted degree of a typical vertex on that scale.
    ///
    /// Returns `None` if no move can change the cost.
    fn build_heat_bath<const N: usize>(&mut self, window: &[u32]) -> Option<(HeatBath<N>, f64)> {
        let vertices = self.movable_vertices.get_members();
        let mut degrees: Vec<i64> = vertices.iter().map(|&vertex| self.graph.get_weighted_degree(vertex)).collect();
        let max_degree = degrees.iter().copied().max().filter(|&max_degree| max_degree > 0)?;
        for &neighbor in vertices.iter().flat_map(|&vertex| self.graph.get_neighbors(vertex)) {
            self.local_blocks.insert(self.block_of_vertex[neighbor as usize]);
        }
        let rows: Vec<[i64; N]> =
            self.local_blocks.get_members().iter().map(|&block| self.compute_distance_row(block, window)).collect();
        let max_distance = rows.as_flattened().iter().copied().max().filter(|&max_distance| max_distance > 0)? as f64;
        let distance_scale = (MAX_WINDOW_DISTANCE / max_distance).min(1.0);
        let quantize_distance = |distance: i64| (distance as f64 * distance_scale + 0.5) as i32;
        let rows: Vec<Lanes<N>> = rows.iter().map(|row| Lanes(row.map(quantize_distance))).collect();
        let weight_scale = f64::from(MAX_COST) / 2.0 / (max_distance * distance_scale * max_degree as f64);

        let mut graph = Graph::with_capacity(vertices.len(), 0);
        let mut costs = Vec::with_capacity(vertices.len());
        for &vertex in vertices {
            let mut vertex_costs = Lanes::ZERO;
            for (neighbor, weight) in self.graph.iter_edges(vertex) {
                let weight = (weight as f64 * weight_scale) as i32;
                vertex_costs.add_scaled(weight, &rows[self.get_local_block(neighbor) as usize]);
                if self.movable_vertices.contains(neighbor) && weight > 0 {
                    graph.push(self.movable_vertices.get_local_index(neighbor), weight.into());
                }
            }
            graph.finish_row();
            costs.push(vertex_costs);
        }
        let mut block_of_vertex: Vec<u8> = vertices.iter().map(|&vertex| self.get_local_block(vertex) as u8).collect();
        // Free slots take part as isolated vertices.
        for (lane, &block) in (0..).zip(window) {
            let free_slot_count = self.capacities[block as usize] - self.get_members(block).len();
            for _ in 0..free_slot_count.min(vertices.len()) {
                graph.finish_row();
                costs.push(Lanes::ZERO);
                block_of_vertex.push(lane);
            }
        }
        let distances = std::array::from_fn(|lane| rows[lane.min(window.len() - 1)]);
        let heat_bath = HeatBath { graph, block_count: window.len(), distances, costs, block_of_vertex };

        // The upper tertile, but large enough to survive quantization beside the maximum.
        let tertile_index = degrees.len() * 2 / 3;
        let typical_degree = (*degrees.select_nth_unstable(tertile_index).1).max(max_degree >> 10).max(1);
        Some((heat_bath, typical_degree as f64 * weight_scale * distance_scale))
    }

    /// Returns the distance from `block` to each lane's block, minus the minimum: only differences affect a move.
    fn compute_distance_row<const N: usize>(&self, block: u32, window: &[u32]) -> [i64; N] {
        let row: [i64; N] = std::array::from_fn(|lane| (self.get_distance)(block, window[lane.min(window.len() - 1)]));
        let min_distance = row.into_iter().min().unwrap_or(0);
        row.map(|distance| distance - min_distance)
    }
}
