//! A weighted directed acyclic graph of tasks, partitioned into layers.

use std::collections::HashSet;

use gamap_io::check_count;

use super::{
    adjacency::{AdjacencyList, Edge},
    amount::{MAX_AMOUNT, check_amount},
};
use crate::{Result, bail};

/// The maximum number of tasks in a graph.
pub const MAX_TASKS: usize = 1 << 24;
/// The maximum number of edges in a graph.
pub const MAX_EDGES: usize = 1 << 26;
/// An error message abbreviates a cycle after this many tasks.
const MAX_LISTED_CYCLE_TASKS: usize = 30;

/// A directed acyclic graph whose tasks have work and whose edges have data volumes.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskGraph {
    names: Vec<String>,
    work: Vec<f64>,
    successors: AdjacencyList,
    predecessors: AdjacencyList,
    task_layers: Vec<u32>,
    tasks_by_layer: Vec<u32>,
}

impl TaskGraph {
    /// Validates the tasks and edges, and computes the layers. The volumes of parallel edges are summed.
    pub fn new(names: Vec<String>, work: Vec<f64>, edges: &[Edge]) -> Result<Self> {
        check_tasks(&names, &work)?;
        check_edges(&names, edges)?;
        let task_count = work.len();
        let successors = AdjacencyList::from_edges(task_count, edges.iter().copied());
        let reversed_edges = successors.iter_edges().map(|edge| Edge { from: edge.to, to: edge.from, ..edge });
        let predecessors = AdjacencyList::from_edges(task_count, reversed_edges);

        // Kahn's topological sort, with `tasks_by_layer` as its FIFO queue.
        let tasks = 0..task_count as u32;
        let mut in_degrees: Vec<usize> = tasks.clone().map(|task| predecessors.get_neighbors(task).len()).collect();
        let mut tasks_by_layer: Vec<u32> = tasks.filter(|&task| in_degrees[task as usize] == 0).collect();
        let mut task_layers = vec![0; task_count];
        let mut sorted_count = 0;
        while let Some(&task) = tasks_by_layer.get(sorted_count) {
            for successor in successors.get_neighbors(task) {
                in_degrees[successor.task as usize] -= 1;
                if in_degrees[successor.task as usize] == 0 {
                    // The queue is in layer order, so the last predecessor has the highest layer.
                    task_layers[successor.task as usize] = task_layers[task as usize] + 1;
                    tasks_by_layer.push(successor.task);
                }
            }
            sorted_count += 1;
        }
        if sorted_count < task_count {
            let cycle = format_cycle(&names, &find_cycle(&predecessors, &in_degrees));
            bail!(Inconsistent, "dependency cycle {cycle}; expected an acyclic graph");
        }
        Ok(Self { names, work, successors, predecessors, task_layers, tasks_by_layer })
    }

    /// Scales the volumes so that their total is `ratio` times the total work (the CCR).
    pub fn scale_volumes(&mut self, ratio: f64) -> Result<()> {
        let target_volume = ratio * self.get_total_work();
        if !(0.0..=MAX_AMOUNT).contains(&target_volume) {
            bail!(
                InvalidValue,
                "a CCR of {ratio:?} gives a total volume of {target_volume:?}; expected 0 to {MAX_AMOUNT:e}"
            );
        }
        let total_volume = self.successors.sum_volumes();
        let factor = if target_volume == 0.0 { 0.0 } else { target_volume / total_volume };
        if !factor.is_finite() && self.successors.edge_count() > 0 {
            bail!(
                Inconsistent,
                "the total volume is {total_volume:?}; expected a positive total to scale to a CCR of {ratio:?}"
            );
        }
        self.successors.multiply_volumes(factor);
        self.predecessors.multiply_volumes(factor);
        Ok(())
    }

    /// Returns the number of tasks, which is never 0.
    pub fn task_count(&self) -> usize {
        self.work.len()
    }

    /// Returns the name of each task.
    pub fn get_task_names(&self) -> &[String] {
        &self.names
    }

    /// Returns the work of each task.
    pub fn get_work(&self) -> &[f64] {
        &self.work
    }

    /// Returns the tasks that depend on each task.
    pub fn get_successors(&self) -> &AdjacencyList {
        &self.successors
    }

    /// Returns the tasks that each task depends on.
    pub fn get_predecessors(&self) -> &AdjacencyList {
        &self.predecessors
    }

    /// Returns the layer of each task: 0 without predecessors, else 1 + the highest layer of its predecessors.
    pub fn get_task_layers(&self) -> &[u32] {
        &self.task_layers
    }

    /// Returns the number of layers.
    pub fn layer_count(&self) -> usize {
        self.tasks_by_layer.last().map_or(0, |&task| self.task_layers[task as usize] as usize + 1)
    }

    /// Returns the tasks sorted by layer, which is a topological order.
    pub fn get_tasks_by_layer(&self) -> &[u32] {
        &self.tasks_by_layer
    }

    /// Iterates over the tasks of each layer.
    pub fn iter_layers(&self) -> impl Iterator<Item = &[u32]> {
        self.tasks_by_layer.chunk_by(|&a, &b| self.task_layers[a as usize] == self.task_layers[b as usize])
    }

    /// Returns the sum of the work of all tasks, which is never 0.
    pub fn get_total_work(&self) -> f64 {
        self.work.iter().sum()
    }
}

pub(super) fn check_task_count(task_count: usize) -> Result<()> {
    check_count("task count", task_count as u64, MAX_TASKS)?;
    Ok(())
}

#[inline]
pub(super) fn check_edge_count(edge_count: usize) -> Result<()> {
    if edge_count > MAX_EDGES {
        bail!(LimitExceeded, "edge count reaches {edge_count}; expected at most {MAX_EDGES}");
    }
    Ok(())
}

fn check_tasks(names: &[String], work: &[f64]) -> Result<()> {
    if names.len() != work.len() {
        bail!(Inconsistent, "`names` has length {}; expected {}, as for `work`", names.len(), work.len());
    }
    check_task_count(work.len())?;
    let mut unique_names = HashSet::with_capacity(names.len());
    for (name, &task_work) in names.iter().zip(work) {
        if !unique_names.insert(name) {
            bail!(Inconsistent, "duplicate task name {name:?}; expected unique names");
        }
        check_amount(task_work, || format!("the work of task {name:?}"))?;
    }
    let total_work: f64 = work.iter().sum();
    if total_work < 1.0 / MAX_AMOUNT {
        bail!(InvalidValue, "the total work is {total_work:?}; expected at least 1e-50");
    }
    Ok(())
}

fn check_edges(names: &[String], edges: &[Edge]) -> Result<()> {
    check_edge_count(edges.len())?;
    for &Edge { from, to, volume } in edges {
        let (Some(from_name), Some(to_name)) = (names.get(from as usize), names.get(to as usize)) else {
            bail!(InvalidValue, "an edge connects tasks {from} and {to}; expected task indices below {}", names.len());
        };
        check_amount(volume, || format!("the volume from {from_name:?} to {to_name:?}"))?;
    }
    Ok(())
}

/// Returns a cycle, with its first task repeated at the end, given the in-degrees that Kahn's algorithm left.
///
/// Every unsorted task has an unsorted predecessor, so a backward walk over unsorted tasks must revisit one.
fn find_cycle(predecessors: &AdjacencyList, in_degrees: &[usize]) -> Vec<usize> {
    let is_unsorted = |task: &usize| in_degrees[*task] > 0;
    let mut path_indices = vec![None; in_degrees.len()];
    let mut path = Vec::new();
    let mut next_task = (0..in_degrees.len()).find(is_unsorted);
    while let Some(task) = next_task {
        path.push(task);
        if let Some(cycle_start) = path_indices[task].replace(path.len() - 1) {
            path.drain(..cycle_start);
            break;
        }
        next_task =
            predecessors.get_neighbors(task as u32).iter().map(|neighbor| neighbor.task as usize).find(is_unsorted);
    }
    path.reverse();
    path
}

fn format_cycle(names: &[String], cycle: &[usize]) -> String {
    let mut labels: Vec<String> = cycle.iter().map(|&task| names[task].escape_debug().to_string()).collect();
    if labels.len() > MAX_LISTED_CYCLE_TASKS + 3 {
        let omitted = MAX_LISTED_CYCLE_TASKS..labels.len() - 2;
        labels.splice(omitted.clone(), [format!("({} more)", omitted.len())]);
    }
    labels.join(" -> ")
}
