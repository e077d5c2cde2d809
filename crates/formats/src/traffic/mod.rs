//! Readers and writers of traffic files. CSV, which also holds distances, is in [`crate::csv`].

pub mod export;
pub(crate) mod format;
pub(crate) mod input;
pub mod matrix_market;
pub mod metis;
pub mod monitoring;
pub mod qaplib;
pub mod scotch;
pub(crate) mod undirected;
