//! The state of host discovery during one launch.

use std::{net::IpAddr, path::Path};

use gamap_host::{Host, is_same_host};
use gamap_io::{Result, bail};
use gamap_model::Machine;

use super::{
    agent::describe_local_host,
    agent_files::AgentConfig,
    agent_pool::AgentPool,
    network_probe::{self, Network},
};
use crate::{
    allocation::{Allocation, HostSlots},
    launchers::ResolvedLauncher,
    layout::JobHost,
    logging::log_message,
    schedulers,
    wrapper::is_local_address,
};

/// The hosts of the allocation, and the agents that have reported them.
pub(crate) struct HostDiscovery {
    pub hosts: Vec<JobHost>,
    agents: Option<AgentPool>,
}

impl HostDiscovery {
    /// Assumes that every host has the CPUs of the local host, until [`HostDiscovery::query_hosts`] is called.
    pub fn new(allocation: &Allocation) -> Result<Self> {
        let local_host = describe_local_host()?;
        // The CPUs of a batch script can differ from those of the job's steps.
        let is_in_batch_job = schedulers::detect_job_id().is_some();
        let create_host = |HostSlots { name, slot_count }: &HostSlots| {
            let is_alias = name == "localhost" || name.parse::<IpAddr>().is_ok();
            let is_local = is_same_host(name, &local_host.name) || is_alias && is_local_address(name);
            // Open MPI's sequential mapper recognizes the local host only by its hostname.
            let address = if is_local && is_alias { &local_host.name } else { name };
            JobHost {
                address: address.clone(),
                slot_count: *slot_count,
                description: Host { name: address.clone(), switches: Vec::new(), ..local_host.clone() },
                is_discovered: is_local && !is_in_batch_job,
            }
        };
        Ok(Self { hosts: allocation.hosts.iter().map(create_host).collect(), agents: None })
    }

    pub fn is_complete(&self) -> bool {
        self.hosts.iter().all(|host| host.is_discovered)
    }

    /// Runs an agent on each host. With `enables_probe`, the agents stay running for [`HostDiscovery::probe_network`].
    pub fn query_hosts(
        &mut self,
        launcher: &ResolvedLauncher,
        enables_probe: bool,
        probe_interface: Option<&str>,
        scratch_directory: &Path,
    ) -> Result<()> {
        if self.is_complete() {
            return self.check_hosts_are_distinct();
        }
        let config = AgentConfig::new(enables_probe, probe_interface)?;
        let mut agents = AgentPool::start_agents(launcher, &self.hosts, &config, scratch_directory.join("discovery"))?;
        if let Err(error) = agents.wait_for_reports(self.hosts.len()) {
            // The launch itself may still succeed. If it fails, each rank reports its own error.
            log_message!(
                "warning: host discovery failed ({error}), so ranks are bound only to CPUs that the mapping names{}",
                agents.read_log_excerpt()
            );
            return Ok(());
        }
        for (host, report) in self.hosts.iter_mut().zip(&agents.reports) {
            host.description = report.host.clone();
            host.is_discovered = true;
        }
        self.agents = Some(agents);
        self.check_hosts_are_distinct()
    }

    /// A host that is listed under two names would have two ranks on each CPU.
    fn check_hosts_are_distinct(&self) -> Result<()> {
        let mut hosts: Vec<&JobHost> = self.hosts.iter().collect();
        hosts.sort_by_key(|host| &host.description.name);
        if let Some([a, b]) = hosts.array_windows().find(|[a, b]| a.description.name == b.description.name) {
            let hostname = &a.description.name;
            bail!(Inconsistent, "{} and {} both refer to host {hostname}; list each host once", a.address, b.address);
        }
        Ok(())
    }

    /// Measures the network, or returns `None` if no agents serve a probe. `host_machine` has one unit per host.
    pub fn probe_network(&self, host_machine: &Machine) -> Result<Option<Network>> {
        if let Some(agents) = &self.agents
            && let Some(token) = agents.probe_token
        {
            return network_probe::load_or_probe_network(&self.hosts, agents, token, host_machine).map(Some);
        }
        Ok(None)
    }

    /// Stops the agents, so that the launcher and its slots are free for the job, and returns the hosts.
    pub fn into_hosts(self) -> Vec<JobHost> {
        if let Some(agents) = self.agents {
            agents.stop_agents(&self.hosts);
        }
        self.hosts
    }
}
