//! machine.json, mapping.json and schedule.json, and the HTML report of each mapping that parses.
#![no_main]

use gamap_io::files::VersionedJson;
use gamap_model::{Machine, Mapping, taskgraph::Schedule};
use gamap_report::placement::{PlacementSource, Report};

libfuzzer_sys::fuzz_target!(|text: &str| {
    gamap_fuzz::check_machine(Machine::from_json(text));
    _ = Schedule::from_json(text);
    if let Ok(mapping) = Mapping::from_json(text) {
        let (traffic, placement) = (&mapping.traffic, PlacementSource::Optimized(&mapping));
        Report { name: "", traffic, trace: None, placement, next_command: "", notes: &[] }.to_html().unwrap();
    }
});
