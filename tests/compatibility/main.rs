//! What earlier releases stored and documented still works.
//!
//! `data/VERSION/` holds files written by that release's own build. They are never edited or regenerated.

mod library_examples;
mod stored_files;
