//! Real applications, under both the tracer and Open MPI's monitoring.

use std::{fs, process::Command};

use gamap_model::{Traffic, traffic::FlowKind};
use gamap_testbed::foam;

use crate::fixture::{Fixture, compute_collective_accuracy, filter_flows, run_without_warnings};

/// Runs a monitored command, checks its collectives, and returns the traced and the monitored traffic.
#[track_caller]
fn check_application(fixture: &Fixture, command: &mut Command) -> (Traffic, Traffic) {
    run_without_warnings(command.env("OMP_NUM_THREADS", "1").env("OPENBLAS_NUM_THREADS", "1"));
    let ((traced, trace), monitored) = (fixture.read_trace(), fixture.take_monitored_traffic());
    let accuracy = compute_collective_accuracy(&traced, &monitored);
    assert!(accuracy >= 0.9, "accuracy is {accuracy}; expected at least 0.9");
    assert_ne!(filter_flows(&traced, FlowKind::P2p), []);
    assert_eq!(trace.warnings, [""; 0]);
    (traced, monitored)
}

#[test]
fn openfoam_matches_monitoring() {
    let fixture = Fixture::with_open_mpi();
    foam::create_pitz_daily_case(fixture.get_directory(), [3, 2, 1], 3);
    let [solver, arguments @ ..] = foam::SOLVER_COMMAND;
    check_application(&fixture, fixture.create_monitored_command(6, solver).args(arguments));
}

#[test]
fn lammps_matches_monitoring() {
    let fixture = Fixture::with_open_mpi();
    let script = fs::read_to_string("/usr/share/lammps/examples/melt/in.melt").unwrap();
    fs::write(fixture.get_path("in.melt"), script.replace("250", "20")).unwrap();
    let (traced, monitored) =
        check_application(&fixture, fixture.create_monitored_command(6, "lmp").args(["-in", "in.melt"]));
    assert_eq!(filter_flows(&traced, FlowKind::P2p), filter_flows(&monitored, FlowKind::P2p));
}

#[test]
#[ignore = "slow"]
fn hpcc_matches_monitoring() {
    let fixture = Fixture::with_open_mpi();
    fs::copy("/usr/share/doc/hpcc/examples/_hpccinf.txt", fixture.get_path("hpccinf.txt")).unwrap();
    check_application(&fixture, &mut fixture.create_monitored_command(4, "hpcc"));
}
