//! The outputs: schedule.json, the CSV file, the traffic matrix and the Gantt page.

use std::process::Command;

use gamap_io::files::VersionedJson;
use gamap_model::{ErrorKind, taskgraph::Schedule};
use gamap_testbed::run_command;
use serde_json::Value;

use crate::{
    instance::Instance,
    support::{TestDirectory, assert_close, assert_contains},
};

const SCHEDULE_V1: &str = include_str!("data/schedule-v1.json");

#[test]
fn schedule_json_version_1_round_trips() {
    let schedule = Schedule::from_json(SCHEDULE_V1).unwrap();
    assert_eq!((schedule.makespan, schedule.tasks[3].id.as_str(), schedule.tasks[3].start), (14.0, "d", 10.0));
    let directory = TestDirectory::new();
    schedule.write_file(&directory.get_path("copy.json")).unwrap();
    assert_eq!(directory.read_file("copy.json"), SCHEDULE_V1);
}

#[test]
fn rejects_invalid_schedule_json() {
    for (original, replacement, expected_kind, expected_message) in [
        ("\"version\": 1", "\"version\": 2", ErrorKind::Unsupported, "upgrade gamap"),
        ("\"processor\": 1", "\"processor\": 2", ErrorKind::InvalidValue, "is on processor 2; expected 0 to 1"),
        ("\"start\": 10.0", "\"start\": 15.0", ErrorKind::Inconsistent, "runs from 15 to 14"),
    ] {
        let error = Schedule::from_json(&SCHEDULE_V1.replace(original, replacement)).unwrap_err();
        assert_contains(&error.to_string(), expected_message);
        assert_eq!(error.get_kind(), expected_kind, "{error}");
    }
}

#[test]
fn escapes_task_names_in_csv_and_html() {
    let graph = r#"digraph { "=1+1" -> "a,\"b\"" -> "</title><script>x</script>" }"#;
    let directory = TestDirectory::new().with_file("graph.dot", graph).with_file("machine.toml", "speeds = [2]");
    directory.run_scheduler("--csv schedule.csv --report report.html");
    let expected_csv = "id,processor,start,finish,position,layer
'=1+1,0,0.0,0.5,0,0
\"a,\"\"b\"\"\",0,0.5,1.0,1,1
</title><script>x</script>,0,1.0,1.5,2,2
";
    assert_eq!(directory.read_file("schedule.csv"), expected_csv);
    let page = directory.read_file("report.html");
    assert!(!page.contains("<script"));
    assert_contains(&page, "&lt;script&gt;x");
    assert_contains(&page, "id=\"convergence\"");
    assert_eq!(page.matches("<rect").count(), 3);
}

#[test]
fn gantt_page_aggregates_large_schedule() {
    let tasks: String = (0..12_000).map(|task| format!("t{task} ")).collect();
    let directory = TestDirectory::new().with_file("graph.dot", &format!("digraph {{ {tasks} }}"));
    run_command(&mut directory.create_command("graph.dot --machine tree:256:1 --generations 0 --report report.html"));
    let page = directory.read_file("report.html");
    assert!(page.len() < 3_000_000, "{} bytes", page.len());
    assert!(page.contains(" row: 2."), "expected two processors in each row");
    assert!(!page.contains("t11999"));
    // The mean opacity of the 128 x 240 cells is the utilization, and the makespan is ceil(12,000 / 256) = 47.
    let attributes = page.split("fill-opacity=\"").skip(1);
    let total_opacity: f64 = attributes.map(|text| text.split('"').next().unwrap().parse::<f64>().unwrap()).sum();
    assert_close(total_opacity / (128.0 * 240.0), 12_000.0 / (256.0 * 47.0), 1e-3);
}

#[test]
fn exported_traffic_has_inter_processor_volume_in_gamap_opt() {
    let instance = Instance::generate_random(50, 4, 3);
    let directory = TestDirectory::from_instance(&instance);
    directory.run_scheduler("--generations 0 --mtx traffic.mtx");
    let schedule = directory.read_schedule();
    let tasks = schedule["tasks"].as_array().unwrap();
    let get_processor = |index| &tasks.iter().find(|task| task["id"] == format!("t{index}")).unwrap()["processor"];
    let cut_edges = instance.edges.iter().filter(|&&(from, to, _)| get_processor(from) != get_processor(to));
    let cut_volume: f64 = cut_edges.map(|&(.., volume)| volume).sum();
    assert!(cut_volume > 0.0);

    // All distances are 1, so the cost of any placement is the total volume.
    let mut mapper = Command::new(env!("CARGO_BIN_EXE_gamap-opt"));
    mapper.current_dir(directory.get_path("")).args("traffic.mtx --machine tree:4:1 --generations 0".split(' '));
    run_command(&mut mapper);
    let mapping: Value = serde_json::from_str(&directory.read_file("mapping.json")).unwrap();
    assert_close(mapping["cost"].as_f64().unwrap(), cut_volume, 1e-6);
}
