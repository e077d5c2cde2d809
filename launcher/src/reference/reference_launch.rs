//! The reference launch's command and slots.

use std::env;

use gamap_host::CpuSet;
use gamap_io::{Result, bail};
use gamap_model::Mapping;

use super::{UserCommand, estimate::estimate_slots, traced_layout::TracedLayout};
use crate::{
    allocation::AllocationSource,
    command::LaunchCommand,
    discovery::{Discovery, discover_slots},
    launchers::RankControl,
    logging::log_message,
    schedulers,
    slots::SlotTable,
};

const YIELD_VARIABLE: &str = "OMPI_MCA_mpi_yield_when_idle";

/// A command, the slots that it gives, and the slots that a placed run must have.
pub(crate) struct ReferenceLaunch {
    pub command: LaunchCommand,
    /// The slots of `command`.
    pub command_slots: SlotTable,
    /// The slots of `command`, with the traced rank order and binding where the user specified none.
    pub slots: SlotTable,
}

impl ReferenceLaunch {
    /// Discovers the slots, or estimates them if `is_dry_run`.
    pub fn new(user: &UserCommand, mapping: &Mapping, discovery: Discovery, is_dry_run: bool) -> Result<Self> {
        let (launcher, rank_count) = (discovery.launcher, mapping.units.len());
        let properties = launcher.get_properties();
        let mut command = user.command.clone();
        let follows_trace = user.is_composed() && !launcher.specifies_placement(&command);
        let layout = TracedLayout::from_mapping(mapping).filter(|_| follows_trace);
        let matched_hosts = layout.as_ref().and_then(|layout| layout.match_hosts(user.allocation.as_ref()?));
        if let (Some(matched_hosts), Some(allocation)) = (&matched_hosts, &user.allocation) {
            let is_filled_by_default =
                matches!(allocation.source, AllocationSource::Scheduler(_) | AllocationSource::Mapping)
                    && matched_hosts.hosts == allocation.hosts;
            if !is_filled_by_default {
                launcher.fill_hosts(&mut command, matched_hosts, &discovery.scratch_directory.join("traced.hosts"));
            }
        }
        // Open MPI's default binding would escape from a mask that `taskset` gave to `gamap-launch`.
        if follows_trace && has_own_mask() {
            launcher.disable_binding(&mut command);
        }

        let find_slots = |command: &LaunchCommand| match is_dry_run {
            true => Ok(estimate_slots(matched_hosts.as_ref().or(user.allocation.as_ref()), rank_count)),
            false => discover_slots(discovery, command).map_err(|error| error.with_context("slot discovery failed")),
        };
        let mut command_slots = find_slots(&command)?;
        // Unbound ranks stay unbound on hosts to which no traced mask can be transferred.
        let is_traced_unbound = layout.as_ref().is_some_and(TracedLayout::is_unbound);
        if is_traced_unbound && matched_hosts.is_none() && command_slots.has_restricted_cpus() {
            launcher.disable_binding(&mut command);
            command_slots = find_slots(&command)?;
        }
        if command_slots.slots.len() != rank_count {
            bail!(
                Inconsistent,
                "the mapping is for {rank_count} ranks, but the command starts {}",
                command_slots.slots.len()
            );
        }
        let thread_variables = user.list_thread_variables();
        command_slots.slots.iter_mut().for_each(|slot| slot.add_default_variables(&thread_variables));
        let traced_slots = layout
            .zip(matched_hosts)
            .and_then(|(layout, hosts)| layout.transfer_slots(&command_slots, &hosts, properties.is_srun));
        let slots = traced_slots.unwrap_or_else(|| command_slots.clone());
        if user.is_composed() {
            // With slot counts from gamap, Open MPI would busy-wait on a CPU that another rank needs.
            let is_open_mpi = properties.rank_control == RankControl::HostsAndCpus;
            if is_open_mpi && slots.is_oversubscribed() && env::var_os(YIELD_VARIABLE).is_none() {
                command.set_variable(YIELD_VARIABLE, "1");
            }
            if let Some(allocation) =
                user.allocation.as_ref().filter(|allocation| allocation.hosts.len() > slots.hosts.len())
            {
                let (used_count, host_count) = (slots.hosts.len(), allocation.hosts.len());
                log_message!("the launcher uses {used_count} of the {host_count} hosts of {}", allocation.source);
            }
        }
        Ok(Self { command, command_slots, slots })
    }
}

/// Returns whether this process is restricted to a part of its cpuset, other than by a batch scheduler.
fn has_own_mask() -> bool {
    schedulers::detect_job_id().is_none() && CpuSet::get_thread_affinity().ok() != CpuSet::get_allowed_cpus().ok()
}
