//! The files of one discovery run: a configuration for all agents, and a host report and a slot list for each host.

use std::{
    fs::{self, File},
    io::{self, Write},
    net::IpAddr,
    path::{Path, PathBuf},
};

use gamap_host::{CpuSet, Host};
use gamap_io::{Error, Result, files::write_atomically};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::protocol::AuthToken;
use crate::slots::Slot;

const CONFIG_FILE_NAME: &str = "config";
const HOST_EXTENSION: &str = "host";
const SLOTS_EXTENSION: &str = "slots";

/// The configuration of the agents.
#[derive(Serialize, Deserialize)]
pub(super) struct AgentConfig {
    /// The variable in which the launcher stores each process's rank.
    pub rank_variable: String,
    /// The token for probe requests. Without one, the agents open no socket and exit after reporting.
    pub probe_token: Option<AuthToken>,
    /// The value of `--probe-interface`.
    pub probe_interface: Option<String>,
}

impl AgentConfig {
    pub fn read_from(directory: &Path) -> Result<Self> {
        read_json_values(&directory.join(CONFIG_FILE_NAME)).and_then(take_first_value)
    }

    pub fn write_to(&self, directory: &Path) -> Result<()> {
        write_json(&directory.join(CONFIG_FILE_NAME), self)
    }
}

/// The report of the first agent on a host.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct HostReport {
    pub host: Host,
    pub inherited_cpus: CpuSet,
    pub boot_id: String,
    pub job_memory_bytes: Option<u64>,
    /// The number of processes in the launch, if Open MPI started the agent.
    pub open_mpi_rank_count: Option<usize>,
    /// Slurm's name for the node, if Slurm started the agent.
    pub node_name: Option<String>,
    pub ip_addresses: Vec<IpAddr>,
    /// The TCP port on which the agent accepts probe requests, or 0.
    pub port: u16,
    /// The host's address on the network to probe, if that is not the network of its hostname.
    pub probe_address: Option<IpAddr>,
    /// The reason why the agent cannot take part in a probe.
    pub probe_error: Option<String>,
}

impl HostReport {
    pub fn read_from(directory: &Path, hostname: &str) -> Result<Self> {
        read_json_values(&get_host_path(directory, hostname, HOST_EXTENSION)).and_then(take_first_value)
    }

    pub fn write_to(&self, directory: &Path) -> Result<()> {
        write_json(&get_host_path(directory, &self.host.name, HOST_EXTENSION), self)
    }
}

/// The report of one agent.
#[derive(Serialize, Deserialize)]
pub(super) struct SlotReport {
    pub rank: usize,
    pub slot: Slot,
    /// Whether Open MPI 4 marks the process as bound.
    pub is_marked_bound: bool,
}

impl SlotReport {
    pub fn read_all(directory: &Path, hostname: &str) -> Result<Vec<Self>> {
        read_json_values(&get_host_path(directory, hostname, SLOTS_EXTENSION))
    }

    /// Appends the report to the host's list, and returns whether this process created the list.
    ///
    /// All writers of one list are on one host, so its kernel serializes the appends even on NFS.
    pub fn append_to(&self, directory: &Path, hostname: &str) -> Result<bool> {
        let path = get_host_path(directory, hostname, SLOTS_EXTENSION);
        let append_report = || {
            let is_creator = File::create_new(&path).is_ok();
            File::options().append(true).open(&path)?.write_all(&serde_json::to_vec(self)?)?;
            io::Result::Ok(is_creator)
        };
        append_report().map_err(|error| Error::from_io("cannot write the file", error).in_file(&path))
    }
}

/// Lists the hosts that have reported. NFS revalidates a directory listing, but caches the lookup of a missing file.
pub(super) fn list_reported_hosts(directory: &Path) -> Vec<String> {
    let names = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let suffix = format!(".{HOST_EXTENSION}");
    names.filter_map(|name| Some(name.to_str()?.strip_suffix(&suffix)?.to_owned())).collect()
}

/// Returns whether every process of an Open MPI launch has reported.
pub(super) fn has_all_open_mpi_reports(directory: &Path) -> bool {
    let hostnames = list_reported_hosts(directory);
    let read_rank_count = |hostname: &String| HostReport::read_from(directory, hostname).ok()?.open_mpi_rank_count;
    let count_slots = |hostname: &String| SlotReport::read_all(directory, hostname).map_or(0, |reports| reports.len());
    hostnames
        .first()
        .and_then(read_rank_count)
        .is_some_and(|count| count == hostnames.iter().map(count_slots).sum::<usize>())
}

fn get_host_path(directory: &Path, hostname: &str, extension: &str) -> PathBuf {
    directory.join(format!("{hostname}.{extension}"))
}

fn read_json_values<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let parse_values = |bytes: Vec<u8>| {
        Ok(serde_json::Deserializer::from_slice(&bytes).into_iter().collect::<serde_json::Result<_>>()?)
    };
    fs::read(path).and_then(parse_values).map_err(|error| Error::from_io("cannot read the file", error).in_file(path))
}

fn take_first_value<T>(values: Vec<T>) -> Result<T> {
    values
        .into_iter()
        .next()
        .ok_or_else(|| Error::from_io("a discovery file is empty", io::ErrorKind::UnexpectedEof.into()))
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, |writer| Ok(serde_json::to_writer(writer, value)?))
}
