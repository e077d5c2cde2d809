//! Parsers for the task-graph file formats.

mod dot;
mod dot_lexer;
mod matrix_market;
mod stg;
mod wfformat;

use std::{path::Path, str::FromStr};

use gamap_io::{files::parse_text_file, quote_text};

use super::graph::TaskGraph;
use crate::{Error, Result, bail};

/// A task-graph file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphFormat {
    /// Graphviz DOT, with `work` on nodes and `volume` on edges.
    Dot,
    /// The format of the Standard Task Graph Set.
    Stg,
    /// WfFormat, from WfCommons.
    WfFormat,
    /// Matrix Market, interpreted as the forward substitution of the lower triangle.
    MatrixMarket,
}

impl FromStr for GraphFormat {
    type Err = Error;

    /// Parses the file extension of a format.
    fn from_str(extension: &str) -> Result<Self> {
        Ok(match extension.to_ascii_lowercase().as_str() {
            "dot" | "gv" => Self::Dot,
            "stg" => Self::Stg,
            "json" => Self::WfFormat,
            "mtx" => Self::MatrixMarket,
            _ => bail!(Unsupported, "format is {}; expected dot, stg, json (WfFormat) or mtx", quote_text(extension)),
        })
    }
}

impl GraphFormat {
    fn from_path(file: &Path) -> Result<Self> {
        Self::from_str(&file.extension().unwrap_or_default().to_string_lossy())
            .map_err(|error| error.with_context("unknown file extension, so use --format"))
    }
}

impl TaskGraph {
    /// Reads `file`. If `format` is `None`, the file extension selects the format.
    pub fn read_file(file: &Path, format: Option<GraphFormat>) -> Result<Self> {
        parse_text_file(file, |text| Self::parse(text, format.map_or_else(|| GraphFormat::from_path(file), Ok)?))
    }

    /// Parses `text` in the given `format`.
    pub fn parse(text: &str, format: GraphFormat) -> Result<Self> {
        match format {
            GraphFormat::Dot => dot::parse_graph(text),
            GraphFormat::Stg => stg::parse_graph(text),
            GraphFormat::WfFormat => wfformat::parse_graph(text),
            GraphFormat::MatrixMarket => matrix_market::parse_graph(text),
        }
    }
}
