//! Weighted directed edges in compressed sparse row (CSR) form.

/// A data dependency between two tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The task that produces the data.
    pub from: u32,
    /// The task that consumes the data.
    pub to: u32,
    /// The amount of data.
    pub volume: f64,
}

/// An entry in the adjacency list of a task.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Neighbor {
    /// The task at the other end of the edge.
    pub task: u32,
    /// The volume of the edge.
    pub volume: f64,
}

/// The neighbors of every task.
#[derive(Clone, Debug, PartialEq)]
pub struct AdjacencyList {
    /// The neighbors of task `i` are `neighbors[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u32>,
    neighbors: Vec<Neighbor>,
}

impl AdjacencyList {
    /// Groups `edges` by source task with a stable counting sort, and sums the volumes of parallel edges.
    pub fn from_edges(task_count: usize, edges: impl Iterator<Item = Edge> + Clone) -> Self {
        let mut offsets = vec![0u32; task_count + 1];
        for edge in edges.clone() {
            offsets[edge.from as usize + 1] += 1;
        }
        for task in 0..task_count {
            offsets[task + 1] += offsets[task];
        }
        let mut neighbors = vec![Neighbor::default(); offsets[task_count] as usize];
        let mut write_offsets = offsets.clone();
        for Edge { from, to, volume } in edges {
            neighbors[write_offsets[from as usize] as usize] = Neighbor { task: to, volume };
            write_offsets[from as usize] += 1;
        }
        let mut list = Self { offsets, neighbors };
        list.merge_parallel_edges();
        list
    }

    /// Compacts the rows in place, keeping the first occurrence of each neighbor.
    fn merge_parallel_edges(&mut self) {
        let Self { offsets, neighbors } = self;
        let task_count = offsets.len() - 1;
        // An index from an earlier row is outside the current row, so this array is never reset.
        let mut merged_indices = vec![usize::MAX; task_count];
        let mut merged_count = 0;
        for task in 0..task_count {
            let unmerged_row = offsets[task] as usize..offsets[task + 1] as usize;
            let row_start = merged_count;
            offsets[task] = row_start as u32;
            for index in unmerged_row {
                let neighbor = neighbors[index];
                let merged_index = &mut merged_indices[neighbor.task as usize];
                if (row_start..merged_count).contains(merged_index) {
                    neighbors[*merged_index].volume += neighbor.volume;
                } else {
                    *merged_index = merged_count;
                    neighbors[merged_count] = neighbor;
                    merged_count += 1;
                }
            }
        }
        offsets[task_count] = merged_count as u32;
        neighbors.truncate(merged_count);
    }

    /// Returns the neighbors of `task`.
    #[inline]
    pub fn get_neighbors(&self, task: u32) -> &[Neighbor] {
        &self.neighbors[self.offsets[task as usize] as usize..self.offsets[task as usize + 1] as usize]
    }

    /// Iterates over the edges from each task to its neighbors.
    pub fn iter_edges(&self) -> impl Iterator<Item = Edge> + Clone {
        (0..self.offsets.len() as u32 - 1).flat_map(move |from| {
            self.get_neighbors(from).iter().map(move |&Neighbor { task, volume }| Edge { from, to: task, volume })
        })
    }

    /// Returns the number of edges.
    pub fn edge_count(&self) -> usize {
        self.neighbors.len()
    }

    pub(super) fn sum_volumes(&self) -> f64 {
        self.neighbors.iter().fold(0.0, |total, neighbor| total + neighbor.volume)
    }

    pub(super) fn multiply_volumes(&mut self, factor: f64) {
        for neighbor in &mut self.neighbors {
            neighbor.volume *= factor;
        }
    }
}
