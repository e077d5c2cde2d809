//! Infers a hierarchy from distances that contain noise and outliers.

mod density;
mod divisive_clustering;
mod goodness_of_fit;
mod hierarchy;
mod item;
mod log_matrix;
mod matrix_fit;
mod statistics;
mod threshold_graph;

pub use density::{DensityMinimum, find_density_minima};
pub use goodness_of_fit::FitResult;
pub use hierarchy::{Hierarchy, MAX_INFERRED_LEVELS};
pub use item::{Group, ItemId, ItemPair};
pub use matrix_fit::fit_hierarchy;
pub use statistics::{collect_quantile, compute_quantile};
