//! The hosts and binding of the traced run, and their transfer to the hosts of another run.

use std::collections::HashMap;

use gamap_host::{CpuSet, HostLookup};
use gamap_io::Result;
use gamap_model::{HostId, Mapping, machine::Binding};

use crate::{
    allocation::{Allocation, AllocationSource, HostSlots},
    slots::{JobHost, Slot, SlotTable},
};

/// How closely the recorded CPU sets match those that the launcher gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum MaskAccuracy {
    Exact,
    /// From version 1 dumps: an OpenMP runtime may have narrowed them to the CPUs of one thread.
    InitialThread,
    /// From a mapping of 0.1.0, which divided shared CPUs among the ranks.
    LowerBound,
    /// The machine was described, and no run was traced on it.
    Unknown,
}

/// The host and CPUs of each rank in the run that a mapping was made for.
pub(super) struct TracedLayout {
    hostnames: Vec<String>,
    /// The cpuset of each host, or empty if it is unknown.
    allowed_cpus: Vec<CpuSet>,
    bindings: Vec<Binding>,
    accuracy: MaskAccuracy,
}

impl TracedLayout {
    /// Returns `None` if the mapping has neither a traced run nor a machine with hosts.
    pub fn from_mapping(mapping: &Mapping) -> Option<Self> {
        if let Some(run) = &mapping.traced_run {
            return Some(Self {
                hostnames: run.hosts.iter().map(|host| host.name.clone()).collect(),
                allowed_cpus: run.hosts.iter().map(|host| host.allowed_cpus.clone()).collect(),
                bindings: run.ranks.iter().map(|slot| Binding { host: slot.host, cpus: slot.cpus.clone() }).collect(),
                accuracy: if run.has_launch_cpus { MaskAccuracy::Exact } else { MaskAccuracy::InitialThread },
            });
        }
        let (mut hostnames, mut bindings, mut used_hosts) = (Vec::new(), Vec::new(), HashMap::new());
        for unit in mapping.get_default_placement() {
            let Binding { host, cpus } = mapping.machine.bindings.get(unit.to_usize())?;
            let host = *used_hosts.entry(host).or_insert_with(|| {
                hostnames.push(mapping.machine.hosts[host.to_usize()].clone());
                HostId::from_usize(hostnames.len() - 1)
            });
            bindings.push(Binding { host, cpus: cpus.clone() });
        }
        let accuracy =
            if mapping.traffic.has_message_counts() { MaskAccuracy::LowerBound } else { MaskAccuracy::Unknown };
        Some(Self { allowed_cpus: vec![CpuSet::default(); hostnames.len()], hostnames, bindings, accuracy })
    }

    fn count_host_ranks(&self) -> Vec<usize> {
        let mut rank_counts = vec![0; self.hostnames.len()];
        for binding in &self.bindings {
            rank_counts[binding.host.to_usize()] += 1;
        }
        rank_counts
    }

    /// Returns the traced hosts, with slots for `rank_count` ranks in the traced proportions.
    pub fn to_allocation(&self, rank_count: usize) -> Result<Allocation> {
        let create_entry = |(name, traced_count): (&String, usize)| HostSlots {
            name: name.clone(),
            slot_count: Some(traced_count.saturating_mul(rank_count).div_ceil(self.bindings.len())),
        };
        let entries = self.hostnames.iter().zip(self.count_host_ranks()).map(create_entry);
        Allocation::new(entries.collect(), AllocationSource::Mapping)
    }

    /// Returns whether every rank could use all CPUs of its host.
    pub fn is_unbound(&self) -> bool {
        self.bindings.iter().all(|binding| binding.cpus == self.allowed_cpus[binding.host.to_usize()])
    }

    /// Gives each traced host a host of `allocation`, with the traced rank count as its slot count. Returns `None`
    /// unless there are as many hosts, each with the same name or with enough slots.
    pub fn match_hosts(&self, allocation: &Allocation) -> Option<Allocation> {
        if allocation.hosts.len() != self.hostnames.len() {
            return None;
        }
        let lookup = allocation.create_lookup();
        let mut unmatched_hosts: Vec<Option<&HostSlots>> = allocation.hosts.iter().map(Some).collect();
        let same_hosts: Vec<Option<&HostSlots>> =
            self.hostnames.iter().map(|name| unmatched_hosts[lookup.find_host(name)?].take()).collect();
        let mut other_hosts = unmatched_hosts.into_iter().flatten();
        let match_host = |(same_host, rank_count): (Option<&HostSlots>, usize)| {
            let has_enough_slots = |host: &&HostSlots| host.slot_count.is_none_or(|count| count >= rank_count);
            let is_batch_job = matches!(allocation.source, AllocationSource::Scheduler(_));
            let host = match same_host {
                // The traced run may have oversubscribed a hostfile, but cannot exceed this job's allocation.
                Some(host) => Some(host).filter(|host| !is_batch_job || has_enough_slots(host)),
                None => other_hosts.next().filter(has_enough_slots),
            }?;
            Some(HostSlots { name: host.name.clone(), slot_count: Some(rank_count) })
        };
        let hosts = same_hosts.into_iter().zip(self.count_host_ranks()).map(match_host).collect::<Option<_>>()?;
        Some(Allocation { hosts, ..allocation.clone() })
    }

    /// Returns `discovered` with the traced rank order and, where they fit, the traced CPU sets. `matched_hosts` is
    /// from [`Self::match_hosts`]. Returns `None` if the launcher did not start the traced rank counts.
    ///
    /// With `is_cpu_set_allocated`, the job may use only the CPUs that the launcher gave to some process of the host.
    pub fn transfer_slots(
        &self,
        discovered: &SlotTable,
        matched_hosts: &Allocation,
        is_cpu_set_allocated: bool,
    ) -> Option<SlotTable> {
        let by_address = HostLookup::new(discovered.hosts.iter().map(|host| &host.address));
        let is_single_host = discovered.hosts.len() == 1 && matched_hosts.hosts.len() == 1;
        let find_host = |host: &HostSlots| by_address.find_host(&host.name).or(is_single_host.then_some(0));
        let host_indices: Vec<usize> = matched_hosts.hosts.iter().map(find_host).collect::<Option<_>>()?;
        let mut free_slots: Vec<_> = discovered.group_slots_by_host().into_iter().map(Vec::into_iter).collect();
        let take_slot = |(binding, own_slot): (&Binding, &Slot)| {
            let slot = discovered.get_slot(free_slots[host_indices[binding.host.to_usize()]].next()?);
            Some(Slot { program_index: own_slot.program_index, ..slot.clone() })
        };
        let slots = self.bindings.iter().zip(&discovered.slots).map(take_slot).collect::<Option<_>>()?;
        let mut table = SlotTable { slots, ..discovered.clone() };
        if !table.has_fixed_cpus()
            && let Some(masks) = self.transfer_masks(&table, is_cpu_set_allocated)
            && table.slots.iter().zip(&masks).any(|(slot, cpus)| slot.cpus != *cpus)
        {
            for (slot, cpus) in table.slots.iter_mut().zip(masks) {
                slot.cpus = cpus;
            }
            table.is_bound = table.has_restricted_cpus();
        }
        Some(table)
    }

    /// Returns the CPU set of each rank on its host in `table`, or `None` if the launcher's own should stay.
    fn transfer_masks(&self, table: &SlotTable, is_cpu_set_allocated: bool) -> Option<Vec<CpuSet>> {
        let has_enough_cpus = |(slot, binding): (&Slot, &Binding)| slot.cpus.len() >= binding.cpus.len();
        match self.accuracy {
            MaskAccuracy::Unknown => return None,
            MaskAccuracy::LowerBound if table.slots.iter().zip(&self.bindings).all(has_enough_cpus) => return None,
            _ => {}
        }
        let mut masks = vec![CpuSet::default(); self.bindings.len()];
        for (host, slots) in table.hosts.iter().zip(table.group_slots_by_host()) {
            let available_cpus = match is_cpu_set_allocated {
                true => slots.iter().flat_map(|&slot| table.get_slot(slot).cpus.iter()).collect(),
                false => host.inherited_cpus.clone(),
            };
            let traced_cpuset = &self.allowed_cpus[self.bindings[slots[0].to_usize()].host.to_usize()];
            let mut host_masks: Vec<CpuSet> =
                slots.iter().map(|slot| self.bindings[slot.to_usize()].cpus.clone()).collect();
            if host_masks.iter().all(|cpus| cpus == traced_cpuset) {
                host_masks.fill(available_cpus);
            } else {
                // The same indices mean other cores on another kind of node.
                let is_same_kind = traced_cpuset.is_empty() || *traced_cpuset == host.description.allowed_cpus;
                if !is_same_kind || !host_masks.iter().all(|cpus| cpus.is_subset(&available_cpus)) {
                    return None;
                }
                if self.accuracy != MaskAccuracy::Exact && table.get_slot(slots[0]).may_bind_threads() {
                    host_masks = widen_masks(&host_masks, host, &available_cpus);
                }
            }
            for (slot, cpus) in slots.iter().zip(host_masks) {
                masks[slot.to_usize()] = cpus;
            }
        }
        Some(masks)
    }
}

/// Undoes the narrowing of each process's mask to that of its initial thread, which is on its first CPUs.
///
/// Each mask is extended, in topology order, by the smallest distance between two different ones. Equal masks come
/// from processes that shared their CPUs.
fn widen_masks(masks: &[CpuSet], host: &JobHost, available_cpus: &CpuSet) -> Vec<CpuSet> {
    let topology = host.description.topology.select_cpus(available_cpus);
    let cpus = topology.get_cpus();
    let starts: Vec<usize> =
        masks.iter().map(|mask| cpus.iter().position(|cpu| mask.contains(cpu.os_index)).unwrap_or(0)).collect();
    let mut sorted_starts = starts.clone();
    sorted_starts.sort_unstable();
    sorted_starts.dedup();
    let width = sorted_starts.array_windows().map(|[a, b]| b - a).min().unwrap_or(cpus.len());
    let widen_mask = |(mask, start): (&CpuSet, usize)| {
        cpus[start..].iter().take(width).map(|cpu| cpu.os_index).chain(mask.iter()).collect()
    };
    masks.iter().zip(starts).map(widen_mask).collect()
}

#[cfg(test)]
mod tests {
    use gamap_host::{Cpu, CpuTopology, Host};

    use super::*;

    fn widen_lists(masks: &[&str]) -> Vec<String> {
        let cpus = (0..8).map(|core| Cpu { socket: core / 4, numa: core / 4, cache: core / 4, core, os_index: core });
        let description = Host { topology: CpuTopology::new(cpus.collect()), ..Host::default() };
        let masks: Vec<CpuSet> = masks.iter().map(|list| list.parse().unwrap()).collect();
        let host = JobHost { description, ..JobHost::default() };
        widen_masks(&masks, &host, &(0..8).collect()).iter().map(CpuSet::to_string).collect()
    }

    #[test]
    fn initial_thread_masks_are_widened_without_overlap() {
        assert_eq!(widen_lists(&["0", "4", "2", "6"]), ["0-1", "4-5", "2-3", "6-7"]);
        assert_eq!(widen_lists(&["0", "1"]), ["0", "1"]);
    }

    #[test]
    fn equal_initial_thread_masks_are_widened_to_shared_domain() {
        assert_eq!(widen_lists(&["0"]), ["0-7"]);
        assert_eq!(widen_lists(&["0", "4", "0", "4"]), ["0-3", "4-7", "0-3", "4-7"]);
    }
}
