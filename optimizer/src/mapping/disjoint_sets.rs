//! Union-find with path halving.

/// A partition of `0..element_count`. The representative of a set is its smallest element.
pub(crate) struct DisjointSets {
    parents: Vec<u32>,
}

impl DisjointSets {
    pub fn new(element_count: usize) -> Self {
        Self { parents: (0..element_count as u32).collect() }
    }

    pub fn merge_sets(&mut self, a: u32, b: u32) {
        let (a, b) = (self.find_root(a), self.find_root(b));
        self.parents[a.max(b) as usize] = a.min(b);
    }

    pub fn find_root(&mut self, mut element: u32) -> u32 {
        while self.parents[element as usize] != element {
            let grandparent = self.parents[self.parents[element as usize] as usize];
            self.parents[element as usize] = grandparent;
            element = grandparent;
        }
        element
    }
}
