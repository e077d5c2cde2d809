//! Tiling of a grid onto a regular tree: guillotine cuts, optimized by dynamic programming over box shapes.

use std::collections::HashMap;

use super::recognition::Grid;
use crate::{
    mapping::{graph::Graph, indices::SlotId, instance::Instance},
    parameters::mapping::GridParameters,
};

/// A cut of a box. The first `length` layers along `axis` take the lower slots.
#[derive(Clone, Copy)]
struct GuillotineCut {
    axis: usize,
    length: u32,
    /// The cost of this cut and of all cuts below it.
    cost: f64,
}

/// The edges that span `offset` layers along one axis.
struct EdgeSpan {
    offset: u32,
    /// The mean weight of a pair of vertices that far apart, up to a factor that all spans share.
    mean_weight: f64,
}

struct TreeLevel {
    group_size: usize,
    distance: f64,
}

struct Tiler<'a> {
    parameters: &'a GridParameters,
    /// From the leaf groups up.
    levels: Vec<TreeLevel>,
    axis_spans: Vec<Vec<EdgeSpan>>,
    /// The memo table. `None` marks a shape that does not fit the tree.
    best_cuts: HashMap<Vec<u32>, Option<GuillotineCut>>,
}

/// Returns `None` if the groups of a level differ in size, or if no cuts fit them.
pub(super) fn tile_grid(instance: &Instance, grid: &Grid) -> Option<Vec<SlotId>> {
    let Instance { graph, topology, .. } = instance;
    let parameters = &instance.parameters.grid;
    let mut levels = Vec::new();
    for level in &topology.levels[1..] {
        levels
            .push(TreeLevel { group_size: level.get_uniform_group_size()? as usize, distance: level.distance as f64 });
    }
    let axis_spans = measure_edge_spans(grid, graph, parameters.tiling_sample_size);
    let mut tiler = Tiler { parameters, levels, axis_spans, best_cuts: HashMap::new() };
    tiler.optimize_shape(&grid.sizes)?;
    let mut positions = Vec::with_capacity(graph.vertex_count());
    tiler.append_positions(&grid.sizes, &mut grid.sizes.clone(), 0, &mut positions);
    let mut slots = vec![SlotId::default(); graph.vertex_count()];
    for (slot, position) in SlotId::iter_range(positions.len()).zip(positions) {
        slots[grid.vertex_at_position[position as usize] as usize] = slot;
    }
    Some(slots)
}

fn measure_edge_spans(grid: &Grid, graph: &Graph, sample_size: usize) -> Vec<Vec<EdgeSpan>> {
    // The total weight by axis and offset.
    let mut axis_totals: Vec<Vec<f64>> = grid.sizes.iter().map(|&size| vec![0.0; size as usize]).collect();
    for vertex in graph.iter_sample(sample_size) {
        for (neighbor, weight) in graph.iter_edges(vertex) {
            let coordinate_pairs = grid.get_coordinates(vertex).iter().zip(grid.get_coordinates(neighbor));
            for (totals, (a, b)) in axis_totals.iter_mut().zip(coordinate_pairs) {
                totals[a.abs_diff(*b) as usize] += weight as f64;
            }
        }
    }
    let to_spans = |totals: Vec<f64>| {
        let size = totals.len() as f64;
        ((0..).zip(totals).skip(1).filter(|&(_, total)| total > 0.0))
            .map(|(offset, total)| EdgeSpan { offset, mean_weight: total * size / (size - f64::from(offset)) })
            .collect()
    };
    axis_totals.into_iter().map(to_spans).collect()
}

impl Tiler<'_> {
    /// Returns the minimum cost of the edges within a box, in excess of their cost within one leaf group.
    ///
    /// Returns `None` if no cuts fit the tree.
    fn optimize_shape(&mut self, shape: &[u32]) -> Option<f64> {
        let volume = shape.iter().product::<u32>() as usize;
        let depth = self.levels.iter().position(|level| level.group_size >= volume)?;
        if depth == 0 {
            return Some(0.0);
        }
        if let Some(cut) = self.best_cuts.get(shape) {
            return cut.map(|cut| cut.cost);
        }
        let child_size = self.levels[depth - 1].group_size;
        let extra_distance = self.levels[depth].distance - self.levels[0].distance;
        let max_shapes = self.parameters.max_tile_shapes;
        let mut best_cut: Option<GuillotineCut> = None;
        for (axis, &size) in shape.iter().enumerate() {
            let face_area = volume / size as usize;
            for length in iter_cut_lengths(size, face_area, child_size, self.parameters.cuts_per_axis) {
                let cut_cost = extra_distance * face_area as f64 * self.compute_cut_weight(axis, size, length);
                // A grid of many dimensions has too many shapes to try them all.
                let shape_limit = if best_cut.is_some() { max_shapes } else { 2 * max_shapes };
                if best_cut.is_some_and(|best| cut_cost >= best.cost) || self.best_cuts.len() > shape_limit {
                    break;
                }
                let mut part = shape.to_vec();
                part[axis] = length;
                let Some(lower_cost) = self.optimize_shape(&part) else { continue };
                part[axis] = size - length;
                let Some(upper_cost) = self.optimize_shape(&part) else { continue };
                let cost = cut_cost + lower_cost + upper_cost;
                if best_cut.is_none_or(|best| cost < best.cost) {
                    best_cut = Some(GuillotineCut { axis, length, cost });
                }
            }
        }
        self.best_cuts.insert(shape.to_vec(), best_cut);
        best_cut.map(|cut| cut.cost)
    }

    /// Returns the weight that a cut after `length` of `size` layers severs, per vertex of its face.
    fn compute_cut_weight(&self, axis: usize, size: u32, length: u32) -> f64 {
        let compute_span_weight = |&EdgeSpan { offset, mean_weight }: &EdgeSpan| {
            let edge_count = length.min(size.saturating_sub(offset)).saturating_sub(length.saturating_sub(offset));
            mean_weight * f64::from(edge_count)
        };
        self.axis_spans[axis].iter().map(compute_span_weight).sum()
    }

    /// Appends the grid positions of the box of `shape` at position `corner`, in the order of their slots.
    fn append_positions(&self, grid_sizes: &[u32], shape: &mut [u32], corner: u32, positions: &mut Vec<u32>) {
        let get_stride = |axis: usize| grid_sizes[..axis].iter().product::<u32>();
        if let Some(&Some(GuillotineCut { axis, length, .. })) = self.best_cuts.get(shape) {
            let size = std::mem::replace(&mut shape[axis], length);
            self.append_positions(grid_sizes, shape, corner, positions);
            shape[axis] = size - length;
            self.append_positions(grid_sizes, shape, corner + length * get_stride(axis), positions);
            shape[axis] = size;
            return;
        }
        let start = positions.len();
        positions.push(corner);
        for (axis, &size) in shape.iter().enumerate() {
            // Each layer is the previous one, shifted along the axis.
            let layer_size = positions.len() - start;
            for index in start..start + layer_size * (size as usize - 1) {
                positions.push(positions[index] + get_stride(axis));
            }
        }
    }
}

/// Yields, in decreasing order, the lengths near the middle of an axis whose lower part fills child groups exactly.
fn iter_cut_lengths(size: u32, face_area: usize, child_size: usize, cut_count: u32) -> impl Iterator<Item = u32> {
    let step = (child_size / compute_gcd(child_size, face_area)) as u32;
    // If the box itself fills child groups exactly, its cuts are mirror images in pairs, and one of each is enough.
    let max_length = if (size as usize * face_area).is_multiple_of(child_size) { size / 2 } else { size - 1 };
    let first = (size / 2 / step).saturating_sub(cut_count - 1).max(1);
    let last = (max_length / step).min(first + 2 * cut_count);
    (first..=last).rev().map(move |multiple| multiple * step)
}

fn compute_gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { compute_gcd(b, a % b) }
}
