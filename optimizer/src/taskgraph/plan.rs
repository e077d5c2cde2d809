//! The result of a task-graph search: each task's processor, and the execution order.

use gamap_model::taskgraph::Workload;
use serde::{Deserialize, Serialize};

/// An assignment and an order, from which [`Workload::compute_timing`] derives start and finish times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The processor of each task.
    pub assignment: Vec<u32>,
    /// A topological order of all tasks. Each processor executes its tasks in this order.
    pub order: Vec<u32>,
}

impl Plan {
    /// Creates the plan that runs every task on the fastest processor.
    pub fn new_serial(workload: Workload) -> Self {
        Self {
            assignment: vec![workload.processors.get_fastest_processor(); workload.graph.task_count()],
            order: workload.get_topological_order(),
        }
    }

    /// Computes the finish time of the last task.
    pub fn makespan(&self, workload: Workload) -> f64 {
        workload.compute_timing(&self.assignment, &self.order).makespan
    }

    /// Converts this to the plan with the same makespan for [`Workload::reverse_edges`].
    pub(super) fn into_reversed(mut self) -> Self {
        self.order.reverse();
        self
    }
}
