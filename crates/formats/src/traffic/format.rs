//! The traffic file formats and their extensions.

use std::path::Path;

/// The format of a traffic file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrafficFormat {
    /// Matrix Market.
    MatrixMarket,
    /// A METIS graph.
    Metis,
    /// A Scotch source graph.
    Scotch,
    /// A square matrix, or rows of sender, receiver and bytes.
    Csv,
    /// A QAPLIB instance, which has both traffic and distances.
    Qaplib,
}

impl TrafficFormat {
    /// Returns the format that the extension of `file` denotes, ignoring case.
    pub fn from_extension(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "mtx" | "mm" => Some(Self::MatrixMarket),
            "graph" | "metis" => Some(Self::Metis),
            "grf" => Some(Self::Scotch),
            "csv" | "tsv" | "txt" => Some(Self::Csv),
            "dat" | "qap" => Some(Self::Qaplib),
            _ => None,
        }
    }
}
