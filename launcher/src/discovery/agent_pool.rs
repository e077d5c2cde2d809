//! The launcher process that runs the agents, and the collection of their reports.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use gamap_host::CpuSet;
use gamap_io::{Error, Result, bail};
use gamap_model::{HostId, machine::Binding};
use rustix::process::{Pid, Signal, kill_process};

use super::{
    agent_files::{AgentConfig, HostInfo, count_reports},
    protocol::{self, AuthToken, Endpoint, Request},
};
use crate::{
    invocation::Invocation,
    launchers::ResolvedLauncher,
    layout::{JobHost, RankLayout},
    process::{InternalMode, spawn_launcher},
    program::{Program, RankCommand},
};

const BASE_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// The poll interval grows by [`BASE_POLL_INTERVAL`] for every so many hosts, because each poll lists all reports.
const HOSTS_PER_POLL_INTERVAL: usize = 64;
const MAX_LOG_EXCERPT_LINES: usize = 12;

/// One agent on each host. Dropping the pool terminates any that are still running.
pub(super) struct AgentPool {
    launcher_process: Child,
    directory: PathBuf,
    /// The token of the probe, if the agents remain running to serve one.
    pub probe_token: Option<AuthToken>,
    /// The report of each host, after [`AgentPool::wait_for_reports`].
    pub reports: Vec<HostInfo>,
}

impl AgentPool {
    /// Creates `directory`, and starts the agents.
    pub fn start_agents(
        launcher: &ResolvedLauncher,
        hosts: &[JobHost],
        config: &AgentConfig,
        directory: PathBuf,
    ) -> Result<Self> {
        fs::create_dir(&directory)
            .map_err(|error| Error::from_io("cannot create the directory", error).in_file(&directory))?;
        config.write_to(&directory)?;

        let bindings: Vec<Binding> =
            HostId::iter_range(hosts.len()).map(|host| Binding { host, cpus: CpuSet::default() }).collect();
        let argv = InternalMode::Agent.build_command_line(&directory)?.to_vec();
        let agent = Program { rank_count: hosts.len(), executable: argv[0].clone(), argv };
        let command = RankCommand { programs: vec![agent], ..RankCommand::default() };
        let invocation = Invocation::with_layout(launcher, RankLayout::new(hosts, &bindings), command, &directory)?;

        let log_path = get_log_path(&directory);
        let (stdout, stderr) = File::create(&log_path)
            .and_then(|log| Ok((log.try_clone()?, log)))
            .map_err(|error| Error::from_io("cannot create the file", error).in_file(&log_path))?;
        let launcher_process =
            spawn_launcher(invocation.prepare_command()?.stdin(Stdio::null()).stdout(stdout).stderr(stderr))?;
        Ok(Self { launcher_process, directory, probe_token: config.probe_token, reports: Vec::new() })
    }

    /// Waits until `host_count` agents have reported. Fails if the launcher exits before that.
    pub fn wait_for_reports(&mut self, host_count: usize) -> Result<()> {
        let poll_interval = BASE_POLL_INTERVAL * (1 + host_count / HOSTS_PER_POLL_INTERVAL) as u32;
        loop {
            // The status is read first, so that the count includes every report written before the exit.
            let exit_status =
                self.launcher_process.try_wait().map_err(|error| Error::from_io("cannot poll the launcher", error))?;
            let report_count = count_reports(&self.directory)?;
            if report_count == host_count {
                break;
            }
            if let Some(status) = exit_status {
                bail!(External, "the launcher ended with {status} after {report_count} of {host_count} hosts reported");
            }
            thread::sleep(poll_interval);
        }
        let read_report = |host_id| HostInfo::read_from(&self.directory, host_id);
        self.reports = HostId::iter_range(host_count).map(read_report).collect::<Result<_>>()?;
        Ok(())
    }

    /// Returns the first lines of the launcher's output, each preceded by a newline and indented.
    pub fn read_log_excerpt(&self) -> String {
        let log = fs::read_to_string(get_log_path(&self.directory)).unwrap_or_default();
        log.lines().take(MAX_LOG_EXCERPT_LINES).map(|line| format!("\n    {line}")).collect()
    }

    /// Returns the endpoint at which this process reaches each agent.
    pub fn get_control_endpoints(&self, hosts: &[JobHost]) -> Vec<Endpoint> {
        let reports = hosts.iter().zip(&self.reports);
        reports.map(|(host, report)| Endpoint { address: host.address.clone(), port: report.port }).collect()
    }

    /// Requests that the agents exit, and waits for the launcher. If a request fails, the launcher is terminated.
    pub fn stop_agents(mut self, hosts: &[JobHost]) {
        if let Some(token) = self.probe_token {
            for endpoint in self.get_control_endpoints(hosts) {
                if protocol::send_request(&endpoint, token, &Request::Exit).is_err() {
                    return;
                }
            }
        }
        // The reports are complete, so the launcher's exit status is irrelevant.
        let _ = self.launcher_process.wait();
    }
}

impl Drop for AgentPool {
    fn drop(&mut self) {
        // A child that has not been reaped still owns its process ID.
        if let Ok(None) = self.launcher_process.try_wait() {
            // Unlike the SIGKILL of `Child::kill`, SIGTERM lets the launcher terminate its remote processes.
            let _ = kill_process(Pid::from_child(&self.launcher_process), Signal::TERM);
            let _ = self.launcher_process.wait();
        }
    }
}

fn get_log_path(directory: &Path) -> PathBuf {
    directory.with_extension("log")
}
