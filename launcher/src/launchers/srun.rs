//! Slurm's `srun`, with the arbitrary distribution. Every binding option is kept, so Slurm binds CPUs, memory and GPUs
//! by local index as it does for the user's own command.
//!
//! The options and variables are those of Slurm 22.05 to 26.05. Their defaults differ between versions and sites, so
//! nothing here predicts a binding: discovery observes it.

use std::{env, iter, path::Path};

use gamap_io::{Result, bail};

use super::launcher::{Launcher, LauncherProperties, RankControl};
use crate::{
    allocation::Allocation,
    command::{LaunchCommand, OptionRole::*, OptionSyntax},
    program::MpiFamily,
    schedulers::slurm,
    slots::SlotAssignment,
};

pub(crate) const COMMAND: &str = "srun";

/// Linux's limit for one environment variable. The PMIx plugin passes the task map to slurmstepd in one.
const MAX_VARIABLE_BYTES: usize = 128 << 10;

/// Variables that a step inherits from its job, and that conflict with the arbitrary distribution.
const DISTRIBUTION_VARIABLES: [&str; 4] =
    ["SLURM_DISTRIBUTION", "SLURM_JOB_NUM_NODES", "SLURM_NNODES", "SLURM_NTASKS_PER_NODE"];

const GPU_BINDING_VARIABLES: [&str; 4] =
    ["SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_NTASKS_PER_GPU", "SLURM_TRES_BIND"];

/// An option with an optional value takes it only in the same word, so it is listed with no value.
const OPTION_SYNTAX: OptionSyntax = OptionSyntax {
    groups: &[
        (RankCount, 1, "n ntasks"),
        (Hostfile, 1, "F nodefile"),
        (HostList, 1, "w nodelist"),
        (Placement, 1, "N nodes m distribution ntasks-per-node tasks-per-node r relative x exclude"),
        (
            Binding,
            1,
            "c cpus-per-task cpu-bind cpu_bind mem-bind hint ntasks-per-socket ntasks-per-core threads-per-core
             cores-per-socket sockets-per-node B extra-node-info cpus-per-gpu G gpus gpus-per-node gpus-per-socket gres",
        ),
        (Binding, 0, "exact exclusive whole"),
        (GpuBinding, 1, "gpu-bind gpus-per-task ntasks-per-gpu ntasks-per-tres tres-bind tres-per-task accel-bind"),
        (SideEffect, 1, "o output e error i input open-mode prolog epilog task-epilog profile W wait"),
        (Unsupported, 1, "het-group pack-group"),
        (Unsupported, 0, "multi-prog bcast pty test-only async Z no-allocate h help usage V version"),
        (
            Other,
            1,
            "A account acctg-freq b begin bb bbf bcast-exclude C constraint cluster-constraint M clusters comment
             container container-id cpu-freq D chdir d dependency deadline export gid gpu-freq gres-flags J job-name
             jobid L licenses mail-type mail-user mcs-label mem mem-per-cpu mem-per-gpu mincpus mpi msg-timeout network
             p partition prefer priority q qos reservation S core-spec segment signal slurmd-debug switches t time
             time-min T threads task-prolog thread-spec tmp uid wckey",
        ),
        (
            Other,
            0,
            "l label u unbuffered v verbose Q quiet O overcommit s oversubscribe overlap E preserve-env X
             disable-status K kill-on-bad-exit k no-kill I immediate contiguous compress nice propagate
             quit-on-interrupt resv-ports send-libs spread-job use-min-nodes x11 oom-kill-step wait-for-children",
        ),
    ],
    is_getopt_style: true,
};

pub(crate) struct Srun;

impl Launcher for Srun {
    fn get_properties(&self) -> LauncherProperties {
        LauncherProperties {
            type_name: "srun",
            description: "Slurm's srun",
            mpi_family: None,
            is_srun: true,
            rank_variable: "SLURM_PROCID",
            option_syntax: &OPTION_SYNTAX,
            // srun reads SRUN_CPUS_PER_TASK up to 23.02, and SLURM_CPUS_PER_TASK from 23.11.
            placement_variables: &[
                "SRUN_CPUS_PER_TASK",
                "SLURM_CPUS_PER_TASK",
                "SLURM_TRES_PER_TASK",
                "SLURM_CPU_BIND",
                "SLURM_MEM_BIND",
                "SLURM_HINT",
                "SLURM_THREADS_PER_CORE",
                "SLURM_DISTRIBUTION",
                "SLURM_HOSTFILE",
                "SLURM_GPUS_PER_TASK",
                "SLURM_GPU_BIND",
            ],
            rank_control: RankControl::Hosts,
        }
    }

    fn matches_version_output(&self, output: &str) -> bool {
        output.starts_with("slurm")
    }

    fn specifies_gpu_binding(&self, command: &LaunchCommand) -> bool {
        // From 23.11, a job with only `--cpus-per-task` also sets SLURM_TRES_PER_TASK.
        command.find_option(&[GpuBinding]).is_some()
            || GPU_BINDING_VARIABLES.iter().any(|name| env::var_os(name).is_some())
            || env::var("SLURM_TRES_PER_TASK").is_ok_and(|resources| resources.contains("gpu"))
    }

    fn check_repeatable(&self, command: &LaunchCommand) -> Result<()> {
        if command.segments.len() > 1 || slurm::count_heterogeneous_components().is_some() {
            bail!(Unsupported, "heterogeneous Slurm jobs and steps are not supported");
        }
        if !slurm::is_inside_job() {
            bail!(Unsupported, "outside a Slurm job each srun gets other nodes (use sbatch or salloc)");
        }
        Ok(())
    }

    /// Without a PMI plugin, MPICH runs each task as a singleton.
    fn select_process_interface(&self, command: &mut LaunchCommand, family: Option<MpiFamily>) {
        let option = match family {
            Some(MpiFamily::OpenMpi) => ["--mpi", "pmix"],
            Some(MpiFamily::Mpich) => ["--mpi", "pmi2"],
            _ => return,
        };
        if find_mpi_plugin(command).is_none() {
            command.add_option(Other, option);
        }
    }

    /// A file keeps a long list off the command line. srun takes a value with a slash for one.
    fn select_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        command.remove_roles(&[Hostfile, HostList]);
        let names = hosts.hosts.iter().map(|host| format!("{}\n", host.name)).collect();
        command.add_file_option(HostList, "--nodelist", file_stem, names);
    }

    fn fill_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        let names = hosts.hosts.iter().flat_map(|host| iter::repeat_n(&host.name, host.slot_count.unwrap_or(1)));
        set_host_sequence(command, file_stem, names.map(|name| format!("{name}\n")).collect());
    }

    fn disable_binding(&self, command: &mut LaunchCommand) {
        command.add_option(Binding, ["--cpu-bind=none"]);
    }

    /// A step waits without limit while another holds its CPUs.
    fn configure_discovery(&self, command: &mut LaunchCommand) {
        command.remove_options(|option| matches!(&*option.name, "I" | "immediate" | "J" | "job-name"));
        command.add_option(Other, ["--immediate=2"]);
        command.add_option(Other, ["--job-name=gamap-discovery"]);
        for name in ["SLURM_STDOUTMODE", "SLURM_STDERRMODE", "SRUN_OUTPUT", "SRUN_ERROR", "SLURM_WAIT"] {
            command.remove_variable(name);
        }
    }

    fn place_ranks(&self, command: &mut LaunchCommand, assignment: SlotAssignment, file_stem: &Path) -> Result<()> {
        let task_map_bytes = estimate_task_map_bytes(assignment);
        if task_map_bytes > MAX_VARIABLE_BYTES
            && find_mpi_plugin(command).is_some_and(|plugin| plugin.starts_with("pmix"))
        {
            bail!(
                LimitExceeded,
                "the task map of Slurm's PMIx plugin would have about {task_map_bytes} bytes; expected at most {MAX_VARIABLE_BYTES}"
            );
        }
        command.add_rank_counts(&assignment.reference.count_program_ranks());
        set_host_sequence(command, file_stem, assignment.format_host_sequence());
        Ok(())
    }
}

fn find_mpi_plugin(command: &LaunchCommand) -> Option<String> {
    let option = command.iter_options().find(|option| option.name == "mpi");
    option.map(|option| option.value.clone()).or_else(slurm::get_default_mpi_plugin)
}

fn set_host_sequence(command: &mut LaunchCommand, path: &Path, sequence: String) {
    // `--nodes` is an error with this distribution from 23.11, and `--nodelist` overrides SLURM_HOSTFILE.
    command.remove_roles(&[Placement, Hostfile, HostList]);
    for name in DISTRIBUTION_VARIABLES {
        command.remove_variable(name);
    }
    command.add_option(Placement, ["--distribution=arbitrary"]);
    command.set_variable("SLURM_HOSTFILE", path);
    command.files.insert(path.to_owned(), sequence);
}

/// The map has one block `,(node,1,count)` for each run of consecutive tasks on one node.
fn estimate_task_map_bytes(assignment: SlotAssignment) -> usize {
    let hosts: Vec<_> = assignment.iter_ranks().map(|rank| assignment.get_slot(rank).host).collect();
    hosts.chunk_by(PartialEq::eq).map(|run| format!(",({},1,{})", run[0], run.len()).len()).sum()
}
