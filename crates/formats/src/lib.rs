//! Readers and writers of other tools' traffic and machine files.
//!
//! [`read_traffic`] and [`read_distances`] select the format of a file. The module of each format parses text.

pub mod csv;
mod flow_list;
mod limits;
mod machine;
mod traffic;

pub use machine::{
    distances::{parse_matrix_market_distances, read_distances},
    hwloc, scotch_target, slurm,
};
pub use traffic::{
    export,
    format::TrafficFormat,
    input::{ReadOptions, TrafficInput, read_traffic},
    matrix_market, metis, monitoring, qaplib, scotch,
    undirected::UndirectedGraph,
};
