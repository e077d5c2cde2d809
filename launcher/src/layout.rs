//! The hosts of a job, and the binding of each rank to one of them.

use gamap_host::{CpuSet, CpuTopology, Host};
use gamap_model::{HostId, RankId, machine::Binding};

/// A host of the allocation.
#[derive(Clone, Debug)]
pub(crate) struct JobHost {
    /// The name or IP address that is passed to the launcher.
    pub address: String,
    /// The maximum number of ranks, if the allocation specifies one.
    pub slot_count: Option<usize>,
    /// The host's name, CPUs and switches. The topology is restricted to the job's cpuset.
    pub description: Host,
    /// Whether `description` was collected on this host. Otherwise it is copied from the local host.
    pub is_discovered: bool,
}

impl JobHost {
    /// Returns the number of cores that the job may use, which is at least 1.
    pub fn core_count(&self) -> usize {
        self.description.topology.count_cores(&self.description.allowed_cpus).max(1)
    }

    /// Returns hwloc's logical indices of the cores of `cpus`, or `None` if the host lacks one of those CPUs.
    pub fn find_logical_cores(&self, cpus: &CpuSet) -> Option<CpuSet> {
        find_logical_cores(&self.description.topology, cpus)
    }
}

/// hwloc numbers the cores of the cpuset depth first, which is the order of a [`CpuTopology`].
fn find_logical_cores(topology: &CpuTopology, cpus: &CpuSet) -> Option<CpuSet> {
    let cores = topology.get_cpus().chunk_by(|a, b| (a.socket, a.core) == (b.socket, b.core));
    let mut core_of_each_cpu = Vec::new();
    for (threads, core_index) in cores.zip(0..) {
        core_of_each_cpu.extend(threads.iter().filter(|cpu| cpus.contains(cpu.os_index)).map(|_| core_index));
    }
    (core_of_each_cpu.len() == cpus.len()).then(|| core_of_each_cpu.into_iter().collect())
}

/// The host and CPUs of each rank. A rank with an empty CPU set is not bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RankLayout<'h, 'b> {
    /// The hosts in allocation order, including any without ranks.
    pub hosts: &'h [JobHost],
    /// The binding of each rank. Its `host` is an index into `hosts`.
    pub bindings: &'b [Binding],
}

/// A host and the ranks on it.
pub(crate) struct HostRanks<'h> {
    pub host_id: HostId,
    pub host: &'h JobHost,
    pub ranks: Vec<RankId>,
}

/// A host that has more ranks than bound CPUs.
pub(crate) struct OversubscribedHost<'h> {
    pub address: &'h str,
    pub rank_count: usize,
    pub cpu_count: usize,
}

impl<'h, 'b> RankLayout<'h, 'b> {
    pub fn new(hosts: &'h [JobHost], bindings: &'b [Binding]) -> Self {
        Self { hosts, bindings }
    }

    pub fn iter_ranks(self) -> impl Iterator<Item = RankId> {
        RankId::iter_range(self.bindings.len())
    }

    pub fn get_host(self, rank: RankId) -> &'h JobHost {
        &self.hosts[self.bindings[rank.to_usize()].host.to_usize()]
    }

    pub fn get_cpus(self, rank: RankId) -> &'b CpuSet {
        &self.bindings[rank.to_usize()].cpus
    }

    /// Returns the hosts that have ranks, in allocation order, each with its ranks in ascending order.
    pub fn group_ranks_by_host(self) -> Vec<HostRanks<'h>> {
        let hosts = HostId::iter_range(self.hosts.len()).zip(self.hosts);
        let mut groups: Vec<_> = hosts.map(|(host_id, host)| HostRanks { host_id, host, ranks: Vec::new() }).collect();
        for (rank, binding) in self.iter_ranks().zip(self.bindings) {
            groups[binding.host.to_usize()].ranks.push(rank);
        }
        groups.retain(|group| !group.ranks.is_empty());
        groups
    }

    /// Returns the first host whose ranks outnumber the CPUs that they are bound to.
    pub fn find_oversubscribed_host(self) -> Option<OversubscribedHost<'h>> {
        self.group_ranks_by_host().into_iter().find_map(|HostRanks { host, ranks, .. }| {
            let cpus: CpuSet = ranks.iter().flat_map(|&rank| self.get_cpus(rank).iter()).collect();
            let (rank_count, cpu_count) = (ranks.len(), cpus.len());
            let is_oversubscribed = !cpus.is_empty() && cpu_count < rank_count;
            is_oversubscribed.then_some(OversubscribedHost { address: &host.address, rank_count, cpu_count })
        })
    }

    /// Formats one line per rank with the address of its host.
    pub fn format_host_sequence(self) -> String {
        self.iter_ranks().map(|rank| format!("{}\n", self.get_host(rank).address)).collect()
    }
}

#[cfg(test)]
mod tests {
    use gamap_host::Cpu;

    use super::*;

    /// Two sockets of two cores with two threads, numbered as on many Intel servers: the even CPUs are on the first
    /// socket, and CPU n + 4 is the sibling of CPU n.
    #[test]
    fn converts_cpus_to_hwloc_logical_cores() {
        let create_cpu = |n| Cpu { socket: n % 2, numa: n % 2, cache: n % 2, core: n % 4, os_index: n };
        let convert = |topology: &CpuTopology, cpus: &str| {
            find_logical_cores(topology, &cpus.parse().unwrap()).map(|cores| cores.to_string())
        };
        let topology = CpuTopology::new((0..8).map(create_cpu).collect());
        let cores = ["0,4", "2", "5", "1,3,5,7"].map(|cpus| convert(&topology, cpus).unwrap());
        assert_eq!(cores, ["0", "1", "2", "2-3"]);

        // hwloc numbers only the cores within the cpuset.
        let second_socket = CpuTopology::new([1, 3, 5, 7].map(create_cpu).into());
        assert_eq!(convert(&second_socket, "3").as_deref(), Some("1"));
        assert_eq!(convert(&second_socket, "2"), None);
    }
}
