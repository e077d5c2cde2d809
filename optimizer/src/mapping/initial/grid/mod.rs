//! Initial mappings for a Cartesian grid in any numbering, which is tiled onto a tree or folded onto a torus.

mod embedding;
mod recognition;
mod tiling;

use crate::{
    ga::Rng,
    mapping::{indices::SlotId, instance::Instance},
};

/// Returns a mapping if the graph is a grid that fits the machine in a regular way.
pub(crate) fn build_grid_mapping(instance: &Instance, rng: &mut Rng) -> Option<Vec<SlotId>> {
    let grid = recognition::recognize_grid(&instance.graph, &instance.parameters.grid)?;
    match &instance.topology.network {
        Some(network) => embedding::embed_grid(instance, &grid, network, rng),
        None => tiling::tile_grid(instance, &grid),
    }
}
