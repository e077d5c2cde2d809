//! Shared by all parsers and writers: errors with file positions, text scanning, and atomic file output.

mod error;
pub mod files;
mod limits;
pub mod matrix_market;
mod number;
pub mod quantity;
mod quoting;
mod scanner;
mod toml_file;

pub use error::{Error, ErrorKind, Result};
pub use limits::{MAX_ENTRIES, MAX_RANKS, check_count, check_entry_count, check_rank_count};
pub use number::{Decimal, parse_integer, parse_plain_digits, parse_real, to_zero_based_index};
pub use quoting::quote_text;
pub use scanner::{Scanner, get_line_number, scan_text};
pub use toml_file::{find_closest_match, locate_toml_key, locate_toml_value, parse_toml};
