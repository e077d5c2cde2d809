//! Intel MPI's `mpiexec`, with a machinefile in rank order.
//!
//! Its proxy tells the library the pinning of every local rank in `I_MPI_PIN_MAPPING`, so the processes are neither
//! renumbered nor moved to each other's CPUs.

use std::path::Path;

use gamap_io::Result;

use super::{
    hydra::OPTION_SYNTAX,
    launcher::{Launcher, LauncherProperties, RankControl},
};
use crate::{
    allocation::Allocation,
    command::{LaunchCommand, OptionRole::*},
    program::MpiFamily,
    slots::SlotAssignment,
};

/// Unless this is 0, a scheduler's distribution overrides the machinefile.
pub(crate) const RESPECT_PLACEMENT_VARIABLE: &str = "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT";
const RANKS_PER_HOST_VARIABLE: &str = "I_MPI_PERHOST";

pub(crate) struct IntelMpiexec;

impl Launcher for IntelMpiexec {
    fn get_properties(&self) -> LauncherProperties {
        LauncherProperties {
            type_name: "intel",
            description: "Intel MPI's mpiexec",
            mpi_family: Some(MpiFamily::IntelMpi),
            is_srun: false,
            rank_variable: "PMI_RANK",
            option_syntax: &OPTION_SYNTAX,
            placement_variables: &[
                RANKS_PER_HOST_VARIABLE,
                "I_MPI_PIN",
                "I_MPI_PIN_DOMAIN",
                "I_MPI_PIN_CELL",
                "I_MPI_PIN_ORDER",
                "I_MPI_PIN_PROCESSOR_LIST",
                "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST",
            ],
            rank_control: RankControl::HostsOnly,
        }
    }

    fn matches_version_output(&self, output: &str) -> bool {
        output.contains("Intel(R) MPI")
    }

    fn select_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        set_machinefile(command, file_stem, hosts.format_hostfile(":"));
    }

    fn disable_binding(&self, command: &mut LaunchCommand) {
        command.set_variable("I_MPI_PIN", "off");
    }

    fn place_ranks(&self, command: &mut LaunchCommand, assignment: SlotAssignment, file_stem: &Path) -> Result<()> {
        command.remove_roles(&[Placement]);
        command.remove_variable(RANKS_PER_HOST_VARIABLE);
        command.add_rank_counts(&assignment.reference.count_program_ranks());
        set_machinefile(command, file_stem, format_machinefile(assignment));
        Ok(())
    }
}

fn set_machinefile(command: &mut LaunchCommand, path: &Path, contents: String) {
    command.remove_roles(&[Hostfile, HostList]);
    // `-f` and `-hostfile` would drop repeated names.
    command.add_file_option(Hostfile, "-machinefile", path, contents);
    command.set_variable(RESPECT_PLACEMENT_VARIABLE, "0");
}

/// Formats one line for each run of consecutive ranks on one host.
pub(crate) fn format_machinefile(assignment: SlotAssignment) -> String {
    let addresses: Vec<&str> = assignment.iter_ranks().map(|rank| &*assignment.get_host(rank).address).collect();
    addresses.chunk_by(PartialEq::eq).map(|run| format!("{}:{}\n", run[0], run.len())).collect()
}
