//! Matrix Market, QAPLIB, monitoring output and distance matrices.

use std::fs;

use gamap_formats::{ReadOptions, read_distances, read_traffic};
use gamap_model::{
    ErrorKind, UnitId,
    mapping::{Cost, compute_qap_cost},
    traffic::FlowKind,
};

use crate::support::{
    assert_error, assert_parses_to, create_flow, create_traffic, encode_variants, get_data_path, merge_flow_kinds,
    read_content, with_temporary_file,
};

#[test]
fn parses_every_matrix_market_format_field_and_symmetry() {
    let general = create_traffic(2, &[(0, 0, 1), (0, 1, 20), (1, 0, 3)]);
    let symmetric = create_traffic(2, &[(0, 0, 1), (0, 1, 3), (1, 0, 3)]);
    for (header, body, expected) in [
        ("coordinate integer general", "% note\n\n2 2 3\n2 1 3\n% note\n1 1 1\n\n 1\t2  20 \n", &general),
        ("Coordinate REAL General", "2 2 4\n2 1 3.0\n1 1 +1.\n1 2 1.5e+01\n1 2 0.5D1\n", &general),
        ("array real general", "2 2\n1.000000000000000000e+00\n3\n20\n-0.0\n", &general),
        ("coordinate integer symmetric", "2 2 2\n1 1 1\n2 1 3\n", &symmetric),
        ("array integer symmetric", "2 2\n1\n3\n0\n", &symmetric),
        ("coordinate pattern general", "2 2 1\n2 1\n", &create_traffic(2, &[(1, 0, 1)])),
        ("coordinate pattern symmetric", "2 2 1\n2 1\n", &create_traffic(2, &[(0, 1, 1), (1, 0, 1)])),
    ] {
        assert_parses_to("m.mtx", &format!("%%MatrixMarket matrix {header}\n{body}"), expected);
    }
}

#[test]
fn integer_weights_are_exact_and_fractions_get_a_common_scale() {
    let format_matrix =
        |a: &str, b: &str| format!("%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 {a}\n2 1 {b}\n");
    let create_pair = |a, b, decimals| create_traffic(2, &[(0, 1, a), (1, 0, b)]).with_decimals(decimals);
    assert_parses_to(
        "m.mtx",
        &format_matrix("18446744073709551615", "9007199254740993.0"),
        &create_pair(u64::MAX, (1 << 53) + 1, 0),
    );
    assert_parses_to("m.mtx", &format_matrix("2", "0.125"), &create_pair(2000, 125, 3));
    assert_parses_to("m.mtx", &format_matrix("1e-40", "2.5e-39"), &create_pair(1, 25, 40));
    assert_parses_to(
        "m.mtx",
        &format_matrix("1e15", "0.33333333333333333333333"),
        &create_pair(1_000_000_000_000_000_000, 333, 3),
    );
}

#[test]
fn qaplib_cost_includes_the_diagonal_and_both_directions() {
    for text in ["2\n\n1 2\n3 4\n\n5 6\n7 8\n", "  2 70\n1 2 3\n4 5 6 7\n8\n", "2 1 2 3 4 5 6 7 8\n"] {
        for content in encode_variants(text) {
            let input = read_content("q.dat", content, &ReadOptions::default()).unwrap();
            let machine = input.machine.unwrap();
            let compute_cost = |units: [u32; 2]| compute_qap_cost(&input.traffic, &machine, &units.map(UnitId::new), 0);
            assert_eq!(compute_cost([0, 1]), Cost::Exact(5 + 12 + 21 + 32));
            assert_eq!(compute_cost([1, 0]), Cost::Exact(8 + 14 + 18 + 20));
        }
    }
}

#[test]
fn monitoring_output_equals_the_matrices_derived_from_it() {
    let monitored =
        read_traffic(&get_data_path("pitzDaily_scotch_8.monitoring"), &ReadOptions::default()).unwrap().traffic;
    let options = ReadOptions {
        message_count_file: Some(get_data_path("pitzDaily_scotch_8.msgs.mtx")),
        ..ReadOptions::default()
    };
    let matrices = read_traffic(&get_data_path("pitzDaily_scotch_8.mtx"), &options).unwrap().traffic;
    assert_eq!(merge_flow_kinds(&monitored), matrices);
    assert_eq!(monitored.get_flows()[1], create_flow(0, 1, FlowKind::Collective, 27568, 3203));
}

#[test]
fn monitoring_requires_every_rank_of_one_run() {
    let directory = tempfile::tempdir().unwrap();
    let write_profile = |name: &str, rows: &str| {
        let text = format!("# POINT TO POINT\n# OSC\n{rows}# COLLECTIVES\nD\tMPI_COMM_WORLD\tprocs: 0,1\n");
        fs::write(directory.path().join(name), text).unwrap();
    };
    let read_run = |run: Option<&str>| {
        let options = ReadOptions { run_name: run.map(String::from), ..ReadOptions::default() };
        read_traffic(directory.path(), &options)
    };
    write_profile("a.0.prof", "S\t0\t1\t8 bytes\t1 msgs sent\nR\t0\t1\t64 bytes\t2 msgs sent\n");
    assert_error(&read_run(None).unwrap_err(), ErrorKind::NotFound, "a.1.prof is missing");
    write_profile("a.1.prof", "");
    write_profile("b.0.prof", "");
    assert_error(&read_run(None).unwrap_err(), ErrorKind::Ambiguous, "--run: `a`, `b`");
    assert_error(&read_run(Some("c")).unwrap_err(), ErrorKind::NotFound, "prefix `c`");
    let (put, get) = (create_flow(0, 1, FlowKind::Rma, 8, 1), create_flow(1, 0, FlowKind::Rma, 64, 2));
    assert_eq!(read_run(Some("a")).unwrap().traffic.get_flows(), [put, get]);
}

#[test]
fn parses_distances_from_csv_and_matrix_market() {
    for (name, text) in [
        ("h.csv", "0,1,2.5\n1,0,4\n2.5,4,0\n"),
        ("h.csv", "Latency\n;a;b;c\na;;1;2,5\nb;1;;4\nc;2,5;4;\n"),
        ("h.csv", "unit,2,0,1\n1,4,1,-\n0,2.5,-,1\n2,-,2.5,4\n"),
        ("h.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n2 1 1\n3 1 2.5\n3 2 4\n"),
        ("h.mtx", "%%MatrixMarket matrix array real general\n3 3\n0\n1\n2.5\n1\n0\n4\n2.5\n4\n0\n"),
    ] {
        for content in encode_variants(text) {
            let expected = (3, vec![0.0, 1.0, 2.5, 1.0, 0.0, 4.0, 2.5, 4.0, 0.0]);
            assert_eq!(
                with_temporary_file(name, content, |file| read_distances(file, None)).unwrap(),
                expected,
                "{text}"
            );
        }
    }
}

#[test]
fn rejects_missing_and_conflicting_distances() {
    use ErrorKind::*;
    let format_matrix = |body| format!("%%MatrixMarket matrix coordinate real general\n{body}");
    for (name, text, kind, fragment) in [
        ("h.csv", "0,1,2\n1,0,2\n", Syntax, "line 1: the table has 2 rows of 3 values"),
        ("h.csv", "0,1\n1,0\n2,1\n", Syntax, "3 rows of 2 values"),
        ("h.csv", ",a,b,c\na,0,1,2\nb,,0,4\nc,,,0\n", Syntax, "line 3: column 2 has no value"),
        ("h.mtx", &format_matrix("3 3 3\n2 1 1\n3 1 2\n3 2 4\n"), InvalidValue, "only 3 of the 6"),
        ("h.mtx", &format_matrix("16000 16000 1\n2 1 1\n"), InvalidValue, "only 1 of"),
        ("h.mtx", &format_matrix("2 2 3\n1 2 1\n2 1 1\n1 2 7\n"), Inconsistent, "from 1 to 2 is both 1 and 7"),
    ] {
        assert_error(&with_temporary_file(name, text, |file| read_distances(file, None)).unwrap_err(), kind, fragment);
    }
}
