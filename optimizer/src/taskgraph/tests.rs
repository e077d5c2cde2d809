//! The tuning parameters, through `schedule`.

use gamap_model::{
    ErrorKind, Result,
    taskgraph::{Edge, Objective, Processors, TaskGraph, Workload},
};
use rand::{RngExt, SeedableRng};

use super::{Method, Plan, schedule};
use crate::{
    ga::{Limits, Preset, Rng, Search},
    parameters::scheduling::SchedulingParameters,
};

type ParameterChange = fn(&mut SchedulingParameters);

/// Returns the plans for several seeds. One would not do: its best plan may descend from an individual that `change`
/// does not affect, such as the serial one.
fn schedule_random_graph(objective: Objective, change: ParameterChange) -> Result<Vec<Plan>> {
    const TASK_COUNT: u32 = 200;
    let mut rng = Rng::seed_from_u64(1);
    let edges: Vec<_> = (0..400)
        .map(|_| {
            let from = rng.random_range(0..TASK_COUNT - 1);
            Edge { from, to: rng.random_range(from + 1..TASK_COUNT), volume: rng.random_range(0.1..1.0) }
        })
        .collect();
    let work = (0..TASK_COUNT).map(|_| rng.random_range(1.0..9.0)).collect();
    let graph = TaskGraph::new((0..TASK_COUNT).map(|task| task.to_string()).collect(), work, &edges)?;
    let processors = Processors::new(vec![2.0, 1.0, 1.0, 1.0], &[(0, 1, 1.0), (1, 2, 1.0), (2, 3, 1.0)])?;
    let mut method = Method::preset(Preset::Default, objective);
    method.parameters.makespan_annealing.pass_count.max = 30;
    method.parameters.layered_annealing.cycle_count.max = 8;
    change(&mut method.parameters);
    let limits = Limits { generations: Some(1), ..Limits::default() };
    let run_search = |seed| {
        let search = Search { seed, threads: 1, limits, ..Search::default() };
        Ok(schedule(Workload::new(&graph, &processors), &method, search)?.0)
    };
    (0..6).map(run_search).collect()
}

#[test]
fn each_parameter_group_affects_result() {
    let makespan_changes: [ParameterChange; 4] = [
        |parameters| parameters.effort.growth_interval = 1,
        |parameters| parameters.list_scheduling.locality_weights = [5.0; 7],
        |parameters| parameters.makespan_annealing.moves_per_task = 5,
        |parameters| parameters.moves.reassign_weight = 10,
    ];
    let layered_changes: [ParameterChange; 4] = [
        |parameters| parameters.effort.growth_interval = 1,
        |parameters| parameters.partitioning.pole_candidate_count = 2,
        |parameters| parameters.layered_annealing.passes_per_level = 12,
        |parameters| parameters.clustering.max_group_sizes = [2; 5],
    ];
    for (objective, changes) in [(Objective::Makespan, makespan_changes), (Objective::Layered, layered_changes)] {
        let default_plans = schedule_random_graph(objective, |_| ()).unwrap();
        assert_eq!(schedule_random_graph(objective, |_| ()).unwrap(), default_plans);
        for (index, change) in changes.into_iter().enumerate() {
            assert_ne!(
                schedule_random_graph(objective, change).unwrap(),
                default_plans,
                "{objective:?}, change {index}"
            );
        }
    }
}

#[test]
fn rejects_out_of_range_parameter_with_name_and_value() {
    let cases: [(ParameterChange, &str); 5] = [
        (|parameters| parameters.effort.growth_interval = 0, "`effort.growth_interval` is 0;"),
        (|parameters| parameters.moves.long_window_bits = 64, "`moves.long_window_bits` is 64;"),
        (|parameters| parameters.layered_annealing.time_fraction = -1.0, "`layered_annealing.time_fraction` is -1;"),
        (|parameters| parameters.makespan_annealing.softness.min = 0.0, "`makespan_annealing.softness` is 0 to 2.5;"),
        (|parameters| parameters.clustering.max_retained_fraction.numerator = 10, "fraction` is 10/10;"),
    ];
    for (change, expected_text) in cases {
        let error = schedule_random_graph(Objective::Makespan, change).unwrap_err();
        assert_eq!(error.get_kind(), ErrorKind::InvalidValue);
        assert!(error.to_string().contains(expected_text), "{error}");
    }
}
