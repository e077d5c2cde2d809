//! Task-graph scheduling: assigns each task to a processor, and orders the tasks of each processor.
//!
//! ```
//! use gamap_model::taskgraph::{GraphFormat, Objective, Processors, TaskGraph, Workload};
//! use gamap_optimizer::{ga, taskgraph::{Method, schedule}};
//!
//! let graph = TaskGraph::parse("digraph { node [work=4]; a -> {b c} -> d }", GraphFormat::Dot)?;
//! let processors = Processors::new(vec![1.0, 1.0], &[(0, 1, 1.0)])?;
//! let workload = Workload::new(&graph, &processors);
//! let method = Method::preset(ga::Preset::Default, Objective::Makespan);
//! let limits = ga::Limits { generations: Some(2), ..Default::default() };
//! let (plan, _) = schedule(workload, &method, ga::Search { limits, ..Default::default() })?;
//! assert_eq!(plan.makespan(workload), 13.0);
//! # Ok::<(), gamap_model::Error>(())
//! ```

mod budget;
mod classic;
mod layered;
mod makespan;
mod method;
mod objective;
mod plan;
mod problem;
mod sampling;
#[cfg(test)]
mod tests;

use budget::SearchBudget;
use gamap_model::{
    Result,
    taskgraph::{Objective, Workload},
};
use layered::LayeredOperators;
use makespan::MakespanOperators;
pub use makespan::run_heft;
pub use method::{Crossover, Method, Mutation, OperatorTuning, Operators, Start};
use objective::ObjectiveOperators;
pub use plan::Plan;
use problem::SchedulingProblem;

use crate::ga::{Search, SearchStatistics, run_genetic_algorithm};

/// Searches for the plan that minimizes `method.objective`.
///
/// For the makespan, the result is never worse than HEFT's or than running every task on the fastest processor.
pub fn schedule(workload: Workload, method: &Method, search: Search) -> Result<(Plan, SearchStatistics)> {
    method.parameters.validate_ranges()?;
    let budget = SearchBudget::new(&search.limits);
    let objective: Box<dyn ObjectiveOperators> = match method.objective {
        Objective::Makespan => Box::new(MakespanOperators::new(workload, budget, &method.parameters)),
        Objective::Layered => Box::new(LayeredOperators::new(workload, budget, &method.parameters)),
    };
    let problem = SchedulingProblem::new(workload, &*objective, method.operators);
    let (best, statistics) = run_genetic_algorithm(&problem, &method.settings, search)?;
    Ok((objective.decode_plan(best.genes), statistics))
}
