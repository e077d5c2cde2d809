//! Fixtures and assertions that the format tests share.

use std::{
    fs,
    path::{Path, PathBuf},
};

use gamap_formats::{ReadOptions, TrafficInput, read_traffic};
use gamap_model::{
    Error, ErrorKind, RankId, Result, Traffic,
    traffic::{Flow, FlowKind},
};

pub fn get_data_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/data").join(name)
}

/// Calls `read` with the path of a temporary file that has this `name` and `content`.
pub fn with_temporary_file<T>(name: &str, content: impl AsRef<[u8]>, read: impl FnOnce(&Path) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join(name);
    fs::write(&file, content).unwrap();
    read(&file)
}

/// Reads `content` as a traffic file with this `name`.
pub fn read_content(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<TrafficInput> {
    with_temporary_file(name, content, |file| read_traffic(file, options))
}

/// Returns `text` in each supported encoding and line ending, and with different leading and trailing newlines.
pub fn encode_variants(text: &str) -> [Vec<u8>; 7] {
    let with_bom = format!("\u{feff}{text}");
    [
        text.into(),
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_bom.into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.trim_end_matches('\n').into(),
        format!("\n{text}\n\n").into(),
    ]
}

/// Asserts that every variant of `text` parses to `expected`.
#[track_caller]
pub fn assert_parses_to(name: &str, text: &str, expected: &Traffic) {
    for content in encode_variants(text) {
        let actual = read_content(name, &content, &ReadOptions::default()).map_err(|error| error.to_string());
        assert_eq!(actual.map(|input| input.traffic).as_ref(), Ok(expected), "{:?}", String::from_utf8_lossy(&content));
    }
}

/// Asserts that `error` has `kind`, and that its message contains `fragment`.
#[track_caller]
pub fn assert_error(error: &Error, kind: ErrorKind, fragment: &str) {
    assert!(error.to_string().contains(fragment), "expected {fragment:?} in: {error}");
    assert_eq!(error.get_kind(), kind, "{error}");
}

/// Asserts that, with every line ending, the error for `text` has `kind` and names the file, `line` and `fragment`.
#[track_caller]
pub fn assert_rejected(name: &str, text: &str, line: usize, kind: ErrorKind, fragment: &str) {
    for line_ending in ["\n", "\r\n", "\r"] {
        let error = read_content(name, text.replace('\n', line_ending), &ReadOptions::default()).expect_err(text);
        assert_error(&error, kind, fragment);
        assert!(error.to_string().contains(&format!("{name}, line {line}: ")), "{text:?}, {line_ending:?}: {error}");
    }
}

pub fn create_flow(sender: u32, receiver: u32, kind: FlowKind, bytes: u64, messages: u64) -> Flow {
    Flow { sender: RankId::new(sender), receiver: RankId::new(receiver), kind, bytes, messages }
}

/// Creates directed traffic from `(sender, receiver, weight)`.
pub fn create_traffic(rank_count: usize, arcs: &[(u32, u32, u64)]) -> Traffic {
    let flows = arcs.iter().map(|&(sender, receiver, weight)| create_flow(sender, receiver, FlowKind::P2p, weight, 0));
    Traffic::new(rank_count, flows.collect()).unwrap()
}

/// Sums each pair's flows into one point-to-point flow, as the formats without flow kinds do.
pub fn merge_flow_kinds(traffic: &Traffic) -> Traffic {
    let flows = traffic.get_flows().iter().map(|&flow| Flow { kind: FlowKind::P2p, ..flow });
    Traffic::new(traffic.rank_count(), flows.collect()).unwrap()
}
