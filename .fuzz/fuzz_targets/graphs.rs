//! METIS and Scotch graphs.
#![no_main]

use gamap_formats::{metis, scotch};

libfuzzer_sys::fuzz_target!(|text: &str| {
    gamap_fuzz::check_traffic(metis::parse_traffic(text));
    gamap_fuzz::check_traffic(scotch::parse_traffic(text));
});
