//! Every later release must read `mapping.json`. Never change `mapping-v1.json`; add a file for each new version.

use std::fs;

use gamap_io::files::VersionedJson;
use gamap_model::{
    Mapping, RankId,
    mapping::{Cost, Objective, compute_qap_cost},
    traffic::{Flow, FlowKind},
};

use crate::support::{get_golden_mapping_path, run_expecting_status};

#[test]
fn reads_and_round_trips_format_version_1() {
    let mapping = Mapping::read_file(&get_golden_mapping_path()).unwrap();
    assert_eq!(mapping.objective, Objective::Time);
    assert_eq!(mapping.default_units, [0, 1, 2, 3]);
    assert_eq!(mapping.units, [0, 2, 1, 3]);
    // Two flows have 1 GB in 1000 messages, and one has 8 B in 1 message.
    // Their distances are 10, 10 and 1 by default, and 1, 1 and 10 under the mapping.
    let (large_weight, small_weight) = (1_000_000_000 + 1000 * 4096, 8 + 4096);
    assert_eq!(mapping.default_cost, Cost::Exact(20 * large_weight + small_weight));
    assert_eq!(mapping.cost, Cost::Exact(2 * large_weight + 10 * small_weight));
    let cost = compute_qap_cost(&mapping.traffic, &mapping.machine, mapping.get_placement(), mapping.message_bytes);
    assert_eq!(cost, mapping.cost);
    assert_eq!(
        mapping.traffic.get_flows()[0],
        Flow { sender: RankId::new(0), receiver: RankId::new(1), kind: FlowKind::Collective, bytes: 8, messages: 1 }
    );
    assert!(mapping.time.as_ref().unwrap().seconds < mapping.default_time.as_ref().unwrap().seconds);

    let copy = tempfile::NamedTempFile::new().unwrap();
    mapping.write_file(copy.path()).unwrap();
    assert_eq!(Mapping::read_file(copy.path()).unwrap(), mapping);
}

#[test]
fn rejects_a_newer_format_version_with_an_upgrade_hint() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("t.csv"), "0,5\n6,0\n").unwrap();
    fs::write(directory.path().join("m.json"), r#"{"version": 999, "units": "a future representation"}"#).unwrap();
    let stderr = run_expecting_status(directory.path(), &["t.csv", "--mapping", "m.json"], 1);
    for expected in ["m.json: ", "999", "upgrade"] {
        assert!(stderr.contains(expected), "expected `{expected}` in: {stderr}");
    }
}

#[test]
fn rejects_a_negative_cost_or_time() {
    let golden: serde_json::Value = serde_json::from_slice(&fs::read(get_golden_mapping_path()).unwrap()).unwrap();
    for field in ["cost", "default_cost", "time.seconds", "default_time.seconds"] {
        let mut json = golden.clone();
        *json.pointer_mut(&format!("/{}", field.replace('.', "/"))).unwrap() = (-1).into();
        let message = Mapping::from_json(&json.to_string()).unwrap_err().to_string();
        assert!(message.contains(&format!("`{field}` is -1; expected a finite number >= 0")), "{message}");
    }
}
