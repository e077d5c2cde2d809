//! The interface of an MPI launcher.

use std::{env, path::Path};

use gamap_io::Result;

use crate::{
    allocation::Allocation,
    command::{LaunchCommand, OptionRole, OptionSyntax},
    program::MpiFamily,
    slots::SlotAssignment,
};

/// A launcher, or a range of its versions that accept the same options.
///
/// Methods that add files to a command name them `file_stem`, with an extension for all but the main one.
pub(crate) trait Launcher: Sync {
    fn get_properties(&self) -> LauncherProperties;

    /// Returns whether `output`, from the option `--version`, identifies this launcher.
    fn matches_version_output(&self, output: &str) -> bool;

    /// Returns whether the options or the environment say how to distribute or bind ranks.
    fn specifies_placement(&self, command: &LaunchCommand) -> bool {
        has_placement_setting(command, self.get_properties().placement_variables)
    }

    /// Returns whether the options or the environment give each rank GPUs of its own.
    fn specifies_gpu_binding(&self, command: &LaunchCommand) -> bool {
        command.find_option(&[OptionRole::GpuBinding]).is_some()
    }

    /// Fails if running `command` several times need not give the same slots, or has another meaning.
    fn check_repeatable(&self, _command: &LaunchCommand) -> Result<()> {
        Ok(())
    }

    /// Adds what a program of `family` needs, to a command that gamap composes.
    fn select_process_interface(&self, _command: &mut LaunchCommand, _family: Option<MpiFamily>) {}

    /// Restricts the launch to `hosts`.
    fn select_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path);

    /// Starts exactly as many ranks on each of `hosts` as it has slots.
    fn fill_hosts(&self, command: &mut LaunchCommand, hosts: &Allocation, file_stem: &Path) {
        self.select_hosts(command, hosts, file_stem);
    }

    /// Leaves the processes with the affinity that they inherit.
    fn disable_binding(&self, command: &mut LaunchCommand);

    /// Adapts `command` to a run of discovery agents.
    fn configure_discovery(&self, _command: &mut LaunchCommand) {}

    /// Returns whether the launcher's `output` from a discovery says that it bound the processes.
    fn reports_binding(&self, _output: &str) -> bool {
        false
    }

    /// Requests `assignment`, as far as [`LauncherProperties::rank_control`] says that the launcher can apply it.
    fn place_ranks(&self, command: &mut LaunchCommand, assignment: SlotAssignment, file_stem: &Path) -> Result<()>;
}

/// The means by which ranks get other slots. A wrapper applies the remainder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RankControl {
    /// The launcher is given the host and CPUs of each rank. It must do the binding itself, for MPI to know of it.
    HostsAndCpus,
    /// The launcher is given the host of each rank.
    Hosts,
    /// The launcher is given the host of each rank, and MPI relies on it binding them in ascending order.
    HostsOnly,
    /// The launch is unchanged, and each wrapper tells MPI another rank than the launcher's.
    Renumbering,
    /// The launch is unchanged, and the MPI library renumbers the processes.
    MpiLibrary,
}

/// The constant properties of a launcher.
#[derive(Clone, Copy)]
pub(crate) struct LauncherProperties {
    /// The value of `--launcher-type`.
    pub type_name: &'static str,
    /// The description in `--help`.
    pub description: &'static str,
    /// The MPI family that it launches, or `None` if it can launch any.
    pub mpi_family: Option<MpiFamily>,
    /// Whether it is srun, which belongs to the scheduler and takes one program per step.
    pub is_srun: bool,
    /// The variable that holds a process's rank. Those of other launchers may be inherited from the batch script.
    pub rank_variable: &'static str,
    pub option_syntax: &'static OptionSyntax,
    /// The environment variables that distribute or bind ranks.
    pub placement_variables: &'static [&'static str],
    pub rank_control: RankControl,
}

/// Returns whether `command` has a placement or binding option, or one of `variables` is set for it.
pub(super) fn has_placement_setting(command: &LaunchCommand, variables: &[&str]) -> bool {
    // A mapping policy of only qualifiers, such as `:oversubscribe`, selects no distribution.
    let is_set = |name: &&str| env::var(name).is_ok_and(|value| !value.is_empty() && !value.starts_with(':'));
    let is_set_by_option =
        |name: &&str| command.iter_options().any(|option| option.value.split('=').next() == Some(name));
    command.find_option(&[OptionRole::Placement, OptionRole::Binding, OptionRole::GpuBinding]).is_some()
        || variables.iter().any(|name| is_set(name) || is_set_by_option(name))
}

/// Parses the major and minor version that follow `marker` in `output`.
pub(super) fn parse_version_after(output: &str, marker: &str) -> Option<(u32, u32)> {
    let (_, version) = output.split_once(marker)?;
    let mut numbers = version.trim_start().split(|character: char| !character.is_ascii_digit());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
