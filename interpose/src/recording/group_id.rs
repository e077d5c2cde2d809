//! Group identifiers, which all members compute independently as a hash of their world ranks.

use std::ffi::c_int;

use gamap_dump::Group;

use crate::{
    abi::{LocalRank, WorldRank},
    runtime::run_id::compute_stable_hash,
};

/// A larger group is identified by a sample of its members, because an MPI may search the entire world to translate
/// each rank.
const MAX_SAMPLE_SIZE: c_int = 2048;

/// Returns the evenly spaced members whose world ranks identify a group of `group_size` processes.
pub fn sample_members(group_size: c_int) -> Vec<LocalRank> {
    let sample_size = i64::from(group_size.min(MAX_SAMPLE_SIZE));
    (0..sample_size).map(|index| LocalRank((index * i64::from(group_size) / sample_size) as c_int)).collect()
}

/// Returns the record of a group, given the world ranks of [`sample_members`].
pub fn identify_group(group_size: c_int, sample: &[WorldRank]) -> Group {
    Group { id: compute_stable_hash(&sample), size: group_size as u32 }
}

/// Returns the record of the world group.
pub fn identify_world_group(world_size: c_int) -> Group {
    let sample: Vec<_> = sample_members(world_size).into_iter().map(WorldRank::from_rank_in_world).collect();
    identify_group(world_size, &sample)
}
