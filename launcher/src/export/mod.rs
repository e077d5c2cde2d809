//! `--export`: the placement in a launcher's native files, for use in the user's own job script.

mod format;
mod writer;

pub use format::ExportFormat;
pub(crate) use writer::export_placement;
