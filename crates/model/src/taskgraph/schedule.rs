//! The processor and start time of each task: `schedule.json`.

use std::{
    fmt,
    io::{self, Write},
};

use gamap_io::{files::VersionedJson, matrix_market::write_matrix, quantity::format_noun_count};
use serde::{Deserialize, Serialize};

use super::{
    adjacency::{AdjacencyList, Edge},
    graph::TaskGraph,
    processors::check_processor_count,
    workload::Workload,
};
use crate::{Result, bail, mapping::ConvergencePoint};

/// The processor and start time of each task, with the resulting costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The latest finish time.
    pub makespan: f64,
    /// J, as [`Workload::compute_layered_cost`] defines it.
    pub layered_cost: f64,
    /// A lower bound on the makespan of any schedule.
    pub makespan_bound: f64,
    /// A lower bound on J for any assignment.
    pub layered_bound: f64,
    /// The execution time of all tasks on the fastest processor.
    pub serial_time: f64,
    /// The number of processors, including unused ones.
    #[serde(rename = "processors")]
    pub processor_count: usize,
    /// The search that produced the schedule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<ScheduleSearch>,
    /// The tasks, in the order of the graph file.
    pub tasks: Vec<ScheduledTask>,
}

/// The function that a scheduling search minimizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Objective {
    /// The latest finish time.
    Makespan,
    /// J: the computation time of each layer, plus the total transfer time.
    Layered,
}

/// The objective and convergence history of a search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduleSearch {
    /// The function that was minimized.
    pub objective: Objective,
    /// Its value after each improvement.
    pub history: Vec<ConvergencePoint>,
}

/// One task of a schedule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ScheduledTask {
    /// The task name.
    pub id: String,
    /// The 0-based processor index.
    pub processor: u32,
    /// The start time.
    pub start: f64,
    /// The finish time.
    pub finish: f64,
    /// The 0-based index in the execution order of the processor. Times alone do not order tasks with zero work.
    pub position: u32,
    /// The 0-based layer.
    pub layer: u32,
}

impl Schedule {
    /// Creates the schedule with the start times of [`Workload::compute_timing`].
    pub fn new(workload: Workload, assignment: &[u32], order: &[u32]) -> Self {
        let timing = workload.compute_timing(assignment, order);
        let processor_count = workload.processors.processor_count();
        let mut positions = vec![0; order.len()];
        let mut next_positions = vec![0; processor_count];
        for &task in order {
            let next_position = &mut next_positions[assignment[task as usize] as usize];
            positions[task as usize] = *next_position;
            *next_position += 1;
        }
        let tasks = workload.graph.get_task_names().iter().enumerate().map(|(task, name)| ScheduledTask {
            id: name.clone(),
            processor: assignment[task],
            start: timing.starts[task],
            finish: timing.finishes[task],
            position: positions[task],
            layer: workload.graph.get_task_layers()[task],
        });
        let layered_cost = workload.compute_layered_cost(assignment);
        Self {
            makespan: timing.makespan,
            layered_cost,
            // A tight bound can exceed the cost by a rounding error.
            makespan_bound: workload.compute_makespan_bound().min(timing.makespan),
            layered_bound: workload.compute_layered_bound().min(layered_cost),
            serial_time: workload.compute_serial_time(),
            processor_count,
            search: None,
            tasks: tasks.collect(),
        }
    }

    /// Describes the gap between the cost of `objective` and its lower bound, if the search minimized that cost.
    pub fn format_bound_gap(&self, objective: Objective) -> String {
        if self.search.as_ref().is_some_and(|search| search.objective != objective) {
            return "not minimized".into();
        }
        let (cost, bound) = match objective {
            Objective::Makespan => (self.makespan, self.makespan_bound),
            Objective::Layered => (self.layered_cost, self.layered_bound),
        };
        format!("gap of {:.1}% to the lower bound, {}", 100.0 * (cost / bound - 1.0), round_cost(bound))
    }

    /// Returns the serial time divided by the makespan.
    pub fn compute_speedup(&self) -> f64 {
        self.serial_time / self.makespan
    }

    /// Returns the fraction of the makespan for which each processor is busy.
    pub fn compute_utilizations(&self) -> Vec<f64> {
        let mut utilizations = vec![0.0; self.processor_count];
        for task in &self.tasks {
            utilizations[task.processor as usize] += (task.finish - task.start) / self.makespan;
        }
        utilizations
    }

    /// Returns the mean of [`Schedule::compute_utilizations`].
    pub fn compute_mean_utilization(&self) -> f64 {
        self.compute_utilizations().iter().sum::<f64>() / self.processor_count as f64
    }

    /// Writes the volume between each pair of processors in Matrix Market format. `graph` is the scheduled graph.
    pub fn write_traffic(&self, graph: &TaskGraph, writer: &mut dyn Write) -> io::Result<()> {
        let get_processor = |task: u32| self.tasks[task as usize].processor;
        let transfers = graph
            .get_successors()
            .iter_edges()
            .map(|edge| Edge { from: get_processor(edge.from), to: get_processor(edge.to), ..edge })
            .filter(|edge| edge.from != edge.to && edge.volume > 0.0);
        let traffic = AdjacencyList::from_edges(self.processor_count, transfers);
        let entries = traffic.iter_edges().map(|edge| (edge.from, edge.to, edge.volume));
        write_matrix(writer, "real", "Volume from processor to processor", self.processor_count, entries)
    }

    /// Writes one CSV row for each task.
    pub fn write_csv(&self, writer: &mut dyn Write) -> io::Result<()> {
        let mut csv_writer = csv::Writer::from_writer(writer);
        for task in &self.tasks {
            // Prevents CSV injection: a spreadsheet would evaluate such a name as a formula.
            let prefix = if task.id.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
            csv_writer.serialize(ScheduledTask { id: format!("{prefix}{}", task.id), ..*task })?;
        }
        csv_writer.flush()
    }
}

/// The summary that `gamap-dag` prints.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut used_processors: Vec<u32> = self.tasks.iter().map(|task| task.processor).collect();
        used_processors.sort_unstable();
        used_processors.dedup();
        let layer_count = self.tasks.iter().map(|task| task.layer.saturating_add(1)).max().unwrap_or(0);
        writeln!(
            f,
            "Tasks: {} in {}, on {} of {}",
            self.tasks.len(),
            format_noun_count(layer_count, "layer", "layers"),
            used_processors.len(),
            format_noun_count(self.processor_count, "processor", "processors")
        )?;
        for (label, cost, objective) in [
            ("Makespan", self.makespan, Objective::Makespan),
            ("Layered cost J", self.layered_cost, Objective::Layered),
        ] {
            writeln!(f, "{label}: {} ({})", round_cost(cost), self.format_bound_gap(objective))?;
        }
        writeln!(f, "Speedup: {:.2} over the fastest processor alone", self.compute_speedup())?;
        write!(f, "Utilization: {:.1}%", 100.0 * self.compute_mean_utilization())
    }
}

/// Rounds to six significant digits, because the costs of two good schedules can differ only in the fifth.
fn round_cost(cost: f64) -> f64 {
    format!("{cost:.5e}").parse().unwrap_or(cost)
}

impl VersionedJson for Schedule {
    const NAME: &str = "schedule.json";
    const VERSION: u32 = 1;

    fn check_invariants(&self) -> Result<()> {
        let processor_count = check_processor_count(self.processor_count)?;
        for &ScheduledTask { ref id, processor, start, finish, .. } in &self.tasks {
            if processor as usize >= processor_count {
                bail!(InvalidValue, "task {id:?} is on processor {processor}; expected 0 to {}", processor_count - 1);
            }
            if ![0.0, start, finish, self.makespan].is_sorted() {
                bail!(
                    Inconsistent,
                    "task {id:?} runs from {start} to {finish}; expected 0 <= start <= finish <= makespan ({})",
                    self.makespan
                );
            }
        }
        Ok(())
    }
}
