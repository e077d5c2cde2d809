//! The `gamap-report` command, on a real trace, edge cases and invalid input.

use std::{fs, process::Command};

use assert_cmd::cargo::cargo_bin_cmd;
use gamap_testbed::{Mpi, get_testbed_file, get_tracer_library, run_command};
use serde_json::{Value, json};

use crate::support::{generate_page, get_golden_mapping_path, query_page, run_expecting_status, run_report};

#[test]
fn reports_a_traced_run_with_and_without_a_mapping() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let halo = Mpi::OpenMpi4.compile_program(&get_testbed_file("programs/halo.c"), directory);
    let argument_with_metacharacters = "7 <b>$(echo x) 'a'";
    let mut mpirun = Mpi::OpenMpi4.create_mpirun_command(4);
    mpirun.current_dir(directory).env("LD_PRELOAD", get_tracer_library()).arg(&halo);
    run_command(mpirun.args(["4", "1", "1", "1000", "3", argument_with_metacharacters]));

    let page = generate_page(directory, &["dumps"]);
    let texts = query_page(&page, r##"return getTexts("#verdict h2, .command, #sizes title");"##);
    // 4 ranks send to 6 neighbors in each of 3 steps.
    let expected_bin = "From 512 B to under 1 KiB: 72";
    assert_eq!(texts, json!(["The placement has not been optimized yet.", "gamap-opt dumps", expected_bin]));

    let search_arguments = "dumps --machine tree:1x1x8:1,3,10 --generations 0 -o".split(' ');
    cargo_bin_cmd!("gamap-opt").current_dir(directory).args(search_arguments).arg("my map.json").assert().success();
    // The page has a launch command only if the placement is not the default, which the search does not guarantee.
    let mapping_path = directory.join("my map.json");
    let mut mapping: Value = serde_json::from_slice(&fs::read(&mapping_path).unwrap()).unwrap();
    mapping["units"] = json!([7, 6, 5, 4]);
    fs::write(&mapping_path, mapping.to_string()).unwrap();
    let page = generate_page(directory, &["dumps", "--mapping", "my map.json"]);
    let launch_command = query_page(&page, r#"return getTexts(".command")[0];"#);
    let print_arguments = format!("printf '%s\\n' {}", launch_command.as_str().unwrap());
    let stdout = run_command(Command::new("sh").args(["-c", &print_arguments]));
    let arguments: Vec<_> = stdout.lines().collect();
    assert_eq!(arguments[..3], ["gamap-launch", "--mapping", "my map.json"]);
    assert_eq!(arguments.last(), Some(&argument_with_metacharacters));
}

#[test]
fn repeats_the_verdict_of_gamap_opt_and_warns_of_different_traffic() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    fs::write(directory.join("t.csv"), "sender,receiver,bytes\n0,2,1e9\n1,3,1e9\n").unwrap();
    let search_arguments = "t.csv --machine tree:2x1x2:1,3,10 --generations 0".split(' ');
    let search = cargo_bin_cmd!("gamap-opt").current_dir(directory).args(search_arguments).assert().success();
    let stdout = String::from_utf8_lossy(&search.get_output().stdout);
    let headline = stdout.lines().find(|line| line.starts_with("Worth a rerun")).unwrap();
    let conclusion = headline.split(". ").next().unwrap();
    let mismatch_warning = "computed from different traffic";
    let page = generate_page(directory, &["t.csv", "--mapping", "mapping.json"]);
    assert!(page.contains(&format!("<h2>{conclusion}")), "{conclusion}");
    assert!(!page.contains(mismatch_warning));

    fs::write(directory.join("t.csv"), "sender,receiver,bytes\n0,1,1e9\n2,3,1e9\n").unwrap();
    assert!(generate_page(directory, &["t.csv", "--mapping", "mapping.json"]).contains(mismatch_warning));
}

#[test]
fn renders_finite_numbers_for_degenerate_traffic_on_every_machine_type() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    fs::write(directory.join("h.csv"), "0,1,5,2\n3,0,4,9\n7,2,0,1\n1,8,3,0\n").unwrap();
    for traffic in [
        "0\n",
        "0,0\n0,0\n",
        "0,1e-200\n0.5,0\n",
        "sender,receiver,bytes,messages\n0,1,18446744073709551615,1\n1,0,0,9\n",
    ] {
        fs::write(directory.join("t.csv"), traffic).unwrap();
        for machine in [None, Some("tree:2:1"), Some("torus:5x3"), Some("dragonfly:2x1x2x2x3"), Some("h.csv")] {
            let mut arguments = vec!["t.csv"];
            arguments.extend(machine.into_iter().flat_map(|machine| ["--machine", machine]));
            let page = generate_page(directory, &arguments);
            let (markup, _script) = page.rsplit_once("<script>").unwrap();
            assert!(markup.contains("id=\"hotspots\""), "{traffic} on {machine:?}");
            assert_eq!(markup.contains("id=\"machine\""), machine.is_some(), "{traffic} on {machine:?}");
            for non_finite in ["NaN", "inf ", "inf%", "inf<", "inf\""] {
                assert!(!markup.contains(non_finite), "{non_finite} for {traffic} on {machine:?}");
            }
        }
    }
}

#[test]
fn rejects_invalid_arguments_without_writing_a_file() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    fs::write(directory.join("t.csv"), "0,5\n6,0\n").unwrap();
    let mapping_json = fs::read_to_string(get_golden_mapping_path()).unwrap();
    fs::write(directory.join("m.json"), &mapping_json).unwrap();
    for (arguments, expected_status, expected_message) in [
        ("t.csv --mapping m.json", 1, "m.json places 4 ranks, but t.csv has 2"),
        ("t.csv --mapping m.json -o m.json", 1, "would be overwritten"),
        ("t.csv --machine tree:1:1", 1, "2 ranks do not fit"),
        ("t.csv --csv out.csv --qaplib out.dat", 1, "--qaplib needs distances"),
        ("t.csv --csv out.csv -o missing/report.html", 1, "missing/report.html"),
        ("t.csv --mapping m.json --machine torus:2", 2, "cannot be used with"),
    ] {
        let stderr = run_expecting_status(directory, &arguments.split(' ').collect::<Vec<_>>(), expected_status);
        assert!(stderr.contains(expected_message), "{arguments}: {stderr}");
        assert_eq!(fs::read_dir(directory).unwrap().count(), 2, "{arguments}");
        assert_eq!(fs::read_to_string(directory.join("m.json")).unwrap(), mapping_json, "{arguments}");
    }
}

#[test]
fn export_and_check_do_not_overwrite_an_existing_page() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    fs::write(directory.join("t.csv"), "0,5\n6,0\n").unwrap();
    fs::write(directory.join("report.html"), "existing").unwrap();
    run_report(directory, &["t.csv", "--check"]).success().stdout("t.csv: 2 ranks, 2 entries, total weight 11\n");
    assert_eq!(generate_page(directory, &["t.csv", "--mtx", "t.mtx"]), "existing");
    assert!(fs::read_to_string(directory.join("t.mtx")).unwrap().starts_with("%%MatrixMarket"));
}
