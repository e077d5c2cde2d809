//! However a run terminates, it leaves a dump and has the exit status of an untraced run.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use gamap_testbed::run_command;

use crate::fixture::{Fixture, assert_trace_warning, create_ring_flows, run_without_warnings};

const FLUSH_WAIT_TIMEOUT: Duration = Duration::from_secs(60);

test_with_mpis!(abort_leaves_partial_dump);
test_with_mpis!([open_mpi_4 mpich_4] fatal_signal_leaves_partial_dump, early_exit_leaves_partial_dump);
test_with_mpis!([open_mpi_4 mpich_4] preserves_signal_handler, records_resource_usage);

/// Asserts that the trace is partial, and has one message of `bytes` from rank 0.
#[track_caller]
fn assert_partial_trace(fixture: &Fixture, bytes: u64) {
    let (traffic, trace) = fixture.read_trace();
    assert_eq!(traffic.get_flows()[0], create_ring_flows(2, 1, bytes, 1)[0]);
    assert!(trace.is_partial, "{trace:?}");
    assert_trace_warning(&trace, "ranks 0-1 did not call MPI_Finalize");
}

fn abort_leaves_partial_dump(fixture: Fixture) {
    let output = fixture.create_scenario_command(2, &["10", "abort", "hang"]).output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{output:?}");
    assert_partial_trace(&fixture, 10);
}

fn early_exit_leaves_partial_dump(fixture: Fixture) {
    let output = fixture.create_scenario_command(2, &["10", "exit", "hang"]).output().unwrap();
    assert_eq!(output.status.code(), Some(9), "{output:?}");
    assert_partial_trace(&fixture, 10);
}

fn fatal_signal_leaves_partial_dump(fixture: Fixture) {
    for (signal, bytes) in [("-TERM", 10), ("-KILL", 20)] {
        let mut command = fixture.create_scenario_command(2, &[&bytes.to_string(), "hang"]);
        let mut launcher = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(launcher.stdout.take().unwrap()).lines();
        let rank_pids = [(); 2].map(|()| lines.next().unwrap().unwrap());
        // The ranks make no further MPI calls, so only the writer thread can update the dumps.
        let is_dump_current = || {
            gamap_trace::read_trace(&fixture.get_path("dumps"), None)
                .is_ok_and(|(traffic, _)| traffic.get_flows() == create_ring_flows(2, 1, bytes, 1))
        };
        let start_time = Instant::now();
        while !is_dump_current() && start_time.elapsed() < FLUSH_WAIT_TIMEOUT {
            thread::sleep(Duration::from_millis(50));
        }
        // The launcher then terminates the other rank.
        run_command(Command::new("sh").args(["-c", &format!("kill {signal} {}", rank_pids[0])]));
        assert!(!launcher.wait().unwrap().success());
        assert!(is_dump_current(), "the dumps lack the message of {bytes} bytes");
        assert_partial_trace(&fixture, bytes);
    }
}

fn preserves_signal_handler(fixture: Fixture) {
    assert_eq!(run_without_warnings(&mut fixture.create_scenario_command(2, &["10", "signal", "10"])), "done\n");
    let (traffic, trace) = fixture.read_trace();
    assert_eq!(traffic.get_flows(), create_ring_flows(2, 1, 20, 2));
    assert!(!trace.is_partial);
}

fn records_resource_usage(fixture: Fixture) {
    run_without_warnings(&mut fixture.create_scenario_command(2, &["compute", "10"]));
    let (_, trace) = fixture.read_trace();
    let (idle_rank, busy_rank) = (&trace.ranks[0], &trace.ranks[1]);
    // These are lower bounds that the program enforces, so they hold under any load.
    assert!(busy_rank.cpu_seconds >= 0.2 && busy_rank.run_seconds >= 0.1 && idle_rank.run_seconds > 0.0, "{trace:?}");
    assert!(busy_rank.peak_memory_bytes > idle_rank.peak_memory_bytes + (32 << 20), "{trace:?}");
    assert_eq!(trace.command, [fixture.get_scenario_program().to_str().unwrap(), "compute", "10"]);
    let expected_version = if fixture.mpi.is_open_mpi() { "Open MPI" } else { "MPICH" };
    assert!(trace.mpi_version.starts_with(expected_version), "{}", trace.mpi_version);
}
