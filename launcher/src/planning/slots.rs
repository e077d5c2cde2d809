//! Slot derivation: the number of ranks that each host takes, and the CPU set of each.

use gamap_host::CpuSet;
use gamap_io::{Result, bail};
use gamap_model::{HostId, Machine, UnitId, machine::Binding};

use crate::layout::{HostRanks, JobHost, RankLayout};

/// Returns the number of slots on each host, for a job of `rank_count` ranks.
///
/// A host without a slot count has one slot per core. If no host has a slot count, the ranks are distributed in
/// proportion to the core counts.
pub(super) fn count_slots(hosts: &[JobHost], rank_count: usize) -> Result<Vec<usize>> {
    let capacities: Vec<usize> =
        hosts.iter().map(|host| host.slot_count.unwrap_or_else(|| host.core_count()).min(rank_count)).collect();
    if hosts.iter().all(|host| host.slot_count.is_none()) {
        return Ok(distribute_proportionally(rank_count, &capacities));
    }
    let total_capacity: usize = capacities.iter().sum();
    if total_capacity < rank_count {
        bail!(
            Inconsistent,
            "the hosts have {total_capacity} slots; expected at least the mapping's {rank_count} ranks; \
             specify a slot count for every host"
        );
    }
    Ok(capacities)
}

/// Rounds the cumulative sums up, so that the counts add up to exactly `rank_count`.
fn distribute_proportionally(rank_count: usize, weights: &[usize]) -> Vec<usize> {
    let total_weight: usize = weights.iter().sum();
    let mut rank_counts = Vec::with_capacity(weights.len());
    let (mut cumulative_weight, mut start_rank) = (0, 0);
    for weight in weights {
        cumulative_weight += weight;
        let end_rank = (cumulative_weight * rank_count).div_ceil(total_weight);
        rank_counts.push(end_rank - start_rank);
        start_rank = end_rank;
    }
    rank_counts
}

/// Returns the rank count of each host under `srun`'s block distribution.
pub(super) fn distribute_evenly(rank_count: usize, host_count: usize) -> Vec<usize> {
    (0..host_count).map(|host| rank_count / host_count + usize::from(host < rank_count % host_count)).collect()
}

/// Partitions the allowed CPUs of `host` among `rank_count` ranks.
pub(super) fn divide_host_cpus(host: &JobHost, rank_count: usize) -> Vec<CpuSet> {
    host.description.topology.divide_cpus(&host.description.allowed_cpus, rank_count)
}

/// Converts `placement` on `machine` to bindings. Each host's CPUs are partitioned among its ranks in unit order.
pub(super) fn derive_bindings(
    hosts: &[JobHost],
    machine: &Machine,
    host_of_unit: &[HostId],
    placement: &[UnitId],
) -> Vec<Binding> {
    let unit_indices = compute_depth_first_indices(machine);
    let create_binding = |unit: &UnitId| Binding { host: host_of_unit[unit.to_usize()], cpus: CpuSet::default() };
    let mut bindings: Vec<Binding> = placement.iter().map(create_binding).collect();
    for HostRanks { host, mut ranks, .. } in RankLayout::new(hosts, &bindings).group_ranks_by_host() {
        ranks.sort_by_key(|&rank| unit_indices[placement[rank].to_usize()]);
        for (rank, cpus) in ranks.iter().zip(divide_host_cpus(host, ranks.len())) {
            bindings[rank.to_usize()].cpus = cpus;
        }
    }
    bindings
}

/// Returns the index of each unit in a depth-first traversal of the machine's hierarchy.
pub(super) fn compute_depth_first_indices(machine: &Machine) -> Vec<usize> {
    // An LSD radix sort: stable passes from the innermost level to the outermost.
    let mut units: Vec<usize> = (0..machine.unit_count).collect();
    for depth in 1..=machine.levels.len() {
        let groups = machine.get_groups_at_depth(depth);
        units.sort_by_key(|&unit| groups[unit]);
    }
    let mut indices = vec![0; units.len()];
    for (index, unit) in units.into_iter().enumerate() {
        indices[unit] = index;
    }
    indices
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distributions_add_up_to_rank_count() {
        assert_eq!(distribute_proportionally(7, &[2, 4, 8]), [1, 2, 4]);
        assert_eq!(distribute_proportionally(5, &[2, 2, 2]), [2, 2, 1]);
        assert_eq!(distribute_evenly(7, 3), [3, 2, 2]);
    }
}
