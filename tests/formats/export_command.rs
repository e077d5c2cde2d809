//! The export options of `gamap-report`. METIS's and Scotch's own checkers validate the graphs.

use std::{fs, path::Path, process::Command};

use assert_cmd::{assert::Assert, cargo::cargo_bin_cmd};

use crate::support::get_data_path;

fn run_report(directory: &Path, traffic_path: &Path, arguments: &str) -> Assert {
    cargo_bin_cmd!("gamap-report").current_dir(directory).arg(traffic_path).args(arguments.split(' ')).assert()
}

/// Returns a checker's stdout and stderr. Neither checker reports an invalid graph in its exit status.
fn run_checker(program: &str, file: &Path) -> String {
    let output = Command::new(program).arg(file).output().expect("install the Debian packages metis and scotch");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn exported_graphs_pass_graphchk_and_gtst() {
    let directory = tempfile::tempdir().unwrap();
    let edge_cases = directory.path().join("edge_cases.csv");
    // Directed traffic, a self-loop, isolated ranks, messages without bytes, and a weight that overflows 32 bits.
    let rows = "sender,receiver,bytes,messages\n0,2,18446744073709551615,1\n2,2,7,1\n3,0,1,1\n2,3,0,5\n5,5,0,0\n";
    fs::write(&edge_cases, rows).unwrap();
    for (traffic_path, vertex_count, edge_count) in
        [(get_data_path("pitzDaily_scotch_8.monitoring"), 8, 28), (edge_cases, 6, 3)]
    {
        run_report(directory.path(), &traffic_path, "--metis g.graph --scotch g.grf").success();
        let metis = run_checker("graphchk", &directory.path().join("g.graph"));
        assert!(metis.contains("The format of the graph is correct"), "{metis}");
        assert!(metis.contains(&format!("#Vertices: {vertex_count}, #Edges: {edge_count}")), "{metis}");
        let scotch = run_checker("gtst", &directory.path().join("g.grf"));
        assert!(scotch.contains(&format!("Edge\tnbr={edge_count}\n")) && !scotch.contains("ERROR"), "{scotch}");
        assert!(scotch.contains("sum=") && !scotch.contains("sum=-"), "{scotch}");
    }
}

#[test]
fn exported_csv_has_the_documented_header_and_round_trips() {
    let directory = tempfile::tempdir().unwrap();
    run_report(directory.path(), &get_data_path("pitzDaily_scotch_8.monitoring"), "--csv first.csv").success();
    run_report(directory.path(), Path::new("first.csv"), "--csv second.csv").success();
    let [first, second] =
        ["first.csv", "second.csv"].map(|name| fs::read_to_string(directory.path().join(name)).unwrap());
    assert!(first.starts_with("sender,receiver,kind,bytes,messages\n0,1,p2p,199012,2202\n0,1,collective,27568,3203\n"));
    assert_eq!(first, second);
}

#[test]
fn export_does_not_overwrite_its_input() {
    let directory = tempfile::tempdir().unwrap();
    let text = "sender,receiver,bytes,note\n0,1,5,halo\n";
    fs::write(directory.path().join("t.csv"), text).unwrap();
    // The input is valid, so only the output path can cause the failure.
    run_report(directory.path(), Path::new("t.csv"), "--csv other.csv").success();
    run_report(directory.path(), Path::new("t.csv"), "--csv ./t.csv").code(1);
    assert_eq!(fs::read_to_string(directory.path().join("t.csv")).unwrap(), text);
}
