//! The makespan objective: list scheduling constructs plans, and simulated annealing improves them.

mod annealing;
mod idle_intervals;
mod list_scheduling;
mod log_sum_exp;
mod moves;
mod operators;
mod soft_makespan;

pub use list_scheduling::{run_heft, schedule_fixed_assignment};
pub use operators::MakespanOperators;
