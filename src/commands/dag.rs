//! `gamap-dag`: partitions and schedules a task graph on heterogeneous processors.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::Parser;
use gamap_io::files::{VersionedJson, write_atomically};
use gamap_model::taskgraph::{GraphFormat, Objective, Processors, Schedule, ScheduleSearch, TaskGraph, Workload};
use gamap_optimizer::taskgraph::{Method, OperatorTuning, schedule};
use gamap_report::gantt;

use super::common::check_output_files;
use crate::{
    options::{SearchOptions, create_choice_parser, quantities::parse_nonnegative_number},
    output::print_output,
    search::{AlgorithmSettings, SearchSession},
};

/// The time limit if neither `--time` nor `--generations` is set.
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(8);

const OBJECTIVES: &[(&str, Objective)] = &[("makespan", Objective::Makespan), ("layered", Objective::Layered)];

const EXAMPLES: &str = "Examples:
  gamap-dag workflow.dot --machine cluster.toml --time 5 --report schedule.html
  gamap-dag factor.mtx --machine torus:8x8 --objective layered --ccr 1 --generations 0";

/// Partitions and schedules a task graph on heterogeneous processors
#[derive(Parser)]
#[command(name = "gamap-dag", version, after_help = EXAMPLES)]
#[command(mut_arg("time_limit", |option| option.help(format_time_limit_help())))]
pub struct Arguments {
    /// The task graph: DOT (.dot, .gv), Standard Task Graph (.stg), WfFormat (.json) or Matrix Market (.mtx)
    graph: PathBuf,

    /// A TOML file of `speeds` and `links`, or a shape such as tree:8x4:1,10 or torus:4x4
    #[arg(long, value_name = "FILE.toml|SHAPE")]
    machine: PathBuf,

    /// The graph's format: dot, stg, json or mtx [default: inferred from the extension]
    #[arg(long)]
    format: Option<GraphFormat>,

    /// Minimize the makespan (completion time), or the layered cost J
    #[arg(long, default_value = "makespan", value_parser = create_choice_parser(OBJECTIVES))]
    objective: Objective,

    /// Communication-to-computation ratio: scale the volumes so that their total is X times the total work
    #[arg(long, value_name = "X", value_parser = parse_nonnegative_number)]
    ccr: Option<f64>,

    /// Output file for the schedule
    #[arg(short, long, value_name = "FILE", default_value = "schedule.json")]
    output: PathBuf,

    /// Also write the schedule as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Also write the traffic between processors as Matrix Market, which gamap-opt reads
    #[arg(long, value_name = "FILE")]
    mtx: Option<PathBuf>,

    /// Also write an HTML page with a Gantt chart and a convergence plot
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    #[command(flatten)]
    search: SearchOptions,
}

/// Searches for a schedule, writes it, and prints its summary.
pub fn run_command(arguments: &Arguments) -> Result<()> {
    let (mut session, algorithm) = SearchSession::start_with_options(&arguments.search)?;
    let method = resolve_method(algorithm, arguments.objective)
        .map_err(|error| arguments.search.locate_config_error(error, session.get_config_text()))?;
    let (graph, processors) = session.synchronize_result(read_inputs(arguments, session.is_root()))?;
    let workload = Workload::new(&graph, &processors);

    // Stopping the search and writing its result take time linear in the task count.
    let reserved_time = Duration::from_millis(20) + Duration::from_micros(4) * graph.task_count() as u32;
    let (plan, statistics) =
        session.run_search(reserved_time, DEFAULT_TIME_LIMIT, |search| schedule(workload, &method, search))?;
    if session.is_root() {
        let search = ScheduleSearch { objective: arguments.objective, history: statistics.history.clone() };
        let schedule = Schedule { search: Some(search), ..Schedule::new(workload, &plan.assignment, &plan.order) };
        write_outputs(arguments, &graph, &schedule)?;
        print_output(format_args!("{schedule}\n{}", session.format_summary(&statistics)))?;
        for file in get_output_files(arguments) {
            print_output(format_args!("Wrote {}.", file.display()))?;
        }
    }
    Ok(())
}

fn format_time_limit_help() -> String {
    format!(
        "Time limit for the entire command [default: none with --generations; else until the search converges, but at \
         most {} s]",
        DEFAULT_TIME_LIMIT.as_secs()
    )
}

fn resolve_method(algorithm: AlgorithmSettings<OperatorTuning>, objective: Objective) -> gamap_model::Result<Method> {
    let mut method = Method::preset(algorithm.preset, objective);
    method.settings = algorithm.tuning.apply_overrides(method.settings)?;
    method.operators = algorithm.operators.apply_overrides(method.operators)?;
    Ok(method)
}

/// Reads the task graph and the processors. Only the root island needs writable output files.
fn read_inputs(arguments: &Arguments, is_root: bool) -> Result<(TaskGraph, Processors)> {
    if is_root {
        let Arguments { graph, machine, search, .. } = arguments;
        let inputs = [graph, machine].into_iter().chain(&search.config_file).cloned();
        check_output_files(inputs, &get_output_files(arguments))?;
    }
    let mut graph = TaskGraph::read_file(&arguments.graph, arguments.format)?;
    if let Some(ratio) = arguments.ccr {
        graph.scale_volumes(ratio).map_err(|error| error.in_file(&arguments.graph))?;
    }
    Ok((graph, Processors::from_file_or_shape(&arguments.machine)?))
}

fn get_output_files(arguments: &Arguments) -> Vec<&PathBuf> {
    let Arguments { output, csv, mtx, report, .. } = arguments;
    [output].into_iter().chain([csv, mtx, report].into_iter().flatten()).collect()
}

fn write_outputs(arguments: &Arguments, graph: &TaskGraph, schedule: &Schedule) -> Result<()> {
    schedule.write_file(&arguments.output)?;
    if let Some(file) = &arguments.csv {
        write_atomically(file, |writer| schedule.write_csv(writer))?;
    }
    if let Some(file) = &arguments.mtx {
        write_atomically(file, |writer| schedule.write_traffic(graph, writer))?;
    }
    if let Some(file) = &arguments.report {
        let page = gantt::render_page(&arguments.graph.file_name().unwrap_or_default().to_string_lossy(), schedule);
        write_atomically(file, |writer| writer.write_all(page.as_bytes()))?;
    }
    Ok(())
}
