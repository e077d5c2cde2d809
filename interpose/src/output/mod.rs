//! The dump file, and the background thread that keeps it up to date.

mod dump_file;
mod slot;
mod snapshot;
mod writer;

pub use slot::read_slot;
pub use snapshot::RankMetadata;
pub use writer::{flush_dump, flush_final_dump, request_flush, start_writer};
