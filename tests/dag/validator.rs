//! Checks a schedule.json against the scheduling constraints, independently of the product.

use std::panic;

use serde_json::{Value, json};

use crate::instance::Instance;

/// The values of the two objectives.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub makespan: f64,
    pub layered_cost: f64,
}

/// Panics if `schedule` violates a constraint of `instance` or reports a wrong cost. Returns the recomputed costs.
#[track_caller]
pub fn validate_schedule(instance: &Instance, schedule: &Value) -> Costs {
    let task_count = instance.work.len();
    let mut tasks: Vec<&Value> = schedule["tasks"].as_array().unwrap().iter().collect();
    let parse_index = |task: &&Value| task["id"].as_str().unwrap().strip_prefix('t').unwrap().parse::<usize>().unwrap();
    tasks.sort_by_key(parse_index);
    assert!(tasks.iter().map(parse_index).eq(0..task_count), "expected each of {task_count} tasks once");

    let get_times = |key| tasks.iter().map(|task| task[key].as_f64().unwrap()).collect::<Vec<_>>();
    let get_indices = |key| tasks.iter().map(|task| task[key].as_u64().unwrap() as usize).collect::<Vec<_>>();
    let (starts, finishes) = (get_times("start"), get_times("finish"));
    let (assignment, positions) = (get_indices("processor"), get_indices("position"));
    assert_eq!(get_indices("layer"), instance.compute_layers(), "wrong layers");
    let distances = instance.compute_distances();
    let makespan = finishes.iter().copied().fold(0.0, f64::max);
    let tolerance = 1e-9 * makespan;

    for task in 0..task_count {
        let duration = instance.work[task] / instance.speeds[assignment[task]];
        assert!(starts[task] >= 0.0, "t{task} has a negative start time");
        assert!((finishes[task] - starts[task] - duration).abs() <= tolerance, "t{task} has the wrong duration");
    }
    for &(from, to, volume) in &instance.edges {
        let is_local = assignment[from] == assignment[to];
        assert!(!is_local || positions[from] < positions[to], "t{to} is ordered before its predecessor t{from}");
        let arrival = finishes[from] + volume * distances[assignment[from]][assignment[to]];
        assert!(arrival <= starts[to] + tolerance, "t{to} starts before the data of t{from} arrives");
    }
    let mut execution_order: Vec<usize> = (0..task_count).collect();
    execution_order.sort_by_key(|&task| (assignment[task], positions[task]));
    for &[previous, next] in execution_order.array_windows() {
        if assignment[previous] == assignment[next] {
            assert!(finishes[previous] <= starts[next] + tolerance, "t{previous} and t{next} overlap");
        }
    }
    let layered_cost = instance.compute_layered_cost(&assignment, &distances);
    assert_eq!(schedule["makespan"], makespan, "wrong makespan");
    let relative_error = schedule["layered_cost"].as_f64().unwrap() / layered_cost - 1.0;
    assert!(relative_error.abs() < 1e-9, "wrong layered cost; expected {layered_cost}");
    Costs { makespan, layered_cost }
}

#[test]
fn validator_detects_each_violation() {
    let instance =
        Instance { work: vec![1.0; 3], edges: vec![(0, 1, 1.0)], speeds: vec![1.0; 2], links: vec![(0, 1, 1.0)] };
    let create_task = |task: usize, processor: usize, start: f64, position: usize| {
        json!({
            "id": format!("t{task}"), "processor": processor, "start": start, "finish": start + 1.0,
            "position": position, "layer": task % 2,
        })
    };
    let tasks = [create_task(0, 0, 0.0, 0), create_task(1, 1, 2.0, 0), create_task(2, 0, 1.0, 1)];
    let valid_schedule = json!({"makespan": 3.0, "layered_cost": 4.0 / 3.0, "tasks": tasks});
    assert_eq!(validate_schedule(&instance, &valid_schedule).makespan, 3.0);
    for (pointer, value, expected_message) in [
        ("/tasks", json!([]), "each of 3 tasks once"),
        ("/tasks/1/layer", json!(0), "wrong layers"),
        ("/tasks/0", create_task(0, 0, -1.0, 0), "t0 has a negative start time"),
        ("/tasks/0/finish", json!(0.5), "t0 has the wrong duration"),
        ("/tasks/1/processor", json!(0), "t1 is ordered before its predecessor t0"),
        ("/tasks/1", create_task(1, 1, 1.5, 0), "t1 starts before the data of t0 arrives"),
        ("/tasks/2", create_task(2, 0, 0.5, 1), "t0 and t2 overlap"),
        ("/makespan", json!(2.0), "wrong makespan"),
        ("/layered_cost", json!(1.0), "wrong layered cost"),
    ] {
        let mut schedule = valid_schedule.clone();
        *schedule.pointer_mut(pointer).unwrap() = value;
        let payload = panic::catch_unwind(|| validate_schedule(&instance, &schedule)).expect_err(expected_message);
        let message = payload.downcast_ref::<String>().unwrap();
        assert!(message.contains(expected_message), "{pointer}: {message}");
    }
}
