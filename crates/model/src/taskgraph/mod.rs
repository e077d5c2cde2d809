//! Task graphs, the processors that run them, and schedules.

mod adjacency;
mod amount;
mod graph;
mod parsers;
mod processors;
mod schedule;
mod workload;

pub use adjacency::{AdjacencyList, Edge, Neighbor};
pub use graph::{MAX_EDGES, MAX_TASKS, TaskGraph};
pub use parsers::GraphFormat;
pub use processors::{MAX_PROCESSORS, Processors};
pub use schedule::{Objective, Schedule, ScheduleSearch, ScheduledTask};
pub use workload::{Timing, Workload};
