//! The result of planning.

use std::mem;

use gamap_host::CpuSet;
use gamap_model::machine::Binding;

use super::slots::divide_host_cpus;
use crate::layout::{HostRanks, JobHost, RankLayout};

/// The binding of each rank to the job's hosts, for both placements.
#[derive(Debug)]
pub(crate) struct Plan {
    pub optimized: Vec<Binding>,
    /// The traced placement on the mapping's machine, and block placement on any other.
    pub default: Vec<Binding>,
    /// Whether the CPU sets come from the mapping, instead of a partition of each host's allowed CPUs.
    pub uses_mapping_cpus: bool,
}

impl Plan {
    /// Unbinds ranks whose CPUs were derived from an undiscovered host. A wrong assumption could confine them to a few
    /// CPUs.
    pub fn unbind_undiscovered_hosts(&mut self, hosts: &[JobHost]) {
        if self.uses_mapping_cpus {
            return;
        }
        for binding in self.optimized.iter_mut().chain(&mut self.default) {
            if !hosts[binding.host.to_usize()].is_discovered {
                binding.cpus = CpuSet::default();
            }
        }
    }

    /// Gives local rank k of each host the CPUs of local rank k in the default placement.
    ///
    /// Programs select a GPU by local rank, so this preserves the CPU-to-GPU affinity.
    pub fn restore_local_rank_order(&mut self, hosts: &[JobHost]) {
        let mut default_cpu_sets = vec![Vec::new(); hosts.len()];
        for binding in &self.default {
            default_cpu_sets[binding.host.to_usize()].push(binding.cpus.clone());
        }
        for HostRanks { host_id, host, ranks } in RankLayout::new(hosts, &self.optimized).group_ranks_by_host() {
            let mut cpu_sets = mem::take(&mut default_cpu_sets[host_id.to_usize()]);
            if cpu_sets.len() != ranks.len() {
                cpu_sets = divide_host_cpus(host, ranks.len());
            }
            for (rank, cpus) in ranks.into_iter().zip(cpu_sets) {
                self.optimized[rank.to_usize()].cpus = cpus;
            }
        }
    }
}
