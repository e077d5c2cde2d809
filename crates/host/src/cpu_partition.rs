//! Partitioning of a host's CPUs among its ranks.

use std::collections::BTreeMap;

use crate::{Cpu, CpuSet, CpuTopology};

/// The depth of a core in [`Cpu::get_group_key`].
const CORE_DEPTH: usize = 4;
/// The number of fractional bits in a fixed-point ratio of blocks to ranks.
const RATIO_FRACTION_BITS: u32 = 20;

/// The unit of partitioning: the CPUs of one core, or a single CPU.
type CpuBlock<'a> = &'a [Cpu];

impl CpuTopology {
    /// Partitions `allowed_cpus` into `rank_count` sets, in depth-first order.
    ///
    /// No core is split unless ranks outnumber cores. Each set stays within one socket, NUMA domain and cache, unless
    /// that would make some set smaller than in an even partition. If ranks outnumber CPUs, consecutive ranks get the
    /// same CPU.
    pub fn divide_cpus(&self, allowed_cpus: &CpuSet, rank_count: usize) -> Vec<CpuSet> {
        let topology = self.select_cpus_or_assume_cores(allowed_cpus);
        let cpus = topology.get_cpus();
        if cpus.is_empty() {
            return vec![CpuSet::default(); rank_count];
        }
        if rank_count >= cpus.len() {
            let select_cpu = |rank: usize| CpuSet::from_iter([cpus[rank * cpus.len() / rank_count].os_index]);
            return (0..rank_count).map(select_cpu).collect();
        }
        let cores: Vec<CpuBlock> = iter_cores(cpus).collect();
        let blocks = if rank_count <= cores.len() { cores } else { cpus.chunks(1).collect() };
        let mut cpu_sets = Vec::with_capacity(rank_count);
        partition_blocks(&blocks, rank_count, 1, &mut cpu_sets);
        cpu_sets
    }

    /// Returns a CPU set for each of `bindings`, disjoint where there are enough CPUs, and as close as possible to the
    /// original binding.
    ///
    /// Ranks with identical bindings partition that binding. If distinct bindings overlap, or one has fewer CPUs than
    /// ranks, all ranks partition the allowed CPUs instead.
    pub fn make_bindings_disjoint(&self, allowed_cpus: &CpuSet, bindings: &[&CpuSet]) -> Vec<CpuSet> {
        let mut ranks_by_binding: BTreeMap<&CpuSet, Vec<usize>> = BTreeMap::new();
        for (rank, &binding) in bindings.iter().enumerate() {
            ranks_by_binding.entry(binding).or_default().push(rank);
        }
        let bound_cpus: CpuSet = ranks_by_binding.keys().flat_map(|binding| binding.iter()).collect();
        let all_cpus: CpuSet = bound_cpus.iter().chain(allowed_cpus.iter()).collect();

        let are_disjoint = ranks_by_binding.keys().map(|binding| binding.len()).sum::<usize>() == bound_cpus.len();
        let has_cpu_per_rank = ranks_by_binding.iter().all(|(binding, ranks)| binding.len() >= ranks.len());
        // Repartitioning an oversubscribed host cannot give each rank a CPU either.
        let is_oversubscribed = bound_cpus == all_cpus
            && bindings.len() > bound_cpus.len()
            && !ranks_by_binding.contains_key(&CpuSet::default());
        if !(are_disjoint && (has_cpu_per_rank || is_oversubscribed)) {
            let get_first_cpu = |binding| self.select_cpus_or_assume_cores(binding).get_cpus().first().copied();
            let mut ranks: Vec<usize> = (0..bindings.len()).collect();
            ranks.sort_by_cached_key(|&rank| get_first_cpu(bindings[rank]));
            ranks_by_binding = BTreeMap::from([(&all_cpus, ranks)]);
        }

        let mut cpu_sets = vec![CpuSet::default(); bindings.len()];
        for (binding, ranks) in ranks_by_binding {
            let subsets = if ranks.len() == 1 { vec![binding.clone()] } else { self.divide_cpus(binding, ranks.len()) };
            for (rank, subset) in ranks.into_iter().zip(subsets) {
                cpu_sets[rank] = subset;
            }
        }
        cpu_sets
    }

    /// Returns the number of cores that have a CPU in `cpu_set`.
    pub fn count_cores(&self, cpu_set: &CpuSet) -> usize {
        iter_cores(self.select_cpus_or_assume_cores(cpu_set).get_cpus()).count()
    }

    /// Restricts the topology to `cpu_set`. If it contains none of those CPUs, each is assumed to be a separate core.
    fn select_cpus_or_assume_cores(&self, cpu_set: &CpuSet) -> Self {
        let topology = self.select_cpus(cpu_set);
        if !topology.get_cpus().is_empty() {
            return topology;
        }
        let create_core = |os_index| Cpu { socket: 0, numa: 0, cache: 0, core: os_index, os_index };
        Self::new(cpu_set.iter().map(create_core).collect())
    }
}

fn iter_cores(cpus: &[Cpu]) -> impl Iterator<Item = CpuBlock<'_>> {
    cpus.chunk_by(|a, b| a.get_group_key(CORE_DEPTH) == b.get_group_key(CORE_DEPTH))
}

/// Appends `rank_count` CPU sets, recursing into the groups at `depth`. Requires `rank_count <= blocks.len()`.
fn partition_blocks(blocks: &[CpuBlock], rank_count: usize, depth: usize, cpu_sets: &mut Vec<CpuSet>) {
    if rank_count > 1 && depth <= CORE_DEPTH {
        let groups: Vec<_> = blocks.chunk_by(|a, b| a[0].get_group_key(depth) == b[0].get_group_key(depth)).collect();
        let blocks_per_rank = blocks.len() / rank_count;
        let rank_capacity: usize = groups.iter().map(|group| group.len() / blocks_per_rank).sum();
        if rank_capacity >= rank_count {
            for (group, group_rank_count) in groups.iter().zip(apportion_ranks(&groups, rank_count)) {
                partition_blocks(group, group_rank_count, depth + 1, cpu_sets);
            }
            return;
        }
    }
    for rank in 0..rank_count {
        let rank_blocks = &blocks[rank * blocks.len() / rank_count..(rank + 1) * blocks.len() / rank_count];
        cpu_sets.push(rank_blocks.iter().copied().flatten().map(|cpu| cpu.os_index).collect());
    }
}

/// Returns each group's rank count by the D'Hondt method, which maximizes the minimum number of blocks per rank.
fn apportion_ranks(groups: &[&[CpuBlock]], rank_count: usize) -> Vec<usize> {
    let mut rank_counts = vec![0; groups.len()];
    for _ in 0..rank_count {
        let compute_ratio = |&index: &usize| (groups[index].len() << RATIO_FRACTION_BITS) / (rank_counts[index] + 1);
        // Reversed, so that the first group wins a tie.
        let best_index = (0..groups.len()).rev().max_by_key(compute_ratio).unwrap_or_default();
        rank_counts[best_index] += 1;
    }
    rank_counts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two sockets of four cores. CPU indices alternate between the sockets, and CPU n + 8 is the sibling of CPU n.
    fn create_interleaved_topology() -> CpuTopology {
        let create_cpu = |n| Cpu { socket: n % 2, numa: n % 2, cache: n % 2, core: n % 8, os_index: n };
        CpuTopology::new((0..16).map(create_cpu).collect())
    }

    fn format_cpu_sets(cpu_sets: &[CpuSet]) -> String {
        cpu_sets.iter().map(CpuSet::to_string).collect::<Vec<_>>().join(" ")
    }

    fn divide_cpu_list(allowed_cpus: &str, rank_count: usize) -> String {
        format_cpu_sets(&create_interleaved_topology().divide_cpus(&allowed_cpus.parse().unwrap(), rank_count))
    }

    fn make_lists_disjoint(lists: &[&str]) -> String {
        let bindings: Vec<CpuSet> = lists.iter().map(|list| list.parse().unwrap()).collect();
        let bindings: Vec<&CpuSet> = bindings.iter().collect();
        format_cpu_sets(&create_interleaved_topology().make_bindings_disjoint(&(0..8).collect(), &bindings))
    }

    #[test]
    fn assigns_complete_cores_within_one_numa_domain() {
        assert_eq!(divide_cpu_list("0-15", 4), "0,2,8,10 4,6,12,14 1,3,9,11 5,7,13,15");
        assert_eq!(divide_cpu_list("0-15", 3), "0,2,8,10 4,6,12,14 1,3,5,7,9,11,13,15");
        assert_eq!(divide_cpu_list("0-3", 2), "0,2 1,3");
        assert_eq!(divide_cpu_list("0-2,4", 2), "0,2 1,4", "a domain of one core is smaller than an even partition");
    }

    #[test]
    fn splits_cores_before_oversubscribing_cpus() {
        assert_eq!(divide_cpu_list("0-1,8-9", 3), "0 8 1,9");
        assert_eq!(divide_cpu_list("0-1,8-9", 6), "0 0 8 1 1 9");
        assert_eq!(divide_cpu_list("0-1,8-9", 0), "");
    }

    #[test]
    fn partitions_identical_bindings_and_repartitions_overlapping_ones() {
        assert_eq!(make_lists_disjoint(&["3", "0"]), "3 0");
        assert_eq!(make_lists_disjoint(&["0,2,4,6", "1,3,5,7", "0,2,4,6", "1,3,5,7"]), "0,2 1,3 4,6 5,7");
        assert_eq!(make_lists_disjoint(&["0-7", "0-7"]), "0,2,4,6 1,3,5,7");
        assert_eq!(make_lists_disjoint(&["1", "0-7"]), "1,3,5,7 0,2,4,6");
        assert_eq!(make_lists_disjoint(&["0", "0"]), "0,2,4,6 1,3,5,7");
    }
}
