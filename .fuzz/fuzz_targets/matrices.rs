//! Matrix Market, QAPLIB and monitoring files.
#![no_main]

use gamap_formats::{matrix_market, monitoring, parse_matrix_market_distances, qaplib};

libfuzzer_sys::fuzz_target!(|text: &str| {
    gamap_fuzz::check_traffic(matrix_market::parse_traffic(text));
    gamap_fuzz::check_machine(qaplib::parse_instance(text).map(|(_, machine)| machine));
    _ = parse_matrix_market_distances(text);
    _ = monitoring::parse_profile(text);
});
