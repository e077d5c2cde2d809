//! MPICH's `mpiexec`. The launch is unchanged, and the wrappers renumber its processes.
//!
//! Hydra's own means do not work in general: a host on two separate lines of a machinefile loses shared memory,
//! `-rankmap` is missing before version 4.1, and a long rank map overflows a PMI value.

use std::path::Path;

use gamap_io::Result;

use super::launcher::{Launcher, LauncherProperties, RankControl};
use crate::{
    allocation::Allocation,
    command::{LaunchCommand, OptionRole::*, OptionSyntax},
    program::MpiFamily,
    slots::SlotAssignment,
};

/// The options of MPICH's Hydra, and those that Intel's adds.
pub(super) const OPTION_SYNTAX: OptionSyntax = OptionSyntax {
    groups: &[
        (RankCount, 1, "n np"),
        (Hostfile, 1, "f hostfile machinefile machine"),
        (HostList, 1, "hosts host hostlist"),
        (Placement, 1, "ppn perhost grr rankmap order-nodes hosts-group"),
        (Placement, 0, "rr nolocal skip-launch-node"),
        (Binding, 1, "bind-to binding map-by membind cpu-bind"),
        (GpuBinding, 1, "gpus-per-proc"),
        (ProgramSetting, 2, "env"),
        (ProgramSetting, 1, "envlist envexcl wdir umask"),
        (ProgramSetting, 0, "envnone envall"),
        (SideEffect, 1, "outfile-pattern errfile-pattern outfile errfile"),
        (Unsupported, 1, "configfile gtool gtoolfile gdb-args path"),
        (Unsupported, 0, "pmi-port gdb aps mps tune info version V help h"),
        (Other, 2, "genv"),
        (
            Other,
            1,
            "genvlist genvexcl gwdir gumask launcher launcher-exec bootstrap bootstrap-exec bootstrap-exec-args rmk
             topolib demux iface localhost nameserver usize prepend-pattern memory-alloc-kinds s",
        ),
        (
            Other,
            0,
            "genvnone genvall enable-x disable-x verbose v l prepend-rank prepend-timestamp print-all-exitcodes
             print-rank-map disable-auto-cleanup disable-hostname-propagation hybrid-hosts profile report-bindings
             silent-abort ordered-output prot",
        ),
    ],
    is_getopt_style: false,
};

pub(crate) struct Hydra;

impl Launcher for Hydra {
    fn get_properties(&self) -> LauncherProperties {
        LauncherProperties {
            type_name: "hydra",
            description: "MPICH's mpiexec",
            mpi_family: Some(MpiFamily::Mpich),
            is_srun: false,
            rank_variable: "PMI_RANK",
            option_syntax: &OPTION_SYNTAX,
            placement_variables: &["HYDRA_BINDING", "HYDRA_MAPPING", "HYDRA_MEMBIND"],
            rank_control: RankControl::Renumbering,
        }
    }

    fn matches_version_output(&self, output: &str) -> bool {
        output.contains("HYDRA")
    }

    fn select_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        command.remove_roles(&[Hostfile, HostList]);
        command.add_file_option(Hostfile, "-f", file_stem, hosts.format_hostfile(":"));
    }

    /// Hydra does not bind by default.
    fn disable_binding(&self, _: &mut LaunchCommand) {}

    fn place_ranks(&self, _: &mut LaunchCommand, _: SlotAssignment, _: &Path) -> Result<()> {
        Ok(())
    }
}

/// Formats the value of `-rankmap`, which is the index of each rank's host.
pub(crate) fn format_rank_map(assignment: SlotAssignment) -> String {
    let indices: String = assignment.iter_ranks().map(|rank| format!(",{}", assignment.get_slot(rank).host)).collect();
    format!("(vector{indices})\n")
}

/// Formats a machinefile that also binds. Each line lists the CPUs of the host's ranks, in ascending rank order.
pub(crate) fn format_binding_machinefile(assignment: SlotAssignment) -> String {
    let mut text = String::new();
    for (host, ranks) in assignment.reference.hosts.iter().zip(assignment.group_ranks_by_host()) {
        text += &format!("{}:{}", host.address, ranks.len());
        if assignment.reference.is_bound {
            let format_cpus = |&rank| Vec::from_iter(assignment.get_slot(rank).cpus.iter().map(|cpu| cpu.to_string()));
            let bindings: Vec<String> = ranks.iter().map(|rank| format_cpus(rank).join("+")).collect();
            text += &format!(" binding=user:{}", bindings.join(","));
        }
        text.push('\n');
    }
    text
}
