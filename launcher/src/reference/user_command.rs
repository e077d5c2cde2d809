//! The command that runs whenever the ranks cannot be placed.

use std::{env, path::Path};

use gamap_io::{Error, Result, bail};
use gamap_model::mapping::TracedRun;

use crate::{
    allocation::Allocation,
    command::{LaunchCommand, LauncherOption, OptionRole},
    launchers::Launcher,
    program::{MpiFamily, MpiProgram, Program},
    schedulers,
    wrapper::JobFile,
};

/// The prefixes of the OpenMP runtimes' variables.
const THREAD_VARIABLE_PREFIXES: [&str; 3] = ["OMP_", "GOMP_", "KMP_"];

/// The user's own launch command, and what is known about it.
pub(crate) struct UserCommand {
    pub command: LaunchCommand,
    /// The launcher, or the reason why `command` can only be run unchanged.
    pub launcher: Result<&'static dyn Launcher>,
    /// The hosts that the launcher may use, if gamap can tell.
    pub allocation: Option<Allocation>,
    /// The programs, if gamap composed `command` from them. Empty if the user typed it.
    pub composed_programs: Vec<Program>,
    /// Whether the command is printed for the user's job script, so that it should show its programs.
    pub is_exported: bool,
    /// The first executable in the command that links an MPI library.
    pub mpi_program: Option<MpiProgram>,
    pub mpi_family: Option<MpiFamily>,
}

impl UserCommand {
    pub fn get_launcher(&self) -> Result<&'static dyn Launcher> {
        self.launcher.as_ref().copied().map_err(|error| Error::new(error.get_kind(), error))
    }

    pub fn is_composed(&self) -> bool {
        !self.composed_programs.is_empty()
    }

    /// Returns whether the programs are in a job file, where their arguments are safe from the launcher.
    pub fn needs_wrapper(&self) -> bool {
        self.is_composed() && (!self.is_exported || self.composed_programs.len() > self.command.segments.len())
    }

    /// Returns the total rank count, if the command states that of every program.
    pub fn get_stated_rank_count(&self) -> Option<usize> {
        let parse_count = |options: &[LauncherOption]| {
            options.iter().rfind(|option| option.role == OptionRole::RankCount)?.value.parse::<usize>().ok()
        };
        self.command.segments.iter().try_fold(0usize, |sum, segment| sum.checked_add(parse_count(&segment.options)?))
    }

    /// Fails if the command certainly runs another program than `traced_run`. A script may run any.
    pub fn check_program(&self, traced_run: &TracedRun) -> Result<()> {
        let Some(MpiProgram { executable, .. }) = &self.mpi_program else { return Ok(()) };
        let is_traced_program = |path: &Path| path.file_name().is_some_and(|name| name == &*traced_run.program);
        if is_traced_program(executable) || executable.canonicalize().is_ok_and(|path| is_traced_program(&path)) {
            return Ok(());
        }
        bail!(
            Inconsistent,
            "the mapping is for the program {}, not {} (see --ignore-program)",
            traced_run.program.escape_debug(),
            executable.file_name().unwrap_or_default().display()
        )
    }

    /// Returns the OpenMP variables that the wrappers of a composed command pass on. Open MPI forwards none over ssh,
    /// and its option `-x` is an error at sites that set `mca_base_env_list`.
    pub fn list_thread_variables(&self) -> Vec<(String, String)> {
        let variables =
            env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_thread_variable = |name: &str| THREAD_VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        variables.filter(|(name, _)| self.is_composed() && is_thread_variable(name)).collect()
    }

    /// Creates the job file of a wrapper that changes nothing in the slots of `launcher`.
    pub fn create_job_file(&self, launcher: &dyn Launcher) -> JobFile {
        JobFile {
            rank_variable: launcher.get_properties().rank_variable.to_owned(),
            programs: if self.needs_wrapper() { self.composed_programs.clone() } else { Vec::new() },
            default_environment: self.list_thread_variables(),
            // srun starts several programs as one.
            overrides_appnum: self.composed_programs.len() > self.command.segments.len(),
            ..JobFile::default()
        }
    }
}

/// Returns the hosts that the options of `command` name, or else those of the enclosing batch job.
pub(super) fn find_allocation(command: &LaunchCommand) -> Result<Option<Allocation>> {
    if let Some(option) = command.find_option(&[OptionRole::Hostfile]) {
        return Allocation::from_hostfile(option.value.as_ref()).map(Some);
    }
    let host_lists = command.iter_options().filter(|option| option.role == OptionRole::HostList);
    match Vec::from_iter(host_lists.map(|option| &*option.value)).join(",") {
        list if list.is_empty() => schedulers::detect_allocation(),
        list => Allocation::from_host_list(&list).map(Some),
    }
}
