//! Cray MPICH under `srun`. This follows Cray's documentation, and has not been tried with Cray MPICH.
//!
//! The launch is unchanged. Cray's PMI renumbers the processes from a file that lists the ranks in process order.

use std::{env, path::Path};

use gamap_io::{Result, bail};
use gamap_model::{RankId, mapping::LaunchSlotId};

use super::{
    launcher::{Launcher, LauncherProperties, RankControl},
    srun::Srun,
};
use crate::{
    allocation::Allocation, command::LaunchCommand, logging::log_message, program::MpiFamily, slots::SlotAssignment,
};

pub(crate) const REORDER_METHOD_VARIABLE: &str = "MPICH_RANK_REORDER_METHOD";
/// The reorder method that reads the rank order from a file.
pub(crate) const CUSTOM_REORDER_METHOD: &str = "3";
pub(crate) const REORDER_FILE_VARIABLE: &str = "MPICH_RANK_REORDER_FILE";

pub(crate) struct CraySrun;

impl Launcher for CraySrun {
    fn get_properties(&self) -> LauncherProperties {
        LauncherProperties {
            type_name: "cray",
            description: "srun with Cray MPICH (untried)",
            mpi_family: Some(MpiFamily::CrayMpich),
            rank_control: RankControl::MpiLibrary,
            ..Srun.get_properties()
        }
    }

    /// The command is plain srun, so only the program's MPI library identifies this launcher.
    fn matches_version_output(&self, _: &str) -> bool {
        false
    }

    /// Nothing can rebind the processes, so the reference launch is always the command itself.
    fn specifies_placement(&self, _: &LaunchCommand) -> bool {
        true
    }

    fn specifies_gpu_binding(&self, command: &LaunchCommand) -> bool {
        Srun.specifies_gpu_binding(command)
    }

    fn check_repeatable(&self, command: &LaunchCommand) -> Result<()> {
        // Method 1 is the default block order.
        if let Some(method) = env::var(REORDER_METHOD_VARIABLE).ok().filter(|method| method != "1") {
            bail!(Unsupported, "{REORDER_METHOD_VARIABLE} is {method}, which already reorders the ranks");
        }
        Srun.check_repeatable(command)
    }

    fn select_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        Srun.select_hosts(command, hosts, file_stem);
    }

    fn disable_binding(&self, command: &mut LaunchCommand) {
        Srun.disable_binding(command);
    }

    fn configure_discovery(&self, command: &mut LaunchCommand) {
        Srun.configure_discovery(command);
    }

    fn place_ranks(&self, command: &mut LaunchCommand, assignment: SlotAssignment, file_stem: &Path) -> Result<()> {
        command.files.insert(file_stem.to_owned(), format_rank_order(assignment)?);
        command.set_variable(REORDER_METHOD_VARIABLE, CUSTOM_REORDER_METHOD);
        command.set_variable(REORDER_FILE_VARIABLE, file_stem);
        log_message!("support for Cray MPICH follows its documentation and is untried");
        Ok(())
    }
}

/// Formats `MPICH_RANK_ORDER`: the rank of each slot, with one line per node.
pub(crate) fn format_rank_order(assignment: SlotAssignment) -> Result<String> {
    if !assignment.reference.slots.is_sorted_by_key(|slot| slot.host) {
        bail!(Unsupported, "Cray MPICH reorders ranks only under a block distribution");
    }
    let mut rank_of_slot = vec![RankId::default(); assignment.slot_of_rank.len()];
    for (rank, slot) in assignment.iter_ranks().zip(assignment.slot_of_rank) {
        rank_of_slot[slot.to_usize()] = rank;
    }
    let format_line = |slots: Vec<_>| {
        let format_rank = |slot: LaunchSlotId| rank_of_slot[slot.to_usize()].to_string();
        Vec::from_iter(slots.into_iter().map(format_rank)).join(",") + "\n"
    };
    Ok(assignment.reference.group_slots_by_host().into_iter().map(format_line).collect())
}
