//! The options that export traffic in other tools' formats.

use std::path::PathBuf;

use clap::Args;
use gamap_formats::{UndirectedGraph, export, export::FlowMetric};
use gamap_model::{Machine, Result, Traffic, bail};

use crate::output::print_diagnostic;

/// The files to export the traffic to.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Traffic export")]
pub struct ExportOptions {
    /// Write CSV with the columns sender, receiver, kind, bytes and messages
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,

    /// Write a Matrix Market matrix of byte counts
    #[arg(long, value_name = "FILE")]
    pub mtx: Option<PathBuf>,

    /// Write a Matrix Market matrix of message counts
    #[arg(long, value_name = "FILE")]
    pub messages_mtx: Option<PathBuf>,

    /// Write a METIS graph; each edge weight is the mean of the two directions
    #[arg(long, value_name = "FILE")]
    pub metis: Option<PathBuf>,

    /// Write the same graph in Scotch format
    #[arg(long, value_name = "FILE")]
    pub scotch: Option<PathBuf>,

    /// Write the traffic and the machine's distances as one QAPLIB instance
    #[arg(long, value_name = "FILE")]
    pub qaplib: Option<PathBuf>,
}

impl ExportOptions {
    /// Iterates over the requested output files.
    pub fn get_output_files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.csv, &self.mtx, &self.messages_mtx, &self.metis, &self.scotch, &self.qaplib].into_iter().flatten()
    }

    /// Writes the requested files. In a QAPLIB file, each message adds `message_bytes` to the weight of its flow.
    pub fn write_files(&self, traffic: &Traffic, machine: Option<&Machine>, message_bytes: u64) -> Result<()> {
        if self.messages_mtx.is_some() && !traffic.has_message_counts() && !traffic.get_flows().is_empty() {
            bail!(Inconsistent, "--messages-mtx: the traffic has no message counts; supply them with --messages");
        }
        if let Some(file) = &self.qaplib {
            let Some(machine) = machine else {
                bail!(NotFound, "--qaplib needs distances, but no machine is specified; add --machine or --mapping");
            };
            export::write_qaplib(file, traffic, machine, message_bytes)?;
        }
        if let Some(file) = &self.csv {
            export::write_csv(file, traffic)?;
        }
        if let Some(file) = &self.mtx {
            export::write_matrix_market(file, traffic, FlowMetric::Bytes)?;
        }
        if let Some(file) = &self.messages_mtx {
            export::write_matrix_market(file, traffic, FlowMetric::Messages)?;
        }
        if self.metis.is_some() || self.scotch.is_some() {
            self.write_graphs(&UndirectedGraph::new(traffic))?;
        }
        Ok(())
    }

    fn write_graphs(&self, graph: &UndirectedGraph) -> Result<()> {
        if let Some(file) = &self.metis {
            export::write_metis(file, graph)?;
        }
        if let Some(file) = &self.scotch {
            export::write_scotch(file, graph)?;
        }
        if graph.scale != 1.0 {
            print_diagnostic(format_args!("note: edge weights are divided by {} to fit 32-bit integers", graph.scale));
        }
        Ok(())
    }
}
