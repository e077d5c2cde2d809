//! Shapes, Scotch targets, Slurm topologies and hwloc XML.
#![no_main]

use gamap_formats::{hwloc::parse_hwloc, scotch_target::convert_target_to_shape, slurm::SlurmTopology};
use gamap_model::Machine;

libfuzzer_sys::fuzz_target!(|text: &str| {
    gamap_fuzz::check_machine(Machine::from_shape(text));
    gamap_fuzz::check_machine(convert_target_to_shape(text).and_then(|shape| Machine::from_shape(&shape)));
    _ = SlurmTopology::parse(text);
    _ = parse_hwloc(text);
});
