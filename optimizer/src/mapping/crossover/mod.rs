//! Crossover operators.

mod label_alignment;
mod one_point;
mod partition_crossover;

#[cfg(test)]
pub(crate) use label_alignment::align_group_labels;
pub(crate) use one_point::apply_one_point_crossover;
#[cfg(test)]
pub(crate) use partition_crossover::apply_partition_crossover;
pub(crate) use partition_crossover::recombine_mappings;
