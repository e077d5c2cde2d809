//! The command line: options, failures and islands.

use gamap_testbed::run_command;

use crate::{
    instance::Instance,
    support::{TestDirectory, assert_contains, solve_instance},
    validator::validate_schedule,
};

#[test]
fn prints_summary_of_known_optimal_schedule() {
    // b and c run in parallel. One of them has a transfer time of 2 before it, and the other of 2 after it.
    let directory = TestDirectory::new().with_file("graph.txt", "\u{feff}digraph { node [work=4]; a -> {b c} -> d }");
    let summary =
        run_command(&mut directory.create_command("graph.txt --format dot --machine tree:2:2 --generations 1"));
    let expected = "Tasks: 4 in 3 layers, on 2 of 2 processors
Makespan: 14 (gap of 16.7% to the lower bound, 12)
Layered cost J: 1 (not minimized)
Speedup: 1.14 over the fastest processor alone
Utilization: 57.1%
";
    assert!(summary.starts_with(expected), "{summary}");
}

#[test]
fn ccr_option_scales_volumes() {
    let mut instance = Instance::generate_random(30, 3, 1);
    let directory = TestDirectory::from_instance(&instance);
    directory.run_scheduler("--ccr 0.5 --generations 0");
    let total_volume: f64 = instance.edges.iter().map(|&(.., volume)| volume).sum();
    let factor = 0.5 * instance.work.iter().sum::<f64>() / total_volume;
    assert!((factor - 1.0).abs() > 0.1, "the unscaled volumes already have this ratio");
    for (.., volume) in &mut instance.edges {
        *volume *= factor;
    }
    let costs = validate_schedule(&instance, &directory.read_schedule());
    // The reported J depends on the volumes only if several processors are used.
    assert!(costs.makespan < 0.9 * instance.compute_serial_time(), "{costs:?}");
}

#[test]
fn searches_terminate_with_time_limit_or_no_limit() {
    let instance = Instance::generate_random(20, 3, 1);
    for limit in ["--time 0.2", ""] {
        let costs = solve_instance(&instance, limit);
        assert!(costs.makespan < instance.compute_serial_time(), "{limit}: {costs:?}");
        let costs = solve_instance(&instance, &format!("{limit} --objective layered"));
        assert!(costs.layered_cost <= 1.0 + 1e-9, "{limit}: {costs:?}");
    }
}

#[test]
fn failures_name_their_file_and_write_no_output() {
    let directory = TestDirectory::from_instance(&Instance::generate_random(5, 2, 1))
        .with_file("cycle.dot", "digraph { a -> b -> a }")
        .with_file("zero.dot", "digraph { a -> b [volume=0] }")
        .with_file("typo.toml", "[operators]\ncrossover = 'unifrom'")
        .with_file("rate.toml", "[operators]\nmutation_rate = 2");
    for (arguments, expected_status, expected_message) in [
        ("cycle.dot --machine machine.toml", 1, "cycle.dot: dependency cycle a -> b -> a"),
        ("missing.dot --machine machine.toml", 1, "missing.dot: cannot be read: No such file or directory"),
        ("machine.toml --machine machine.toml", 1, "machine.toml: unknown file extension, so use --format"),
        ("graph.dot --machine torus:100x100", 1, "processor count is 10000; expected 1 to 8192"),
        ("zero.dot --machine machine.toml --ccr 1", 1, "zero.dot: the total volume is 0.0"),
        (
            "graph.dot --machine machine.toml --config typo.toml",
            1,
            "typo.toml, line 2: unknown value `unifrom` of `crossover`: did you mean `uniform`?",
        ),
        ("graph.dot --machine machine.toml --config rate.toml", 1, "rate.toml, line 2: `mutation_rate` is 2"),
        ("graph.dot --machine machine.toml --csv graph.dot", 1, "output file graph.dot is also an input"),
        ("graph.dot --machine machine.toml --report missing/report.html", 1, "missing/report.html: cannot be written"),
        ("graph.dot --machine machine.toml --ccr -1", 2, "invalid value '-1' for '--ccr"),
        ("graph.dot", 2, "--machine"),
    ] {
        let output = directory.create_command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(expected_status), "{arguments}: {message}");
        assert_contains(&message, expected_message);
        assert!(output.stdout.is_empty(), "{arguments}");
        assert!(!directory.get_path("schedule.json").exists(), "{arguments}");
    }
}

#[cfg(feature = "mpi")]
#[test]
fn islands_produce_one_reproducible_schedule() {
    let instance = Instance::generate_random(40, 4, 1);
    let run_islands = || {
        let directory = TestDirectory::from_instance(&instance);
        let mut mpirun = gamap_testbed::Mpi::OpenMpi4.create_mpirun_command(2);
        mpirun.current_dir(directory.get_path("")).arg(env!("CARGO_BIN_EXE_gamap-dag"));
        let summary = run_command(mpirun.args("graph.dot --machine machine.toml --generations 2".split(' ')));
        assert_contains(&summary, "2 islands");
        assert_eq!(summary.matches("Makespan").count(), 1, "{summary}");
        directory.read_schedule()
    };
    let schedule = run_islands();
    validate_schedule(&instance, &schedule);
    assert_eq!(schedule, run_islands());
}
