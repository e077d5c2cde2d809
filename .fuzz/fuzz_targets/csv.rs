//! CSV traffic and distance matrices.
#![no_main]

use gamap_formats::csv::{self, DecimalSeparator, TableLayout, TableOptions};
use gamap_model::Machine;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The length selects the options, so that the input remains a plain CSV file.
    let layout = [None, Some(TableLayout::List), Some(TableLayout::Matrix)][text.len() % 3];
    let decimal_separator = [None, None, Some(DecimalSeparator::Point), Some(DecimalSeparator::Comma)][text.len() % 4];
    let result = csv::parse_traffic(text, &TableOptions { layout, decimal_separator, first_rank: None });
    gamap_fuzz::check_traffic(result.map(|(traffic, _)| traffic));
    if let Ok((size, distances)) = csv::parse_distances(text, decimal_separator) {
        gamap_fuzz::check_machine(Machine::from_distances(size, distances));
    }
});
