//! Typed indices. Each is a `u32` in memory and in JSON.
//!
//! A placement is a `[UnitId]`, and a [`RankId`] indexes it directly.

use std::ops::{Index, IndexMut};

/// Defines a `u32` newtype for one kind of index. The calling crate needs `bytemuck` and `serde`.
#[macro_export]
macro_rules! define_index {
    ($(#[$attribute:meta])* $visibility:vis struct $name:ident;) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(bytemuck::Pod, bytemuck::Zeroable, serde::Serialize, serde::Deserialize)]
        #[repr(transparent)]
        #[serde(transparent)]
        $visibility struct $name(u32);

        // A crate-private index type need not use every conversion.
        #[allow(dead_code)]
        impl $name {
            /// Wraps a raw index.
            #[inline]
            pub const fn new(value: u32) -> Self {
                Self(value)
            }

            /// Wraps a slice position, which validated input keeps below 2^32.
            #[inline]
            pub const fn from_usize(value: usize) -> Self {
                debug_assert!(value <= u32::MAX as usize);
                Self(value as u32)
            }

            /// Returns the raw index.
            #[inline]
            pub const fn to_u32(self) -> u32 {
                self.0
            }

            /// Returns the index as a slice position.
            #[inline]
            pub const fn to_usize(self) -> usize {
                self.0 as usize
            }

            /// Iterates over the indices below `count`.
            #[inline]
            pub fn iter_range(count: usize) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
                (0..count as u32).map(Self)
            }

            /// Views raw indices as typed ones, without copying.
            #[inline]
            pub fn from_raw_slice(values: &[u32]) -> &[Self] {
                bytemuck::must_cast_slice(values)
            }

            /// Views raw indices as mutable typed ones, without copying.
            #[inline]
            pub fn from_raw_slice_mut(values: &mut [u32]) -> &mut [Self] {
                bytemuck::must_cast_slice_mut(values)
            }

            /// Converts raw indices to typed ones, without copying.
            #[inline]
            pub fn from_raw_vec(values: Vec<u32>) -> Vec<Self> {
                bytemuck::cast_vec(values)
            }

            /// Views typed indices as raw ones, without copying.
            #[inline]
            pub fn to_raw_slice(indices: &[Self]) -> &[u32] {
                bytemuck::must_cast_slice(indices)
            }

            /// Converts typed indices to raw ones, without copying.
            #[inline]
            pub fn into_raw_vec(indices: Vec<Self>) -> Vec<u32> {
                bytemuck::cast_vec(indices)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }
    };
}

define_index! {
    /// A rank in `MPI_COMM_WORLD`.
    pub struct RankId;
}

define_index! {
    /// A unit of a machine: a position that holds one rank.
    pub struct UnitId;
}

define_index! {
    /// A node of a machine: a group at the depth that `Machine::get_node_depth` returns.
    pub struct NodeId;
}

define_index! {
    /// A position in a list of hosts, such as `Machine::hosts`.
    pub struct HostId;
}

macro_rules! index_placement_by_rank {
    ($($placement:ty),*) => {$(
        impl Index<RankId> for $placement {
            type Output = UnitId;

            #[inline]
            fn index(&self, rank: RankId) -> &UnitId {
                &self[rank.to_usize()]
            }
        }

        impl IndexMut<RankId> for $placement {
            #[inline]
            fn index_mut(&mut self, rank: RankId) -> &mut UnitId {
                &mut self[rank.to_usize()]
            }
        }
    )*};
}

index_placement_by_rank!([UnitId], Vec<UnitId>);
