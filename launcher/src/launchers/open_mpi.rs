//! Open MPI's `mpirun`. It binds from a rankfile, so that MPI derives locality and the NIC from the real binding.

use std::{env, path::Path};

use gamap_host::{CpuSet, CpuTopology};
use gamap_io::{Result, bail};

use super::launcher::{Launcher, LauncherProperties, RankControl, has_placement_setting, parse_version_after};
use crate::{
    allocation::Allocation,
    command::{LaunchCommand, LauncherOption, OptionRole::*, OptionSyntax},
    program::MpiFamily,
    slots::SlotAssignment,
};

/// Open MPI reads a rankfile's CPU list into a buffer of this size.
const SLOT_BUFFER_BYTES: usize = 64;

const OPTION_SYNTAX: OptionSyntax = OptionSyntax {
    groups: &[
        (RankCount, 1, "n np c"),
        (Hostfile, 1, "hostfile machinefile default-hostfile"),
        (HostList, 1, "H host"),
        (
            Placement,
            1,
            "map-by mapby rank-by rankby bind-to bindto N npernode npersocket ppr rf rankfile cpu-set cpu-list
             cpus-per-proc cpus-per-rank",
        ),
        (Placement, 0, "pernode bynode byslot bycore bind-to-core bind-to-socket use-hwthread-cpus"),
        (Binding, 0, "nolocal"),
        (SideEffect, 1, "output-filename output xml-file xterm report-pid report-uri report-events"),
        (Unsupported, 1, "app debugger path"),
        (Unsupported, 0, "s preload-binary debug tv do-not-launch index-argv-by-rank h help V version"),
        (Other, 2, "mca gmca omca gomca prtemca pmixmca"),
        (
            Other,
            1,
            "x wdir wd prefix tune am amca launch-agent max-restarts max-vm-size ompi-server personality preload-files
             stdin timeout hnp cf cartofile display runtime-options rtos forward-signals stream-buffering",
        ),
        (
            Other,
            0,
            "allow-run-as-root oversubscribe nooversubscribe report-bindings display-map display-allocation tag-output
             timestamp-output merge-stderr-to-stdout xml q quiet v verbose noprefix novm enable-recovery
             get-stack-traces report-state-on-timeout leave-session-attached",
        ),
    ],
    is_getopt_style: false,
};

/// The MCA parameters that distribute or bind ranks, in their environment form.
const PLACEMENT_VARIABLES: [&str; 14] = [
    "OMPI_MCA_rmaps_base_mapping_policy",
    "OMPI_MCA_rmaps_base_ranking_policy",
    "OMPI_MCA_rmaps_base_cpus_per_proc",
    "OMPI_MCA_rmaps_ppr_n_pernode",
    "OMPI_MCA_rmaps_rank_file_path",
    "OMPI_MCA_rmaps_rank_file_physical",
    "OMPI_MCA_hwloc_base_binding_policy",
    "OMPI_MCA_hwloc_base_cpu_list",
    "OMPI_MCA_hwloc_base_cpu_set",
    "OMPI_MCA_hwloc_base_use_hwthreads_as_cpus",
    "PRTE_MCA_rmaps_default_mapping_policy",
    "PRTE_MCA_rmaps_default_ranking_policy",
    "PRTE_MCA_hwloc_default_binding_policy",
    "PRTE_MCA_hwloc_default_cpu_list",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenMpi {
    /// Up to version 4, with ORTE.
    Version4,
    /// From version 5, with PRRTE.
    Version5,
}

impl Launcher for OpenMpi {
    fn get_properties(&self) -> LauncherProperties {
        let (type_name, description) = match self {
            Self::Version4 => ("openmpi4", "Open MPI's mpirun, up to version 4"),
            Self::Version5 => ("openmpi5", "Open MPI's mpirun, from version 5"),
        };
        LauncherProperties {
            type_name,
            description,
            mpi_family: Some(MpiFamily::OpenMpi),
            is_srun: false,
            rank_variable: "OMPI_COMM_WORLD_RANK",
            option_syntax: &OPTION_SYNTAX,
            placement_variables: &PLACEMENT_VARIABLES,
            rank_control: RankControl::HostsAndCpus,
        }
    }

    fn matches_version_output(&self, output: &str) -> bool {
        let version = parse_version_after(output, "(Open MPI)").or_else(|| parse_version_after(output, "(OpenRTE)"));
        version.is_some_and(|version| (version >= (5, 0)) == (*self == Self::Version5))
    }

    fn specifies_placement(&self, command: &LaunchCommand) -> bool {
        has_placement_setting(command, &PLACEMENT_VARIABLES) || command.iter_options().any(is_placement_parameter)
    }

    fn select_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        set_hostfile(command, file_stem, hosts.format_hostfile(" slots="));
    }

    fn fill_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        self.select_hosts(command, hosts, file_stem);
        // A scheduler's slot counts override those of a hostfile. In a Slurm job, version 5 would use one host only.
        if *self == Self::Version4 {
            allow_oversubscription(command);
        }
    }

    fn disable_binding(&self, command: &mut LaunchCommand) {
        command.add_option(Placement, ["--bind-to", "none"]);
    }

    fn configure_discovery(&self, command: &mut LaunchCommand) {
        if *self == Self::Version5 && command.iter_options().all(|option| option.name != "report-bindings") {
            command.add_option(Other, ["--report-bindings"]);
        }
    }

    fn reports_binding(&self, output: &str) -> bool {
        output.lines().any(|line| line.contains(" bound to ") && !line.contains("not bound"))
    }

    fn place_ranks(&self, command: &mut LaunchCommand, assignment: SlotAssignment, file_stem: &Path) -> Result<()> {
        command.remove_options(|option| {
            option.role == Placement || is_placement_parameter(option) || option.name.ends_with("oversubscribe")
        });
        for name in PLACEMENT_VARIABLES {
            command.remove_variable(name);
        }
        command.add_rank_counts(&assignment.reference.count_program_ranks());
        // The reference launch has already passed the slot limits.
        allow_oversubscription(command);

        let is_bound = assignment.reference.is_bound;
        if *self == Self::Version4 && !is_bound {
            // This version binds from a rankfile even with `--bind-to none`.
            set_hostfile(command, &file_stem.with_added_extension("sequence"), assignment.format_host_sequence());
            command.add_option(Placement, ["--map-by", "seq"]);
            self.disable_binding(command);
            return Ok(());
        }
        let counts_threads = has_partial_cores(assignment);
        let rankfile = format_rankfile(assignment)?;
        if *self == Self::Version4 {
            command.add_file_option(Placement, "--rankfile", file_stem, rankfile);
            if counts_threads {
                command.add_option(Placement, ["--use-hwthread-cpus"]);
            }
            return Ok(());
        }
        // The qualifier cannot hold a colon or a hyphen, which the path of the working directory may have.
        let directory = env::current_dir().unwrap_or_default();
        let path = file_stem.strip_prefix(directory).unwrap_or(file_stem).display();
        let (qualifier, level) = if counts_threads { (":hwtcpus", "hwthread") } else { ("", "core") };
        command.add_option(Placement, ["--map-by".to_owned(), format!("rankfile:file={path}{qualifier}")]);
        command.files.insert(file_stem.to_owned(), rankfile);
        if is_bound {
            command.add_option(Placement, ["--bind-to".to_owned(), format!("{level}:overload-allowed")]);
        } else {
            self.disable_binding(command);
        }
        Ok(())
    }
}

/// Returns whether `option` is `--mca NAME VALUE` or a variant, for a parameter of [`PLACEMENT_VARIABLES`].
fn is_placement_parameter(option: &LauncherOption) -> bool {
    option.name.ends_with("mca") && PLACEMENT_VARIABLES.iter().any(|name| name["OMPI_MCA_".len()..] == option.value)
}

fn allow_oversubscription(command: &mut LaunchCommand) {
    if command.iter_options().all(|option| !option.name.ends_with("oversubscribe")) {
        command.add_option(Other, ["--oversubscribe"]);
    }
}

fn set_hostfile(command: &mut LaunchCommand, path: &Path, contents: String) {
    command.remove_roles(&[Hostfile, HostList]);
    // `--hostfile` applies to one program only.
    let option = if command.segments.len() > 1 { "--default-hostfile" } else { "--hostfile" };
    command.add_file_option(Hostfile, option, path, contents);
}

/// Formats a rankfile, which has hwloc's logical indices of cores, or of hardware threads if [`has_partial_cores`].
pub(crate) fn format_rankfile(assignment: SlotAssignment) -> Result<String> {
    let counts_threads = has_partial_cores(assignment);
    let format_line = |rank| {
        let (host, cpus) = (assignment.get_host(rank), &assignment.get_slot(rank).cpus);
        // The estimate of a dry run has no topology.
        let indices = match find_logical_indices(&host.description.topology, cpus, counts_threads) {
            indices if indices.is_empty() => "0".to_owned(),
            indices => indices.to_string(),
        };
        if indices.len() >= SLOT_BUFFER_BYTES {
            bail!(
                LimitExceeded,
                "the CPU list of rank {rank} is `{indices}`; expected fewer than {SLOT_BUFFER_BYTES} bytes"
            );
        }
        Ok(format!("rank {rank}={} slot={indices}\n", host.address))
    };
    assignment.iter_ranks().map(format_line).collect()
}

/// Returns whether any slot has only some of the hardware threads of a core.
pub(crate) fn has_partial_cores(assignment: SlotAssignment) -> bool {
    assignment.reference.slots.iter().any(|slot| {
        let cpus = assignment.reference.get_host(slot.host).description.topology.get_cpus();
        let is_split = |[a, b]: &[gamap_host::Cpu; 2]| {
            (a.socket, a.core) == (b.socket, b.core) && slot.cpus.contains(a.os_index) != slot.cpus.contains(b.os_index)
        };
        cpus.array_windows().any(is_split)
    })
}

/// hwloc numbers the cores and threads of the cpuset depth first, which is the order of a [`CpuTopology`].
fn find_logical_indices(topology: &CpuTopology, cpus: &CpuSet, counts_threads: bool) -> CpuSet {
    let objects = topology.get_cpus().chunk_by(|a, b| !counts_threads && (a.socket, a.core) == (b.socket, b.core));
    let selected_objects =
        objects.zip(0..).filter(|(threads, _)| threads.iter().any(|cpu| cpus.contains(cpu.os_index)));
    selected_objects.map(|(_, index)| index).collect()
}

#[cfg(test)]
mod tests {
    use gamap_host::{Cpu, Host};
    use gamap_model::mapping::LaunchSlotId;

    use super::*;
    use crate::slots::{JobHost, Slot, SlotTable};

    /// Two sockets of two cores with two threads, numbered as on many Intel servers: even CPUs on the first socket,
    /// and each core's second thread 4 above its first.
    fn format_slot_lists(cpuset: &str, masks: &[&str]) -> Vec<String> {
        let create_cpu = |n| Cpu { socket: n % 2, numa: n % 2, cache: n % 2, core: n % 4, os_index: n };
        let topology = CpuTopology::new((0..8).map(create_cpu).collect()).select_cpus(&cpuset.parse().unwrap());
        let reference = SlotTable {
            hosts: vec![JobHost { description: Host { topology, ..Host::default() }, ..JobHost::default() }],
            slots: masks.iter().map(|mask| Slot { cpus: mask.parse().unwrap(), ..Slot::default() }).collect(),
            ..SlotTable::default()
        };
        let slot_of_rank: Vec<LaunchSlotId> = reference.iter_slot_ids().collect();
        let rankfile = format_rankfile(SlotAssignment { reference: &reference, slot_of_rank: &slot_of_rank }).unwrap();
        rankfile.lines().map(|line| line.split_once("slot=").unwrap().1.to_owned()).collect()
    }

    #[test]
    fn rankfile_has_logical_core_indices_within_cpuset() {
        assert_eq!(format_slot_lists("0-7", &["0,4", "2,6", "1,3,5,7"]), ["0", "1", "2-3"]);
        assert_eq!(format_slot_lists("1,3,5,7", &["3,7"]), ["1"]);
    }

    #[test]
    fn rankfile_has_thread_indices_if_any_slot_splits_core() {
        assert_eq!(format_slot_lists("0-7", &["0", "4", "1,5"]), ["0", "1", "4-5"]);
    }
}
