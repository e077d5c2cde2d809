//! Compares the searches with exhaustive search, a reference HEFT and proved optima.

use gamap_model::taskgraph::{GraphFormat, Processors, TaskGraph, Workload};

use crate::{
    instance::Instance,
    support::{TestDirectory, assert_close, assert_contains, solve_instance},
    validator::{Costs, validate_schedule},
};

const RELATIVE_TOLERANCE: f64 = 1e-9;
const METHODS: [&str; 3] = ["--objective makespan", "--objective layered", "--objective layered --preset classic"];

/// Returns the makespan of HEFT with insertion, as Topcuoglu, Hariri and Wu describe it.
fn compute_reference_heft_makespan(instance: &Instance) -> f64 {
    let Instance { work, edges, speeds, .. } = instance;
    let (task_count, processor_count) = (work.len(), speeds.len());
    let distances = instance.compute_distances();
    let mean_distance = distances.concat().iter().sum::<f64>() / (processor_count * (processor_count - 1)) as f64;
    let mut upward_ranks = vec![0.0; task_count];
    for task in (0..task_count).rev() {
        let outputs = edges.iter().filter(|&&(from, ..)| from == task);
        let longest_path =
            outputs.map(|&(_, to, volume)| volume * mean_distance + upward_ranks[to]).fold(0.0, f64::max);
        let mean_duration = speeds.iter().map(|speed| work[task] / speed).sum::<f64>() / processor_count as f64;
        upward_ranks[task] = mean_duration + longest_path;
    }
    let mut order: Vec<usize> = (0..task_count).collect();
    order.sort_by(|&a, &b| upward_ranks[b].total_cmp(&upward_ranks[a]));

    let (mut assignment, mut finishes) = (vec![0; task_count], vec![0.0; task_count]);
    let mut busy_intervals = vec![Vec::<(f64, f64)>::new(); processor_count];
    for task in order {
        let candidates = (0..processor_count).map(|processor| {
            let duration = work[task] / speeds[processor];
            let mut start = instance.compute_ready_time(task, &distances[processor], &assignment, &finishes);
            for &(busy_start, busy_end) in &busy_intervals[processor] {
                if start + duration > busy_start {
                    start = start.max(busy_end);
                }
            }
            (processor, start, start + duration)
        });
        let (processor, start, finish) = candidates.min_by(|(.., a), (.., b)| a.total_cmp(b)).unwrap();
        assignment[task] = processor;
        finishes[task] = finish;
        let index = busy_intervals[processor].partition_point(|&(busy_start, _)| busy_start < start);
        busy_intervals[processor].insert(index, (start, finish));
    }
    finishes.into_iter().fold(0.0, f64::max)
}

/// Enumerates every topological order and assignment by backtracking.
struct ExhaustiveSearch<'a> {
    instance: &'a Instance,
    distances: Vec<Vec<f64>>,
    assignment: Vec<usize>,
    /// Infinite for an unscheduled task.
    finishes: Vec<f64>,
    available_times: Vec<f64>,
    min_costs: Costs,
}

impl ExhaustiveSearch<'_> {
    /// Returns the minimum of each cost. The two minima may come from different schedules.
    fn find_min_costs(instance: &Instance) -> Costs {
        let mut search = ExhaustiveSearch {
            instance,
            distances: instance.compute_distances(),
            assignment: vec![0; instance.work.len()],
            finishes: vec![f64::INFINITY; instance.work.len()],
            available_times: vec![0.0; instance.speeds.len()],
            min_costs: Costs { makespan: f64::INFINITY, layered_cost: f64::INFINITY },
        };
        search.extend_schedule();
        search.min_costs
    }

    fn extend_schedule(&mut self) {
        let instance = self.instance;
        if self.finishes.iter().all(|finish| finish.is_finite()) {
            let Costs { makespan, layered_cost } = &mut self.min_costs;
            *makespan = makespan.min(self.finishes.iter().copied().fold(0.0, f64::max));
            *layered_cost = layered_cost.min(instance.compute_layered_cost(&self.assignment, &self.distances));
            return;
        }
        for task in 0..instance.work.len() {
            for processor in 0..instance.speeds.len() {
                let ready_time =
                    instance.compute_ready_time(task, &self.distances[processor], &self.assignment, &self.finishes);
                if self.finishes[task].is_finite() || ready_time.is_infinite() {
                    continue;
                }
                let available_time = self.available_times[processor];
                let finish = ready_time.max(available_time) + instance.work[task] / instance.speeds[processor];
                self.assignment[task] = processor;
                (self.finishes[task], self.available_times[processor]) = (finish, finish);
                self.extend_schedule();
                (self.finishes[task], self.available_times[processor]) = (f64::INFINITY, available_time);
            }
        }
    }
}

fn parse_instance(instance: &Instance) -> (TaskGraph, Processors) {
    let graph = TaskGraph::parse(&instance.to_dot(), GraphFormat::Dot).unwrap();
    (graph, Processors::from_toml(&instance.to_toml()).unwrap())
}

#[track_caller]
fn assert_at_most(actual: f64, limit: f64) {
    assert!(actual <= limit * (1.0 + RELATIVE_TOLERANCE), "got {actual}, expected at most {limit}");
}

#[test]
fn heft_matches_reference_and_bounds_every_result() {
    for seed in 0..9 {
        let task_count = if seed < 8 { 60 } else { 1500 };
        let mut instance = Instance::generate_random(task_count, 2 + seed as usize % 5, seed);
        // Implementations of HEFT break ties differently, so remove the ties.
        for (work, divisor) in instance.work.iter_mut().zip(1..) {
            *work += 0.01 / f64::from(divisor);
        }
        let reference_makespan = compute_reference_heft_makespan(&instance);
        let (graph, processors) = parse_instance(&instance);
        let workload = Workload::new(&graph, &processors);
        let heft_makespan = gamap_optimizer::taskgraph::run_heft(workload).makespan(workload);
        assert_close(heft_makespan, reference_makespan, RELATIVE_TOLERANCE);

        let options = ["--generations 0", "--time 0", "--preset classic --generations 1"][(seed as usize + 1) / 3 % 3];
        let makespan = solve_instance(&instance, options).makespan;
        assert_at_most(makespan, reference_makespan.min(instance.compute_serial_time()));
    }
}

#[test]
fn small_instances_reach_exhaustive_optimum_and_respect_bounds() {
    for seed in 0..12 {
        let instance = Instance::generate_random(6, 3, seed);
        let optimum = ExhaustiveSearch::find_min_costs(&instance);
        let makespan = solve_instance(&instance, "--generations 3").makespan;
        assert_close(makespan, optimum.makespan, RELATIVE_TOLERANCE);
        let layered_cost = solve_instance(&instance, "--generations 3 --objective layered").layered_cost;
        assert_close(layered_cost, optimum.layered_cost, RELATIVE_TOLERANCE);

        let (graph, processors) = parse_instance(&instance);
        let workload = Workload::new(&graph, &processors);
        assert_at_most(workload.compute_makespan_bound(), optimum.makespan);
        assert_at_most(workload.compute_layered_bound(), optimum.layered_cost);
        // Neither bound is weaker than perfect load balance.
        let balanced_time = instance.work.iter().sum::<f64>() / instance.speeds.iter().sum::<f64>();
        assert_at_most(balanced_time, workload.compute_makespan_bound());
        assert_at_most(balanced_time / instance.compute_serial_time(), workload.compute_layered_bound());
    }
}

#[test]
fn generations_improve_on_initial_population() {
    let instance = Instance::generate_random(80, 8, 2);
    let [initial, evolved] = [0, 3].map(|count| solve_instance(&instance, &format!("--generations {count}")));
    assert!(evolved.makespan < 0.99 * initial.makespan, "{initial:?} {evolved:?}");
    let instance = Instance::generate_random(200, 8, 3);
    let [initial, evolved] =
        [0, 3].map(|count| solve_instance(&instance, &format!("--objective layered --generations {count}")));
    assert!(evolved.layered_cost < initial.layered_cost, "{initial:?} {evolved:?}");
}

#[test]
fn ring_stencils_reach_proved_optima() {
    for (width, depth) in [(120, 13), (160, 6)] {
        let instance = Instance::generate_ring(width, depth);
        let block_size = width / 8;
        assert_eq!(solve_instance(&instance, "--generations 2").makespan, (depth * block_size + 3) as f64);
        let layered_cost = solve_instance(&instance, "--generations 2 --objective layered").layered_cost;
        let expected_time = (depth - 1) * (block_size + 16) + block_size + 3;
        assert_eq!((layered_cost * instance.compute_serial_time()).round(), expected_time as f64);
    }
}

#[test]
fn each_classic_operator_changes_history_and_improves_initial_cost() {
    let instance = Instance::generate_random(40, 4, 1);
    let mut histories = Vec::new();
    for setting in [
        "",
        "operators.start = 'random'",
        "operators.crossover = 'one-point'",
        "operators.crossover = 'two-point'",
        "operators.mutation = 'exchange'",
        "operators.mutation_rate = 0.05",
        "engine.selection = 'roulette'",
        "engine.selection = 'tournament'",
        "engine.crossover_probability = 0.3",
    ] {
        let configuration = format!("engine.population = 12\n{setting}");
        let directory = TestDirectory::from_instance(&instance).with_file("config.toml", &configuration);
        directory.run_scheduler("--objective layered --preset classic --config config.toml --generations 40");
        let schedule = directory.read_schedule();
        let history = schedule["search"]["history"].clone();
        let initial_cost = history[0]["value"].as_f64().unwrap();
        assert!(validate_schedule(&instance, &schedule).layered_cost < 0.8 * initial_cost, "{setting}");
        assert!(!histories.contains(&history), "{setting} has no effect");
        histories.push(history);
    }
}

#[test]
fn classic_operators_combine_with_default_preset() {
    let instance = Instance::generate_random(25, 3, 4);
    for objective in ["makespan", "layered"] {
        for setting in ["start = 'random'", "crossover = 'uniform'", "mutation = 'move'", "local_search = false"] {
            let directory =
                TestDirectory::from_instance(&instance).with_file("config.toml", &format!("[operators]\n{setting}"));
            directory.run_scheduler(&format!("--objective {objective} --config config.toml --generations 2"));
            let schedule = directory.read_schedule();
            let costs = validate_schedule(&instance, &schedule);
            let cost = if objective == "makespan" { costs.makespan } else { costs.layered_cost };
            // The schedule that is written is the best one of the search.
            let last_improvement = schedule["search"]["history"].as_array().unwrap().last().unwrap();
            assert_close(cost, last_improvement["value"].as_f64().unwrap(), RELATIVE_TOLERANCE);
            assert_eq!(schedule["search"]["objective"], objective);
        }
    }
}

#[test]
fn result_depends_on_seed_but_not_on_thread_count() {
    let directory = TestDirectory::from_instance(&Instance::generate_random(60, 4, 7));
    for method in METHODS {
        let compute_schedule = |seed: u64, thread_count: usize| {
            directory.run_scheduler(&format!("{method} --generations 2 --seed {seed} --threads {thread_count}"));
            directory.read_file("schedule.json")
        };
        let schedule = compute_schedule(1, 1);
        assert_eq!(schedule, compute_schedule(1, 3), "{method}");
        assert_ne!(schedule, compute_schedule(2, 1), "{method}");
    }
}

#[test]
fn uses_more_than_256_processors() {
    let links = (1..300).map(|processor| (0, processor, 1.0)).collect();
    let instance = Instance { work: vec![1.0; 300], edges: Vec::new(), speeds: vec![1.0; 300], links };
    let directory = TestDirectory::from_instance(&instance);
    for objective in ["makespan", "layered"] {
        let summary = directory.run_scheduler(&format!("--objective {objective} --generations 1"));
        assert_contains(&summary, "on 300 of 300 processors");
        assert_eq!(directory.read_schedule()["makespan"], 1.0);
    }
}

#[test]
fn layered_search_above_load_table_limit_keeps_fastest_processors() {
    // Two chains of 4,501 tasks, on a line of processors whose last two are the fastest. The optimum is J = 0.5.
    let edges = (0..9000).map(|task| (task, task + 2, 0.5)).collect();
    let links = (1..1000).map(|processor| (processor - 1, processor, 1.0)).collect();
    let mut instance = Instance { work: vec![1.0; 9002], edges, speeds: vec![1.0; 1000], links };
    instance.speeds[998..].fill(2.0);
    let directory = TestDirectory::from_instance(&instance);
    directory.run_scheduler("--objective layered --generations 0");
    let layered_cost = directory.read_schedule()["layered_cost"].as_f64().unwrap();
    assert!((0.5..0.55).contains(&layered_cost), "{layered_cost}");
}

#[test]
fn single_task_or_single_processor_takes_serial_time() {
    for (task_count, processor_count) in [(1, 1), (1, 3), (9, 1)] {
        let instance = Instance::generate_random(task_count, processor_count, 0);
        for method in METHODS {
            let costs = solve_instance(&instance, &format!("{method} --generations 2"));
            assert_close(costs.makespan, instance.compute_serial_time(), RELATIVE_TOLERANCE);
        }
    }
}

#[test]
fn extreme_magnitudes_give_valid_schedules() {
    let mut instance = Instance::generate_random(12, 3, 2);
    instance.work[3] = 1e40;
    instance.work[4] = 1e-40;
    instance.edges[0].2 = 1e45;
    instance.speeds[1] = 1e-30;
    for method in METHODS {
        // The task of work 1e40 dominates, so the serial time is optimal.
        let costs = solve_instance(&instance, &format!("{method} --generations 2"));
        assert_close(costs.makespan, instance.compute_serial_time(), RELATIVE_TOLERANCE);
    }
}
