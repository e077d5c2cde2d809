//! The mapper's index type and sentinels.
//!
//! Vertices, blocks and groups are plain `u32`, since each subgraph, window and level numbers its own.

use gamap_model::{RankId, define_index};

define_index! {
    /// A unit, renumbered so that every group of the hierarchy is a contiguous range.
    pub(crate) struct SlotId;
}

/// Marks an absent entry in a table of raw indices.
pub(crate) const INVALID_INDEX: u32 = u32::MAX;

/// Marks an empty slot.
pub(crate) const NO_RANK: RankId = RankId::new(INVALID_INDEX);
