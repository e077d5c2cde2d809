//! Applying a batch of vertex moves one independent component at a time.

use super::{disjoint_sets::DisjointSets, graph::Graph};

/// A move of one vertex to a slot or a block.
pub(crate) struct Move<Location> {
    /// Any element of the move's set in the accompanying [`DisjointSets`].
    pub component: u32,
    pub vertex: u32,
    pub destination: Location,
}

/// Applies the moves of each component in turn, and reverts a component that does not lower the cost.
///
/// Returns the decrease in cost.
pub(crate) fn apply_improving_moves<Location: Copy>(
    graph: &Graph,
    locations: &mut [Location],
    mut components: DisjointSets,
    mut moves: Vec<Move<Location>>,
    get_distance: impl Fn(Location, Location) -> i64,
) -> i64 {
    for Move { component, .. } in &mut moves {
        *component = components.find_root(*component);
    }
    moves.sort_by_key(|vertex_move| vertex_move.component);
    let mut total_gain = 0;
    for component_moves in moves.chunk_by_mut(|a, b| a.component == b.component) {
        let mut gain = 0;
        for Move { vertex, destination, .. } in component_moves.iter_mut() {
            let source = locations[*vertex as usize];
            for (neighbor, weight) in graph.iter_edges(*vertex) {
                let location = locations[neighbor as usize];
                gain += weight * (get_distance(source, location) - get_distance(*destination, location));
            }
            // The move becomes its own inverse, for the rollback.
            std::mem::swap(&mut locations[*vertex as usize], destination);
        }
        if gain > 0 {
            total_gain += gain;
        } else {
            for inverse in component_moves {
                locations[inverse.vertex as usize] = inverse.destination;
            }
        }
    }
    total_gain
}
