//! Tests that span several modules of the mapper.

mod parameters;
mod properties;
