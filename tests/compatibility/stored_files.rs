//! Files written by release 0.1.0.
//!
//! `dumps/` is `halo 4 2 1 32768 10 3` under Open MPI on four hosts of the test cluster, with its probe. `mpich-dumps/`
//! is the example flow solver under MPICH. The CSV files are that release's exports of both, and `config.toml` sets
//! every key that it documented.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use gamap_io::files::VersionedJson;
use gamap_model::{Machine, Mapping, taskgraph::Schedule};
use gamap_testbed::run_command;
use serde_json::Value;

fn get_fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compatibility/data/0.1.0").join(name)
}

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// Runs a command in the fixture directory, and returns the text of the file that `output_option` names.
fn capture_output_file(program: &str, arguments: &str, output_option: &str) -> String {
    let output_directory = tempfile::tempdir().unwrap();
    let output_file = output_directory.path().join("output");
    let mut command = Command::new(program);
    run_command(command.current_dir(get_fixture("")).args(arguments.split(' ')).arg(output_option).arg(&output_file));
    fs::read_to_string(output_file).unwrap()
}

fn capture_json(program: &str, arguments: &str) -> Value {
    serde_json::from_str(&capture_output_file(program, arguments, "-o")).unwrap()
}

/// A field that the reader dropped or altered would differ after writing the file again.
#[track_caller]
fn assert_round_trip<T: VersionedJson>(name: &str) {
    let output_directory = tempfile::tempdir().unwrap();
    let copy = output_directory.path().join("copy.json");
    T::read_file(&get_fixture(name)).unwrap().write_file(&copy).unwrap();
    assert_eq!(read_json(&copy), read_json(&get_fixture(name)));
}

#[test]
fn json_files_keep_every_field() {
    assert_round_trip::<Machine>("dumps/machine.json");
    assert_round_trip::<Mapping>("mapping.json");
    assert_round_trip::<Schedule>("schedule.json");
}

#[test]
fn dumps_give_released_traffic() {
    for directory in ["dumps", "mpich-dumps"] {
        let expected = fs::read_to_string(get_fixture(&format!("{directory}.csv"))).unwrap();
        assert_eq!(capture_output_file(env!("CARGO_BIN_EXE_gamap-report"), directory, "--csv"), expected);
    }
}

#[test]
fn dumps_keep_hosts_and_command() {
    let (_, trace) = gamap_trace::read_trace(&get_fixture("dumps"), None).unwrap();
    let rank_hosts: Vec<&str> = trace.ranks.iter().map(|rank| &*trace.hosts[rank.host.to_usize()].name).collect();
    assert_eq!(rank_hosts, ["n0", "n0", "n1", "n1", "n2", "n2", "n3", "n3"]);
    assert_eq!(trace.command[1..], ["4", "2", "1", "32768", "10", "3"]);
    assert!(trace.mpi_version.contains("Open MPI") && !trace.is_partial, "{trace:?}");
    assert!(trace.ranks.iter().all(|rank| rank.peak_memory_bytes > 0 && !rank.cpus.as_slice().is_empty()));
}

#[test]
fn dumps_and_probe_give_released_problem_and_solution_quality() {
    let expected = read_json(&get_fixture("mapping.json"));
    let actual = capture_json(env!("CARGO_BIN_EXE_gamap-opt"), "dumps --seed 1 --generations 5");
    for field in ["objective", "default_cost", "default_units", "machine", "traffic"] {
        assert_eq!(actual[field], expected[field], "{field}");
    }
    let get_seconds = |mapping: &Value| mapping["time"]["seconds"].as_f64().unwrap();
    assert!(get_seconds(&actual) <= 1.01 * get_seconds(&expected), "{actual}");
}

#[test]
fn report_shows_stored_mapping() {
    let page = capture_output_file(env!("CARGO_BIN_EXE_gamap-report"), "dumps --mapping mapping.json", "-o");
    assert!(page.contains("Worth a rerun") && page.contains("49.9%"));
}

#[test]
fn configuration_file_is_applied() {
    let mapping = capture_json(env!("CARGO_BIN_EXE_gamap-opt"), "dumps --config config.toml");
    assert_eq!(mapping["message_bytes"], 1024);
    assert_eq!(mapping["objective"], "sum", "the classic preset minimizes the sum");
}

#[test]
fn task_graph_and_processors_give_released_schedule() {
    let expected = read_json(&get_fixture("schedule.json"));
    let actual = capture_json(env!("CARGO_BIN_EXE_gamap-dag"), "graph.dot --machine processors.toml --generations 5");
    for field in ["makespan", "makespan_bound", "layered_bound", "serial_time", "processors"] {
        assert_eq!(actual[field], expected[field], "{field}");
    }
}
