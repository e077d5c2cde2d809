//! The sparse set of Briggs and Torczon.

use super::indices::INVALID_INDEX;

/// A subset of `0..universe_size`, numbered in insertion order. Clearing takes time proportional to its size.
pub(crate) struct SparseSet {
    local_indices: Vec<u32>,
    members: Vec<u32>,
}

impl SparseSet {
    pub fn new(universe_size: usize) -> Self {
        Self { local_indices: vec![INVALID_INDEX; universe_size], members: Vec::new() }
    }

    /// Adds `element` unless it is present, and returns its local index.
    pub fn insert(&mut self, element: u32) -> u32 {
        if !self.contains(element) {
            self.local_indices[element as usize] = self.members.len() as u32;
            self.members.push(element);
        }
        self.get_local_index(element)
    }

    pub fn insert_all(&mut self, elements: &[u32]) {
        for &element in elements {
            self.insert(element);
        }
    }

    pub fn contains(&self, element: u32) -> bool {
        self.get_local_index(element) != INVALID_INDEX
    }

    /// Returns the index of `element` in [`Self::get_members`], or [`INVALID_INDEX`].
    pub fn get_local_index(&self, element: u32) -> u32 {
        self.local_indices[element as usize]
    }

    pub fn get_members(&self) -> &[u32] {
        &self.members
    }

    pub fn clear(&mut self) {
        for element in self.members.drain(..) {
            self.local_indices[element as usize] = INVALID_INDEX;
        }
    }
}
