//! gamap-opt under mpirun.
#![cfg(feature = "mpi")]

use std::{fs, path::Path, process::Command};

use gamap_model::Traffic;
use gamap_testbed::{Mpi, run_command};
use tempfile::tempdir;

use crate::support::*;

const RANK_COUNT: usize = 2048;

fn generate_traffic() -> Traffic {
    generate_random_traffic(RANK_COUNT, 2, 1)
}

fn create_island_command(mpi: Mpi, island_count: usize, directory: &Path, arguments: &str) -> Command {
    let mut mpirun = mpi.create_mpirun_command(island_count);
    mpirun.arg(GAMAP_OPT);
    let arguments = format!("--machine tree:8x2x128:1,3,10 --threads 1 {arguments}");
    prepare_command(mpirun, directory, &generate_traffic(), &arguments)
}

fn parse_migrant_count(stdout: &str) -> u64 {
    let (prefix, _) = stdout.split_once(" migrant").unwrap();
    prefix.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn synchronous_islands_exchange_migrants_reproducibly() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("ga.toml"), "[engine]\npopulation = 6\nmigration_interval = 2\n").unwrap();
    let arguments = "--preset classic --config ga.toml --generations 40";
    let mut command = create_island_command(Mpi::OpenMpi4, 2, directory.path(), arguments);
    let stdout = run_command(&mut command);
    assert!(stdout.contains("2 islands") && parse_migrant_count(&stdout) > 0, "{stdout}");
    assert_eq!(stdout.matches("Wrote").count(), 1);
    let first_mapping = read_mapping_json(directory.path());
    // Two runs that both keep the default placement would be equal trivially.
    assert!(first_mapping.cost < first_mapping.default_cost && first_mapping.history.len() > 1);
    fs::remove_file(directory.path().join("mapping.json")).unwrap();
    run_command(&mut command);
    assert_eq!(read_mapping_json(directory.path()), first_mapping);
}

#[test]
fn asynchronous_islands_write_improved_placement() {
    let directory = tempdir().unwrap();
    let stdout =
        run_command(&mut create_island_command(Mpi::OpenMpi4, 3, directory.path(), "--objective sum --time 3"));
    assert!(stdout.contains("3 islands"), "{stdout}");
    let MappingJson { units, cost, default_cost, .. } = read_mapping_json(directory.path());
    assert_valid_placement(&units, RANK_COUNT, RANK_COUNT);
    assert_eq!(cost, compute_qap_cost(&generate_traffic(), &units, create_tree_metric([8, 2, 128], [1.0, 3.0, 10.0])));
    assert!(cost < default_cost);
}

#[test]
fn startup_error_on_one_island_stops_all() {
    let directory = tempdir().unwrap();
    let output = create_island_command(Mpi::OpenMpi4, 2, directory.path(), "--config missing.toml").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("missing.toml"));
}

#[test]
fn rejects_launcher_of_different_mpi() {
    let directory = tempdir().unwrap();
    let mut command = create_island_command(Mpi::Mpich4, 2, directory.path(), "--generations 0");
    let output = command.envs(Mpi::OpenMpi4.get_local_environment().iter().copied()).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && stderr.contains("built for Open MPI"), "{stderr}");
    assert!(!directory.path().join("mapping.json").exists());
}
