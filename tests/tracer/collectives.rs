//! Traced collectives expand to the messages that the MPI sends.

use gamap_model::{Traffic, traffic::FlowKind};
use gamap_testbed::get_tracer_library;

use crate::fixture::{
    Fixture, SHARED_LIBRARY_FLAGS, compute_collective_accuracy, filter_flows, format_preload, run_without_warnings,
};

test_with_mpis!(counts_neighborhood_collectives_exactly, counts_intercommunicator_collectives_exactly);
test_with_mpis!([open_mpi_4 open_mpi_5] each_call_form_matches_monitoring);
test_with_mpis!([mpich_4] blocking_calls_match_ucx_sends);
test_with_mpis!([mpich_4 mpich_5 standard_abi] all_call_forms_give_equal_traffic);

fn counts_neighborhood_collectives_exactly(fixture: Fixture) {
    run_without_warnings(&mut fixture.create_traced_command(4, fixture.compile_program("neighbors.c")));
    fixture.assert_matches_oracle(FlowKind::Collective);
}

#[track_caller]
fn assert_accuracy(fixture: &Fixture, reference: &Traffic, min_accuracy: f64, arguments: &[&str]) {
    let (traffic, trace) = fixture.take_trace();
    let (accuracy, rank_count) = (compute_collective_accuracy(&traffic, reference), traffic.rank_count());
    assert!(accuracy >= min_accuracy, "{arguments:?} on {rank_count} ranks: accuracy {accuracy} < {min_accuracy}");
    assert_eq!(trace.warnings, [""; 0]);
}

fn each_call_form_matches_monitoring(fixture: Fixture) {
    let program = fixture.compile_program("collectives.c");
    // The bytes of large calls would mask errors in small ones, so each size has a run of its own.
    for (rank_count, arguments) in [
        (6, ["blocking", "world", "all", "2"]),
        (8, ["blocking", "world", "all", "100"]),
        (7, ["in-place", "reversed", "all", "5000"]),
        (5, ["noncommutative", "world", "all", "300"]),
        (6, ["nonblocking", "world", "all", "20000"]),
        (5, ["persistent", "world", "all", "100"]),
    ] {
        run_without_warnings(fixture.create_monitored_command(rank_count, &program).args(arguments));
        assert_accuracy(&fixture, &fixture.take_monitored_traffic(), 0.995, &arguments);
    }
}

#[test]
#[ignore = "slow"]
fn large_groups_match_monitoring() {
    let fixture = Fixture::with_open_mpi();
    let program = fixture.compile_program("collectives.c");
    for rank_count in [16, 33, 64] {
        for count in ["1", "40", "3000"] {
            let arguments = ["blocking", "world", "all", count];
            run_without_warnings(fixture.create_monitored_command(rank_count, &program).args(arguments));
            assert_accuracy(&fixture, &fixture.take_monitored_traffic(), 0.98, &arguments);
        }
    }
}

fn blocking_calls_match_ucx_sends(fixture: Fixture) {
    let logger = fixture.compile_without_mpi("ucx_logger.c", "ucx_logger.so", &SHARED_LIBRARY_FLAGS);
    let arguments = ["blocking", "world", "all", "2", "1000"];
    let mut command = fixture.create_mpirun_command(3);
    command.args(["env", "MPIR_CVAR_NOLOCAL=1", &format_preload(&[get_tracer_library(), &logger])]);
    run_without_warnings(command.arg(fixture.compile_program("collectives.c")).args(arguments));
    assert_accuracy(&fixture, &fixture.read_expected_traffic(3), 0.99, &arguments);
}

fn all_call_forms_give_equal_traffic(fixture: Fixture) {
    let program = fixture.compile_program("collectives.c");
    let trace_form = |form| {
        run_without_warnings(fixture.create_traced_command(2, &program).args([form, "reversed", "all", "1000"]));
        fixture.take_trace().0
    };
    let blocking_traffic = trace_form("blocking");
    assert_ne!(blocking_traffic.get_flows(), []);
    for form in ["in-place", "nonblocking", "persistent", "large"] {
        assert_eq!(trace_form(form), blocking_traffic, "{form}");
    }
}

/// Each group has one rank, so every algorithm sends the same messages. Rank 0 is the root.
fn counts_intercommunicator_collectives_exactly(fixture: Fixture) {
    let program = fixture.compile_program("collectives.c");
    run_without_warnings(fixture.create_traced_command(2, program).args(["blocking", "inter", "all", "8"]));
    let (traffic, trace) = fixture.read_trace();
    // Each collective is called twice. Seven send 32 bytes in both directions, and Alltoallw sends 16. Of the six
    // rooted collectives, three send in each direction.
    let bytes: Vec<u64> = filter_flows(&traffic, FlowKind::Collective).iter().map(|flow| flow.bytes).collect();
    assert_eq!(bytes, [2 * (7 * 32 + 16 + 3 * 32); 2]);
    assert_eq!(trace.warnings, [""; 0]);
}

#[test]
fn intercommunicator_collectives_match_monitoring() {
    let fixture = Fixture::with_open_mpi();
    let program = fixture.compile_program("collectives.c");
    // Monitoring itself crashes in Gatherv and Scatterv on an inter-communicator.
    for name in ["Bcast", "Gather", "Scatter", "Allgatherv", "Reduce_scatter", "Allreduce"] {
        let arguments = ["blocking", "inter", name, "20000"];
        run_without_warnings(fixture.create_monitored_command(8, &program).args(arguments));
        assert_accuracy(&fixture, &fixture.take_monitored_traffic(), 0.99, &arguments);
    }
}
