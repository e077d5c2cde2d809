//! Graph coarsening: clusters of tasks that move as a whole.

use gamap_model::taskgraph::{AdjacencyList, Edge, TaskGraph};
use rand::{RngExt, seq::SliceRandom};

use crate::ga::Rng;

const UNGROUPED: u32 = u32::MAX;

/// A cluster's work in one layer.
#[derive(Clone, Copy, Debug)]
pub struct LayerWork {
    pub layer: u32,
    pub work: f64,
}

/// A partition of the clusters of one level into nonempty groups, which are the clusters of the next coarser level.
pub struct Grouping {
    group_of_cluster: Vec<u32>,
    pub group_count: usize,
}

impl Grouping {
    /// Creates one group for each processor in use, numbered in order of first appearance.
    pub fn from_assignment(assignment: &[u32], processor_count: usize) -> Self {
        let mut group_of_processor = vec![UNGROUPED; processor_count];
        let mut group_count = 0;
        let groups = assignment.iter().map(|&processor| {
            let group = &mut group_of_processor[processor as usize];
            if *group == UNGROUPED {
                *group = group_count as u32;
                group_count += 1;
            }
            *group
        });
        Self { group_of_cluster: groups.collect(), group_count }
    }

    /// Returns the label of each group. All clusters of a group must have the same label.
    pub fn restrict_labels(&self, cluster_labels: &[u32]) -> Vec<u32> {
        let mut group_labels = vec![0; self.group_count];
        for (&group, &label) in self.group_of_cluster.iter().zip(cluster_labels) {
            group_labels[group as usize] = label;
        }
        group_labels
    }

    /// Gives each cluster the label of its group.
    pub fn project_labels(&self, group_labels: &[u32], cluster_labels: &mut [u32]) {
        for (label, &group) in cluster_labels.iter_mut().zip(&self.group_of_cluster) {
            *label = group_labels[group as usize];
        }
    }
}

#[derive(Clone, Copy)]
struct GroupSize {
    cluster_count: u32,
    task_count: u32,
}

/// An undirected graph of clusters.
pub struct ClusterGraph {
    /// Each edge, in both directions.
    pub edges: AdjacencyList,
    /// The total work of each cluster.
    pub work: Vec<f64>,
    /// The clusters, sorted by first layer. Clusters that are close in this order tend to balance each other in a swap.
    pub layer_order: Vec<u32>,
    task_counts: Vec<u32>,
    /// The range of `layer_work` that belongs to each cluster, in compressed sparse row form.
    layer_work_offsets: Vec<usize>,
    layer_work: Vec<LayerWork>,
}

impl ClusterGraph {
    /// Creates the finest level, with one cluster per task.
    pub fn from_tasks(graph: &TaskGraph) -> Self {
        let edges = graph.get_successors().iter_edges().chain(graph.get_predecessors().iter_edges());
        let layer_work = graph.get_task_layers().iter().zip(graph.get_work());
        Self {
            edges: AdjacencyList::from_edges(graph.task_count(), edges.filter(|edge| edge.volume > 0.0)),
            work: graph.get_work().to_vec(),
            layer_order: graph.get_tasks_by_layer().to_vec(),
            task_counts: vec![1; graph.task_count()],
            layer_work_offsets: (0..=graph.task_count()).collect(),
            layer_work: layer_work.map(|(&layer, &work)| LayerWork { layer, work }).collect(),
        }
    }

    pub fn cluster_count(&self) -> usize {
        self.work.len()
    }

    /// Returns the work of `cluster` in each of its layers, sorted by layer.
    #[inline]
    pub fn get_layer_work(&self, cluster: u32) -> &[LayerWork] {
        &self.layer_work[self.layer_work_offsets[cluster as usize]..self.layer_work_offsets[cluster as usize + 1]]
    }

    /// Groups clusters that have equal `labels`, by size-constrained heavy-edge clustering.
    ///
    /// In random order, each ungrouped cluster joins the neighboring group with the highest ratio of edge volume to
    /// task count, among those with fewer than `max_group_size` clusters.
    pub fn group_by_heavy_edges(
        &self,
        labels: &[u32],
        max_group_size: u32,
        rating_noise: f64,
        rng: &mut Rng,
    ) -> Grouping {
        let get_singleton_size = |cluster: usize| GroupSize { cluster_count: 1, task_count: self.task_counts[cluster] };
        let mut groups = vec![UNGROUPED; self.cluster_count()];
        let mut group_sizes: Vec<GroupSize> = Vec::new();
        let mut visit_order: Vec<u32> = (0..self.cluster_count() as u32).collect();
        visit_order.shuffle(rng);
        for cluster in visit_order.into_iter().map(|cluster| cluster as usize) {
            if groups[cluster] != UNGROUPED {
                continue;
            }
            let (mut partner, mut best_rating) = (cluster, 0.0);
            for edge in self.edges.get_neighbors(cluster as u32) {
                let neighbor = edge.task as usize;
                if labels[neighbor] != labels[cluster] {
                    continue;
                }
                let size = group_sizes.get(groups[neighbor] as usize).copied().unwrap_or(get_singleton_size(neighbor));
                let rating = edge.volume * (1.0 + rating_noise * rng.random::<f64>()) / f64::from(size.task_count);
                if size.cluster_count < max_group_size && rating > best_rating {
                    (partner, best_rating) = (neighbor, rating);
                }
            }
            if groups[partner] == UNGROUPED {
                groups[partner] = group_sizes.len() as u32;
                group_sizes.push(get_singleton_size(partner));
            }
            if partner != cluster {
                groups[cluster] = groups[partner];
                let size = &mut group_sizes[groups[cluster] as usize];
                size.cluster_count += 1;
                size.task_count += self.task_counts[cluster];
            }
        }
        Grouping { group_of_cluster: groups, group_count: group_sizes.len() }
    }

    /// Creates the next coarser level, with one cluster per group.
    pub fn contract_groups(&self, grouping: &Grouping) -> Self {
        let group_count = grouping.group_count;
        let get_group = |cluster: u32| grouping.group_of_cluster[cluster as usize];
        let edges =
            self.edges.iter_edges().map(|edge| Edge { from: get_group(edge.from), to: get_group(edge.to), ..edge });
        let edges: Vec<Edge> = edges.filter(|edge| edge.from != edge.to).collect();

        let mut work = vec![0.0; group_count];
        let mut task_counts = vec![0; group_count];
        let mut layer_order = Vec::with_capacity(group_count);
        // As edges from a group to a layer, the work entries are summed by `AdjacencyList::from_edges`.
        let mut work_edges = Vec::with_capacity(self.layer_work.len());
        for &cluster in &self.layer_order {
            let group = get_group(cluster);
            if task_counts[group as usize] == 0 {
                layer_order.push(group);
            }
            work[group as usize] += self.work[cluster as usize];
            task_counts[group as usize] += self.task_counts[cluster as usize];
            let entries = self.get_layer_work(cluster).iter();
            work_edges.extend(entries.map(|entry| Edge { from: group, to: entry.layer, volume: entry.work }));
        }
        let layer_count = work_edges.iter().map(|edge| edge.to as usize + 1).max().unwrap_or(0);
        let summed_work = AdjacencyList::from_edges(group_count.max(layer_count), work_edges.into_iter());

        let mut layer_work_offsets = vec![0];
        let mut layer_work = Vec::with_capacity(summed_work.edge_count());
        for group in 0..group_count {
            let entries = summed_work.get_neighbors(group as u32).iter();
            layer_work.extend(entries.map(|entry| LayerWork { layer: entry.task, work: entry.volume }));
            layer_work[layer_work_offsets[group]..].sort_unstable_by_key(|entry| entry.layer);
            layer_work_offsets.push(layer_work.len());
        }
        let edges = AdjacencyList::from_edges(group_count, edges.into_iter());
        Self { edges, work, layer_order, task_counts, layer_work_offsets, layer_work }
    }
}
