//! Laplacian smoothing of an embedding in a torus, which removes the twists that recursive bisection leaves.
//!
//! Each rank moves to the weighted mean of its neighbors, and then all are legalized: spread back over the slots by
//! recursive coordinate bisection. Repeated, that is a power iteration toward the lowest eigenvectors of the graph's
//! Laplacian, with legalization in place of orthogonalization.

use crate::{
    ga::StopCondition,
    mapping::{graph::Graph, indices::SlotId, instance::Instance, topology::Geometry},
};

/// Further axes of the torus are ignored.
const MAX_AXES: usize = 8;

type Point = [f32; MAX_AXES];

/// An inner node of a k-d tree: the points in `start..middle` are below those in `middle..end` along `axis`.
struct KdSplit {
    start: usize,
    middle: usize,
    end: usize,
    axis: usize,
}

/// Permutes `slots`. It does nothing unless the network is a torus.
pub(super) fn smooth_embedding(
    instance: &Instance,
    slots: &mut [SlotId],
    round_count: usize,
    stop_condition: &StopCondition,
) {
    let Instance { graph, topology, parameters, .. } = instance;
    let Some(Geometry::Torus(torus)) = topology.network.as_ref().map(|network| &network.geometry) else { return };
    let get_point = |slot| -> Point {
        let coordinates = torus.get_coordinates(topology.get_node(slot));
        std::array::from_fn(|axis| coordinates.get(axis).map_or(0.0, |&coordinate| coordinate as f32))
    };
    let mut rank_points: Vec<Point> = slots.iter().map(|&slot| get_point(slot)).collect();
    let mut slot_points: Vec<(Point, SlotId)> = rank_points.iter().copied().zip(slots.iter().copied()).collect();
    let mut splits = Vec::new();
    build_kd_tree(&mut slot_points, 0, &mut splits);

    // Diffusion crosses a ring in about the square of its length in steps.
    let max_size = f64::from(torus.sizes.iter().copied().max().unwrap_or(1));
    let max_step_count = f64::from(parameters.initial.max_smoothing_steps);
    let first_step_count = (parameters.initial.smoothing_step_factor * max_size * max_size).clamp(2.0, max_step_count);
    let mut sorted_ranks: Vec<(Point, u32)> = Vec::with_capacity(slots.len());
    for round in (0..round_count).take_while(|_| !stop_condition.should_stop()) {
        let step_count = first_step_count.powf(1.0 - round as f64 / round_count as f64) as usize;
        for _ in (0..step_count).take_while(|_| !stop_condition.should_stop()) {
            apply_laplacian_step(graph, &mut rank_points);
        }
        sorted_ranks.clear();
        sorted_ranks.extend(rank_points.iter().copied().zip(0..));
        for &KdSplit { start, middle, end, axis } in &splits {
            sorted_ranks[start..end].select_nth_unstable_by(middle - start, |a, b| a.0[axis].total_cmp(&b.0[axis]));
        }
        for (&(_, rank), &(point, slot)) in sorted_ranks.iter().zip(&slot_points) {
            rank_points[rank as usize] = point;
            slots[rank as usize] = slot;
        }
    }
}

/// Sorts `points` into a k-d tree that splits the widest axis at its midpoint, and appends the splits in preorder.
///
/// `start` is the offset of `points` in the whole array.
fn build_kd_tree(points: &mut [(Point, SlotId)], start: usize, splits: &mut Vec<KdSplit>) {
    let compute_extent = |axis: usize| {
        let coordinates = points.iter().map(|(point, _)| point[axis]);
        (axis, coordinates.clone().fold(f32::MAX, f32::min), coordinates.fold(0.0, f32::max))
    };
    let widest = (0..MAX_AXES)
        .map(compute_extent)
        .max_by(|(_, a_min, a_max), (_, b_min, b_max)| (a_max - a_min).total_cmp(&(b_max - b_min)));
    let Some((axis, min, max)) = widest.filter(|&(_, min, max)| min < max) else { return };
    let midpoint = min.midpoint(max);
    points.sort_by_key(|(point, _)| point[axis] > midpoint);
    let lower_count = points.partition_point(|(point, _)| point[axis] <= midpoint);
    splits.push(KdSplit { start, middle: start + lower_count, end: start + points.len(), axis });
    build_kd_tree(&mut points[..lower_count], start, splits);
    build_kd_tree(&mut points[lower_count..], start + lower_count, splits);
}

/// One Gauss-Seidel sweep: moves each vertex to the weighted mean of its neighbors.
fn apply_laplacian_step(graph: &Graph, points: &mut [Point]) {
    for vertex in graph.iter_vertices().filter(|&vertex| !graph.get_neighbors(vertex).is_empty()) {
        let (mut sums, mut total_weight) = ([0.0; MAX_AXES], 0.0);
        for (neighbor, weight) in graph.iter_edges(vertex) {
            total_weight += weight as f32;
            for (sum, coordinate) in sums.iter_mut().zip(points[neighbor as usize]) {
                *sum += weight as f32 * coordinate;
            }
        }
        points[vertex as usize] = sums.map(|sum| sum / total_weight);
    }
}
