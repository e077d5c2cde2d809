//! File input and output for every format.

mod atomic_output;
mod text_input;
mod versioned_json;

pub use atomic_output::{check_output_paths, check_writable, write_atomically};
pub use text_input::{parse_lossy_text_file, parse_text_file};
pub use versioned_json::VersionedJson;
