//! Invariant checks and fixtures that the fuzz targets share.

use std::{fs, io, path::Path};

use gamap_formats::{UndirectedGraph, csv, metis, scotch};
use gamap_io::files::VersionedJson;
use gamap_model::{Machine, Result, Traffic, UnitId};

/// Inputs with more ranks or units are not checked, because the checks would dominate the fuzzer's run time.
const MAX_CHECKED_SIZE: usize = 1000;

/// Checks that successfully parsed traffic round-trips through each writer and its reader.
pub fn check_traffic(result: Result<Traffic>) {
    let Ok(traffic) = result else { return };
    if traffic.rank_count() > MAX_CHECKED_SIZE || traffic.get_flows().is_empty() {
        return;
    }
    let csv_text = write_to_string(|writer| csv::write_traffic(writer, &traffic));
    let (from_csv, _) = csv::parse_traffic(&csv_text, &Default::default()).unwrap();
    // Fractional weights may be read back with another scale.
    if traffic.get_decimals() == 0 {
        assert_eq!(from_csv.get_flows(), traffic.get_flows());
    }
    let graph = UndirectedGraph::new(&traffic);
    let from_metis = metis::parse_traffic(&write_to_string(|writer| metis::write_graph(writer, &graph))).unwrap();
    let from_scotch = scotch::parse_traffic(&write_to_string(|writer| scotch::write_graph(writer, &graph))).unwrap();
    assert_eq!(from_metis, from_scotch);
}

/// Checks that a successfully parsed machine is valid, and that querying and formatting it do not panic.
pub fn check_machine(result: Result<Machine>) {
    if let Ok(machine) = result
        && machine.unit_count <= MAX_CHECKED_SIZE
    {
        machine.check_invariants().unwrap();
        machine.get_distance(UnitId::new(0), UnitId::from_usize(machine.unit_count - 1));
        machine.format_summary();
    }
}

/// Calls `read` with the path of a temporary file that contains `bytes`, for readers that accept only paths.
pub fn with_file<T>(name: &str, bytes: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join(name);
    fs::write(&file, bytes).unwrap();
    read(&file)
}

fn write_to_string(write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}
