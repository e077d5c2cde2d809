//! Every task graph format, and processor files.
#![no_main]

use gamap_model::taskgraph::{GraphFormat, Processors, TaskGraph};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for format in [GraphFormat::Dot, GraphFormat::Stg, GraphFormat::WfFormat, GraphFormat::MatrixMarket] {
        _ = TaskGraph::parse(text, format);
    }
    _ = Processors::from_toml(text);
});
