//! Construction of initial mappings: from a recognized grid, or by partitioning.

mod grid;
mod laplacian_smoothing;
mod partitioned;

pub(crate) use grid::build_grid_mapping;
pub(crate) use partitioned::{build_quick_partition, build_random_partition};
