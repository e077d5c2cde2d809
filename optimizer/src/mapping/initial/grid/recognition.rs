//! Factorization of a graph as a Cartesian product of paths, cycles or cliques.
//!
//! The result only seeds the search, which evaluates it by its cost, so not every edge is verified.

use crate::{
    mapping::{graph::Graph, indices::INVALID_INDEX},
    parameters::mapping::GridParameters,
};

const MAX_AXES: usize = 12;

/// A bijection between the vertices of a graph and the points of a box.
pub(super) struct Grid {
    pub sizes: Vec<u32>,
    coordinates: Vec<u32>,
    /// The vertex at each position, with the first axis varying fastest.
    pub vertex_at_position: Vec<u32>,
}

impl Grid {
    /// Returns `None` if two vertices have the same coordinates.
    fn new(sizes: Vec<u32>, coordinates: Vec<u32>) -> Option<Self> {
        let mut vertex_at_position = vec![INVALID_INDEX; coordinates.len() / sizes.len()];
        for (vertex, point) in (0..).zip(coordinates.chunks(sizes.len())) {
            let axes = point.iter().zip(&sizes);
            let position = axes.rev().fold(0, |position, (coordinate, size)| position * size + coordinate);
            if std::mem::replace(&mut vertex_at_position[position as usize], vertex) != INVALID_INDEX {
                return None;
            }
        }
        Some(Self { sizes, coordinates, vertex_at_position })
    }

    pub fn get_coordinates(&self, vertex: u32) -> &[u32] {
        &self.coordinates[vertex as usize * self.sizes.len()..][..self.sizes.len()]
    }
}

/// Returns the grid that all edges form, or else the heavier edges: a stencil's faces, without its diagonals and the
/// collectives.
pub(super) fn recognize_grid(graph: &Graph, parameters: &GridParameters) -> Option<Grid> {
    let factorize_heavy_edges =
        |threshold| factorize_graph(&graph.map_weights(|weight| i64::from(weight >= threshold)));
    factorize_graph(graph)
        .or_else(|| find_weight_thresholds(graph, parameters).into_iter().find_map(factorize_heavy_edges))
}

/// Labels the vertices by breadth-first search from a corner.
///
/// A vertex on an axis gets the next label of that axis. Any other gets, on each axis, its predecessors' largest label.
fn factorize_graph(graph: &Graph) -> Option<Grid> {
    let vertex_count = graph.vertex_count();
    let origin = graph.iter_vertices().min_by_key(|&vertex| graph.get_neighbors(vertex).len())?;
    let origin_neighbors = group_neighbors_by_axis(graph, origin)?;
    let axis_count = origin_neighbors.len();
    let mut labels = vec![0; vertex_count * axis_count];
    let mut depths = vec![INVALID_INDEX; vertex_count];
    // The vertices on each axis, indexed by label.
    let mut axis_vertices = vec![vec![origin]; axis_count];
    let compute_volume = |axis_vertices: &[Vec<u32>]| axis_vertices.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let mut queue = vec![origin];
    depths[origin as usize] = 0;
    let mut visited_count = 0;
    while let Some(&vertex) = queue.get(visited_count) {
        visited_count += 1;
        let depth = depths[vertex as usize];
        let mut vertex_labels = [0; MAX_AXES];
        for &neighbor in graph.get_neighbors(vertex) {
            if depths[neighbor as usize] == INVALID_INDEX {
                depths[neighbor as usize] = depth + 1;
                queue.push(neighbor);
            } else if depths[neighbor as usize] < depth {
                let predecessor_labels = &labels[neighbor as usize * axis_count..][..axis_count];
                for (label, &predecessor_label) in vertex_labels.iter_mut().zip(predecessor_labels) {
                    *label = predecessor_label.max(*label);
                }
            }
        }
        let mut nonzero_axes = (0..axis_count).filter(|&axis| vertex_labels[axis] > 0);
        let containing_axis = match (depth, nonzero_axes.next(), nonzero_axes.next()) {
            (1, ..) => origin_neighbors.iter().position(|neighbors| neighbors.contains(&vertex)),
            (_, only_axis, None) => only_axis,
            _ => None,
        };
        if let Some(axis) = containing_axis {
            vertex_labels[axis] = axis_vertices[axis].len() as u32;
            axis_vertices[axis].push(vertex);
            if compute_volume(&axis_vertices) > vertex_count {
                return None;
            }
        }
        labels[vertex as usize * axis_count..][..axis_count].copy_from_slice(&vertex_labels[..axis_count]);
    }
    if visited_count != vertex_count || compute_volume(&axis_vertices) != vertex_count {
        return None;
    }

    // Breadth-first labels alternate between the two directions of a cycle, so they are renumbered along a path.
    for (axis, vertices) in axis_vertices.iter().enumerate() {
        let get_axis_label = |vertex: u32| {
            let label = labels[vertex as usize * axis_count + axis];
            (vertices[label as usize] == vertex).then_some(label)
        };
        let coordinate_of_label = find_hamiltonian_path(graph, vertices, get_axis_label)?;
        for label in labels.iter_mut().skip(axis).step_by(axis_count) {
            *label = coordinate_of_label[*label as usize];
        }
    }
    Grid::new(axis_vertices.iter().map(|vertices| vertices.len() as u32).collect(), labels)
}

/// Groups the neighbors of `origin`. Two are on different axes if they are opposite corners of a chordless square.
fn group_neighbors_by_axis(graph: &Graph, origin: u32) -> Option<Vec<Vec<u32>>> {
    let mut axes: Vec<Vec<u32>> = Vec::new();
    for &neighbor in graph.get_neighbors(origin) {
        let mut second_neighbors = graph.get_neighbors(neighbor).to_vec();
        second_neighbors.sort_unstable();
        let is_adjacent = |vertex: &u32| *vertex != origin && second_neighbors.binary_search(vertex).is_ok();
        let is_same_axis = |other: u32| is_adjacent(&other) || !graph.get_neighbors(other).iter().any(is_adjacent);
        match axes.iter_mut().find(|axis| is_same_axis(axis[0])) {
            Some(axis) => axis.push(neighbor),
            None => axes.push(vec![neighbor]),
        }
        if axes.len() > MAX_AXES {
            return None;
        }
    }
    (!axes.is_empty()).then_some(axes)
}

/// Walks greedily from the origin through all `vertices` of one axis, and returns each label's index on that path.
///
/// `get_axis_label` returns `None` for a vertex that is not on the axis.
fn find_hamiltonian_path(
    graph: &Graph,
    vertices: &[u32],
    get_axis_label: impl Fn(u32) -> Option<u32>,
) -> Option<Vec<u32>> {
    let mut path_indices = vec![INVALID_INDEX; vertices.len()];
    path_indices[0] = 0;
    let mut label = 0;
    for path_index in 1..vertices.len() as u32 {
        let neighbors = graph.get_neighbors(vertices[label]);
        let mut adjacent_labels = neighbors.iter().filter_map(|&neighbor| get_axis_label(neighbor));
        label = adjacent_labels.find(|&next| path_indices[next as usize] == INVALID_INDEX)? as usize;
        path_indices[label] = path_index;
    }
    Some(path_indices)
}

/// Returns thresholds in the widest gaps of a sample of the edge weights, in increasing order.
fn find_weight_thresholds(graph: &Graph, parameters: &GridParameters) -> Vec<i64> {
    let sample = graph.iter_vertices().step_by(graph.vertex_count().div_ceil(parameters.threshold_sample_size) | 1);
    let mut weights: Vec<i64> = sample.clone().flat_map(|vertex| graph.get_weights(vertex)).copied().collect();
    weights.sort_unstable();
    weights.dedup();
    let isolates_no_vertex = |threshold: i64| {
        sample.clone().all(|vertex| graph.get_weights(vertex).iter().any(|&weight| weight >= threshold))
    };
    let mut gaps: Vec<(f64, i64)> = (weights.array_windows())
        .map(|&[lower, upper]| (upper as f64 / lower as f64, lower.midpoint(upper) + 1))
        .filter(|&(ratio, threshold)| ratio >= parameters.min_weight_gap_ratio && isolates_no_vertex(threshold))
        .collect();
    gaps.sort_by(|a, b| b.0.total_cmp(&a.0));
    gaps.truncate(parameters.threshold_count);
    let mut thresholds: Vec<i64> = gaps.into_iter().map(|(_, threshold)| threshold).collect();
    thresholds.sort_unstable();
    thresholds
}
