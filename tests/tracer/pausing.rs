//! Exclusion of traffic by `MPI_Pcontrol` and `COMMTRACE_SKIP_SECONDS`.

use crate::fixture::{Fixture, assert_trace_warning, create_ring_flows, run_expecting_warning, run_without_warnings};

test_with_mpis!(pcontrol_pauses_and_resumes_counting);

fn pcontrol_pauses_and_resumes_counting(fixture: Fixture) {
    let steps = ["1", "1", "pause", "100", "100", "resume", "10", "pause", "100"];
    run_without_warnings(&mut fixture.create_scenario_command(2, &steps));
    let (traffic, trace) = fixture.read_trace();
    assert_eq!(traffic.get_flows(), create_ring_flows(2, 1, 12, 3));
    assert_eq!(trace.message_sizes, [0, 4, 0, 0, 2]);
}

#[test]
fn excludes_traffic_during_skip_period() {
    let fixture = Fixture::with_open_mpi();
    let mut command = fixture.create_scenario_command(1, &["100", "100", "sleep", "sleep", "sleep", "10"]);
    run_without_warnings(command.env("COMMTRACE_SKIP_SECONDS", "1.5"));
    assert_eq!(fixture.take_trace().0.get_flows(), create_ring_flows(1, 0, 10, 1));

    run_without_warnings(fixture.create_scenario_command(2, &["100"]).env("COMMTRACE_SKIP_SECONDS", "1e6"));
    assert_trace_warning(&fixture.read_trace().1, "No traffic was counted");
}

#[test]
fn warns_once_of_invalid_setting_and_uses_default() {
    let fixture = Fixture::with_open_mpi();
    let mut command = fixture.create_scenario_command(2, &["10"]);
    let expected_warning = "COMMTRACE_SKIP_SECONDS is \"-1\"; expected a number of seconds >= 0";
    run_expecting_warning(command.env("COMMTRACE_SKIP_SECONDS", "-1"), "done\n", expected_warning);
    assert_eq!(fixture.read_trace().0.get_flows(), create_ring_flows(2, 1, 10, 1));
}

#[test]
fn warns_of_flush_interval_below_minimum() {
    let fixture = Fixture::with_open_mpi();
    let mut command = fixture.create_scenario_command(2, &["10"]);
    let expected_warning = "COMMTRACE_FLUSH_SECONDS is 0.01; expected at least 0.1";
    run_expecting_warning(command.env("COMMTRACE_FLUSH_SECONDS", "0.01"), "done\n", expected_warning);
    run_without_warnings(command.env("COMMTRACE_FLUSH_SECONDS", "0.1"));
}
