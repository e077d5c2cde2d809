//! Builds a machine from a trace, and locates the traced ranks on a machine from another source.

use std::collections::HashMap;

use gamap_host::{Cpu, CpuSet, HostLookup};
use gamap_model::{
    RankId, Result, UnitId, bail,
    machine::{Binding, LinkSpeeds, Machine},
};

use crate::metadata::Trace;

/// The depth of `Cpu::get_group_key` that identifies a core. Depth 1 identifies a socket.
const CORE_DEPTH: usize = 4;

/// Builds the machine whose unit r has the host and CPUs of traced rank r.
pub fn build_traced_machine(trace: &Trace, speeds: &LinkSpeeds) -> Result<Machine> {
    Machine::from_bindings(&trace.hosts, resolve_traced_bindings(trace)?, speeds)
}

fn resolve_traced_bindings(trace: &Trace) -> Result<Vec<Binding>> {
    let bindings: Vec<_> = trace.ranks.iter().map(|rank| (rank.host, &rank.cpus)).collect();
    Machine::resolve_bindings(&trace.hosts, &bindings)
}

/// Returns the unit that each traced rank ran on, matched by host name and CPUs.
///
/// If `machine` has no host names, rank r is on unit r. Fails if `machine` lacks a traced host, or has fewer units
/// than ranks on one.
pub fn find_traced_units(trace: &Trace, machine: &Machine) -> Result<Vec<UnitId>> {
    if machine.hosts.is_empty() {
        return Ok(UnitId::iter_range(trace.ranks.len()).collect());
    }
    let rank_bindings = resolve_traced_bindings(trace)?;
    let ranks_by_host = group_by_host(&rank_bindings, trace.hosts.len(), RankId::from_usize);
    let mut free_units_by_host = group_by_host(&machine.bindings, machine.hosts.len(), UnitId::from_usize);
    let host_lookup = HostLookup::new(&machine.hosts);
    let mut placement = vec![UnitId::default(); rank_bindings.len()];
    for (host, mut unmatched_ranks) in trace.hosts.iter().zip(ranks_by_host) {
        let Some(host_index) = host_lookup.find_host(&host.name) else {
            bail!(NotFound, "the trace ran on {}, which is not a host of the machine", host.name);
        };
        let free_units = &mut free_units_by_host[host_index];
        if free_units.len() < unmatched_ranks.len() {
            bail!(
                Inconsistent,
                "the trace has {} ranks on {}, but the machine has only {} units there",
                unmatched_ranks.len(),
                host.name,
                free_units.len()
            );
        }
        let cpus_by_index: HashMap<u32, &Cpu> =
            host.topology.get_cpus().iter().map(|cpu| (cpu.os_index, cpu)).collect();
        let get_group_key =
            |cpus: &CpuSet, depth| Some(cpus_by_index.get(cpus.as_slice().first()?)?.get_group_key(depth));
        let mut assign_matching_units = |is_match: &dyn Fn(&CpuSet, &CpuSet) -> bool| {
            unmatched_ranks.retain(|&rank| {
                let rank_cpus = &rank_bindings[rank.to_usize()].cpus;
                let position =
                    free_units.iter().position(|unit| is_match(rank_cpus, &machine.bindings[unit.to_usize()].cpus));
                if let Some(position) = position {
                    placement[rank] = free_units.remove(position);
                }
                position.is_none()
            });
        };
        // Each pass relaxes the criterion: equal CPU sets, a common CPU, the same core, and so on up to the same host.
        assign_matching_units(&|rank_cpus, unit_cpus| rank_cpus == unit_cpus);
        assign_matching_units(&|rank_cpus, unit_cpus| rank_cpus.as_slice().iter().any(|&cpu| unit_cpus.contains(cpu)));
        for depth in (1..=CORE_DEPTH).rev() {
            assign_matching_units(&|rank_cpus, unit_cpus| {
                get_group_key(rank_cpus, depth) == get_group_key(unit_cpus, depth)
            });
        }
        assign_matching_units(&|_, _| true);
    }
    Ok(placement)
}

/// Returns the indices of `bindings` for each host, converted by `to_id`.
fn group_by_host<Id: Clone>(bindings: &[Binding], host_count: usize, to_id: fn(usize) -> Id) -> Vec<Vec<Id>> {
    let mut groups = vec![Vec::new(); host_count];
    for (index, binding) in bindings.iter().enumerate() {
        groups[binding.host.to_usize()].push(to_id(index));
    }
    groups
}
