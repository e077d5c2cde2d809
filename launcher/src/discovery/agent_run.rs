//! One run of a launch command with agents in place of its programs.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use gamap_host::HostLookup;
use gamap_io::{Error, ErrorKind, Result};

use super::{
    agent_files::{AgentConfig, has_all_open_mpi_reports, list_reported_hosts},
    protocol::AuthToken,
};
use crate::{
    allocation::Allocation,
    command::{LaunchCommand, OptionRole},
    launchers::Launcher,
    process::{InternalMode, SupervisedProcess},
};

const REPORT_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The poll interval grows by [`REPORT_POLL_INTERVAL`] for every so many hosts, because each poll lists all reports.
const HOSTS_PER_POLL_INTERVAL: usize = 64;
/// The time that a launcher gets to exit after the last report.
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_LISTED_HOSTS: usize = 32;
const MAX_OUTPUT_EXCERPT_CHARACTERS: usize = 240;

/// The settings of all discovery runs of one launch.
#[derive(Clone, Copy)]
pub(crate) struct Discovery<'a> {
    pub launcher: &'static dyn Launcher,
    /// The hosts that the launcher may use, under the names that it has for them, if they are known.
    pub allocation: Option<&'a Allocation>,
    /// A directory that all hosts share.
    pub scratch_directory: &'a Path,
    /// The limit for each run.
    pub timeout: Duration,
    /// The value of `--probe-interface`.
    pub probe_interface: Option<&'a str>,
}

/// A running launcher. Dropping it terminates the agents.
pub(super) struct AgentRun<'a> {
    discovery: Discovery<'a>,
    process: SupervisedProcess,
    pub directory: PathBuf,
}

impl<'a> AgentRun<'a> {
    /// Starts `command` with agents. With `probe_token`, one agent on each host keeps running to serve a probe.
    pub fn start_agents(
        discovery: Discovery<'a>,
        command: &LaunchCommand,
        probe_token: Option<AuthToken>,
    ) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("discovery")
            .tempdir_in(discovery.scratch_directory)
            .map_err(|error| Error::from_io("cannot create a directory", error).in_file(discovery.scratch_directory))?
            .keep();
        let config = AgentConfig {
            rank_variable: discovery.launcher.get_properties().rank_variable.to_owned(),
            probe_token,
            probe_interface: discovery.probe_interface.map(str::to_owned),
        };
        config.write_to(&directory)?;

        let mut command = command.clone();
        command.remove_roles(&[OptionRole::SideEffect]);
        discovery.launcher.configure_discovery(&mut command);
        for (index, segment) in command.segments.iter_mut().enumerate() {
            segment.argv = InternalMode::Agent.build_command_line(&directory)?.to_vec();
            segment.argv.push(index.to_string().into());
        }
        let process = SupervisedProcess::spawn_command(&mut command.prepare_command()?)?;
        Ok(Self { discovery, process, directory })
    }

    /// Waits for the launcher to exit successfully, and returns its output.
    pub fn wait_for_exit(&mut self) -> Result<String> {
        let start_time = Instant::now();
        let mut has_all_reports = false;
        loop {
            match self.process.wait_for_exit(EXIT_POLL_INTERVAL) {
                Some(status) if !status.success() => return Err(self.create_exit_error(status)),
                None if !has_all_reports && start_time.elapsed() > self.discovery.timeout => {
                    return Err(self.create_timeout_error());
                }
                None if !has_all_reports => has_all_reports = has_all_open_mpi_reports(&self.directory),
                // Open MPI 5 often misses the exit of a process that runs for only milliseconds, and then hangs.
                _ => return Ok(self.process.read_output()),
            }
        }
    }

    /// Waits until `host_count` hosts have reported, while the launcher keeps running.
    pub fn wait_for_hosts(&mut self, host_count: usize) -> Result<()> {
        let poll_interval = REPORT_POLL_INTERVAL * (1 + host_count / HOSTS_PER_POLL_INTERVAL) as u32;
        let start_time = Instant::now();
        while list_reported_hosts(&self.directory).len() < host_count {
            if let Some(status) = self.process.wait_for_exit(poll_interval) {
                return Err(self.create_exit_error(status));
            }
            if start_time.elapsed() > self.discovery.timeout {
                return Err(self.create_timeout_error());
            }
        }
        Ok(())
    }

    fn create_exit_error(&self, status: impl std::fmt::Display) -> Error {
        let output = self.process.read_output();
        // Open MPI frames its messages with lines of hyphens.
        let words: Vec<&str> = output.split_whitespace().filter(|word| !word.starts_with("-----")).collect();
        let excerpt: String = words.join(" ").chars().take(MAX_OUTPUT_EXCERPT_CHARACTERS).collect();
        Error::new(
            ErrorKind::External,
            format_args!("the launcher ended with {status}, and its output begins `{excerpt}`"),
        )
    }

    fn create_timeout_error(&self) -> Error {
        let reported_hosts = list_reported_hosts(&self.directory);
        let lookup = HostLookup::new(&reported_hosts);
        let expected_hosts = self.discovery.allocation.iter().flat_map(|allocation| &allocation.hosts);
        let silent_hosts: Vec<&str> =
            expected_hosts.map(|host| &*host.name).filter(|name| lookup.find_host(name).is_none()).collect();
        let detail = match silent_hosts.len() {
            0 => String::new(),
            1..=MAX_LISTED_HOSTS => format!(", with no report from {}", silent_hosts.join(", ")),
            count => format!(", with no report from {count} hosts such as {}", silent_hosts[0]),
        };
        let seconds = self.discovery.timeout.as_secs_f64();
        Error::new(
            ErrorKind::External,
            format_args!("the launcher timed out after {seconds} s (see --timeout){detail}"),
        )
    }
}
