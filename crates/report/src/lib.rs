//! HTML reports of placements and task-graph schedules.
//!
//! Each report is one file that makes no network request. All user-supplied text is escaped.

mod chart;
mod convergence;
pub mod gantt;
mod page;
pub mod placement;
