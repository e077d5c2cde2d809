//! Reads a topology from a file in either syntax, or from `scontrol`.

use std::{io, path::Path, process::Command};

use gamap_io::files::parse_text_file;
use gamap_model::{Error, Result, bail};

use super::{conf, topology::SlurmTopology, yaml};

impl SlurmTopology {
    /// Reads a topology.conf, a topology.yaml, or the saved output of `scontrol show topology`.
    pub fn read_file(file: &Path) -> Result<Self> {
        parse_text_file(file, Self::parse)
    }

    /// Parses any of the formats of [`Topology::read_file`].
    pub fn parse(text: &str) -> Result<Self> {
        let first_line = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        let is_yaml = first_line.is_some_and(|line| line.starts_with(['-', '[', '%']));
        if is_yaml { yaml::parse_topology(text) } else { conf::parse_topology(text) }
    }

    /// Runs `scontrol show topology`. Returns `None` if scontrol is not installed, or reports no topology.
    pub fn from_scontrol() -> Result<Option<Self>> {
        let output = match Command::new("scontrol").args(["show", "topology"]).output() {
            Ok(output) => output,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(Error::from_io("cannot run `scontrol show topology`", error)),
        };
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            bail!(External, "`scontrol show topology` failed ({}): {}", output.status, stderr.trim());
        }
        let text = String::from_utf8_lossy(&output.stdout);
        if !text.contains("Name=") {
            return Ok(None);
        }
        conf::parse_topology(&text).map(Some).map_err(|error| error.with_context("output of `scontrol show topology`"))
    }
}
