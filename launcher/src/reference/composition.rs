//! The two forms of the command line: a complete launch command, or only a program, for which gamap composes one.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use gamap_host::CpuSet;
use gamap_io::{Error, ErrorKind, Result, bail};
use gamap_model::Mapping;

use super::{
    launch_detection::is_launch_command,
    traced_layout::TracedLayout,
    user_command::{UserCommand, find_allocation},
};
use crate::{
    Options,
    allocation::{Allocation, AllocationSource},
    command::{LaunchCommand, LauncherOption, OptionRole, Segment},
    launchers::{Launcher, identify_launcher, is_launcher_name, search_launcher, srun},
    logging::log_message,
    program::{MpiFamily, MpiProgram, find_executable, parse_programs},
    schedulers::{self, slurm},
};

/// Beyond this many ranks per CPU, a launch on the local host is a forgotten hostfile and not a trial.
const MAX_LOCAL_RANKS_PER_CPU: usize = 32;

/// Determines the user's own command. An error means that there is none to run.
pub(crate) fn parse_user_command(
    options: &Options,
    mapping: Option<&Mapping>,
    directory: &Path,
) -> Result<UserCommand> {
    let mpi_program = MpiProgram::from_words(&options.command);
    let traced_family =
        mapping.and_then(|mapping| MpiFamily::from_version_text(mapping.traced_run.as_ref()?.mpi_version.as_bytes()));
    let module_family = env::var_os("CRAY_MPICH_DIR").map(|_| MpiFamily::CrayMpich);
    let mpi_family = mpi_program.as_ref().and_then(|program| program.family).or(traced_family).or(module_family);
    let names_launcher = |word: &OsString| {
        let name = Path::new(word).file_prefix().unwrap_or_default();
        ["mpirun", "mpiexec", srun::COMMAND].iter().any(|launcher| name == *launcher)
    };
    // With `--launcher`, any other words are the program.
    let may_be_launch = options.launcher.is_none() || options.command.first().is_some_and(names_launcher);
    if may_be_launch && is_launch_command(&options.command, mpi_program.as_ref()) {
        return parse_launch_command(options, mpi_program, mpi_family);
    }
    compose_command(options, mapping, directory, mpi_program, mpi_family)
}

fn parse_launch_command(
    options: &Options,
    mpi_program: Option<MpiProgram>,
    mpi_family: Option<MpiFamily>,
) -> Result<UserCommand> {
    let (executable, arguments) = (&options.command[0], &options.command[1..]);
    if options.launcher.is_some()
        || !options.launcher_args.is_empty()
        || options.hostfile.is_some()
        || options.rank_count.is_some()
    {
        bail!(
            Inconsistent,
            "--launcher, --launcher-args, --hostfile and -n cannot precede the launch command {}; use its own options",
            executable.display()
        );
    }
    let mut command = LaunchCommand::from_words(executable, arguments);
    let mut parse_command = || {
        let launcher = match options.launcher_type {
            Some(launcher_type) => launcher_type.0,
            None if is_launcher_name(executable) => identify_launcher(executable.as_ref(), &[], mpi_family)?,
            // Unknown commands are not asked for their version, because they might start the job.
            None => bail!(Unsupported, "{} is not a known launcher (see --launcher-type)", executable.display()),
        };
        command.segments = launcher.get_properties().option_syntax.parse_segments(arguments)?;
        Ok(launcher)
    };
    let launcher = parse_command();
    let allocation = find_allocation(&command).ok().flatten();
    let is_exported = options.export.is_some();
    Ok(UserCommand {
        command,
        launcher,
        allocation,
        composed_programs: Vec::new(),
        is_exported,
        mpi_program,
        mpi_family,
    })
}

fn compose_command(
    options: &Options,
    mapping: Option<&Mapping>,
    directory: &Path,
    mpi_program: Option<MpiProgram>,
    mpi_family: Option<MpiFamily>,
) -> Result<UserCommand> {
    let argument_text = options.launcher_args.join(" ");
    let Some(arguments) = shlex::split(&argument_text) else {
        bail!(Syntax, "--launcher-args is `{argument_text}`; expected every quote to be closed");
    };
    let mut arguments: Vec<OsString> = arguments.into_iter().map(OsString::from).collect();
    let (executable, launcher) = select_launcher(options, &mut arguments, mpi_program.as_ref(), mpi_family)?;
    let launcher_options = match &launcher {
        Ok(launcher) => launcher.get_properties().option_syntax.parse_option_list(&arguments)?,
        Err(_) => arguments.iter().map(|word| LauncherOption::new(OptionRole::Other, [word])).collect(),
    };
    let mut command = LaunchCommand::new(executable, vec![Segment { options: launcher_options, argv: Vec::new() }]);

    let allocation = match &options.hostfile {
        Some(file) => Some(Allocation::from_hostfile(file)?),
        // The launcher is the judge of its own options and of its scheduler's variables.
        None => find_allocation(&command).ok().flatten(),
    };
    let component_count = slurm::count_heterogeneous_components();
    let stated_count = options.rank_count.map(usize::from).or_else(|| {
        let option = command.find_option(&[OptionRole::RankCount])?;
        option.value.parse().ok()
    });
    command.remove_roles(&[OptionRole::RankCount]);
    let job_count =
        allocation.as_ref().and_then(|allocation| allocation.task_count).filter(|_| component_count.is_none());
    let slot_count = || schedulers::detect_allocation().ok()??.slot_count();
    let total_count = job_count.or(mapping.map(|mapping| mapping.units.len())).or_else(slot_count);
    let Some(total_count) = total_count.or(stated_count) else {
        bail!(InvalidValue, "the rank count is unknown, because there is no mapping and no batch job; set -n RANKS");
    };
    let mut programs = parse_programs(&options.get_program_words(), stated_count, total_count);
    if !options.dry_run && options.export.is_none() {
        programs.iter_mut().try_for_each(|program| program.resolve_executable())?;
    }
    let rank_counts: Vec<usize> = programs.iter().map(|program| program.rank_count).collect();
    let is_srun = launcher.as_ref().is_ok_and(|launcher| launcher.get_properties().is_srun);
    command.segments.resize(if is_srun { 1 } else { programs.len() }, Segment::default());
    for (segment, program) in command.segments.iter_mut().zip(&programs) {
        segment.argv.clone_from(&program.argv);
    }
    match component_count {
        Some(count) if is_srun && stated_count.is_none() => {
            command.add_option(OptionRole::Unsupported, [format!("--het-group=0-{}", count - 1)]);
        }
        _ if is_srun => command.add_rank_counts(&[rank_counts.iter().sum()]),
        _ => command.add_rank_counts(&rank_counts),
    }

    let is_exported = options.export.is_some();
    let mut user = UserCommand {
        command,
        launcher,
        allocation,
        composed_programs: programs,
        is_exported,
        mpi_program,
        mpi_family,
    };
    if let Ok(launcher) = user.get_launcher() {
        user.mpi_family = mpi_family.or(launcher.get_properties().mpi_family).or_else(|| {
            // For a script without a trace, the MPI on the PATH is the most likely one.
            identify_launcher("mpirun".as_ref(), &[], None).ok()?.get_properties().mpi_family
        });
        configure_launcher(&mut user, launcher, options, mapping, directory)?;
    }
    Ok(user)
}

/// Returns the executable and its type. A scheduler that gamap does not support adds its arguments to `arguments`.
fn select_launcher(
    options: &Options,
    arguments: &mut Vec<OsString>,
    mpi_program: Option<&MpiProgram>,
    mpi_family: Option<MpiFamily>,
) -> Result<(PathBuf, Result<&'static dyn Launcher>)> {
    let requested_launcher = options.launcher_type.map(|launcher_type| launcher_type.0);
    if let Some(executable) = &options.launcher {
        if find_executable(executable.as_os_str()).is_none() {
            let name = executable.display();
            bail!(NotFound, "--launcher `{name}` was not found; expected an executable file or a command on the PATH");
        }
        let launcher = requested_launcher.map_or_else(|| identify_launcher(executable, arguments, mpi_family), Ok);
        return Ok((executable.clone(), launcher));
    }
    if env::var_os("FLUX_URI").is_some() && options.hostfile.is_none() && arguments.is_empty() {
        arguments.push("run".into());
        return Ok(("flux".into(), Err(Error::new(ErrorKind::Unsupported, "Flux allocations are not supported"))));
    }
    let export_launcher = options.export.map(|format| format.get_launcher());
    let preferred_properties = requested_launcher.or(export_launcher).map(|launcher| launcher.get_properties());
    let prefers_srun = preferred_properties.is_some_and(|properties| properties.is_srun)
        && (requested_launcher.is_some() || slurm::is_inside_job());
    if prefers_srun || slurm::count_heterogeneous_components().is_some() {
        let launcher =
            requested_launcher.map_or_else(|| identify_launcher(srun::COMMAND.as_ref(), &[], mpi_family), Ok);
        return Ok((srun::COMMAND.into(), launcher));
    }
    let family = requested_launcher.and_then(|launcher| launcher.get_properties().mpi_family).or(mpi_family);
    let library = mpi_program.map(|program| &*program.library);
    // Without a program, an export uses the launcher that it is for, if that is installed.
    let export_family = preferred_properties.and_then(|properties| properties.mpi_family).filter(|_| family.is_none());
    let export_result = export_family.and_then(|family| search_launcher(Some(family), None).ok());
    match export_result.map_or_else(|| search_launcher(family, library), Ok) {
        Ok((executable, launcher)) => Ok((executable, Ok(requested_launcher.unwrap_or(launcher)))),
        // Outside Slurm, the `mpiexec` of Cray MPICH is PALS.
        Err(_) if family == Some(MpiFamily::CrayMpich) && which::which("mpiexec").is_ok() => {
            Ok(("mpiexec".into(), identify_launcher("mpiexec".as_ref(), &[], family)))
        }
        Err(error) => Err(error),
    }
}

/// Adds the hosts, and the settings without which the launcher's defaults would differ from the user's intent.
fn configure_launcher(
    user: &mut UserCommand,
    launcher: &'static dyn Launcher,
    options: &Options,
    mapping: Option<&Mapping>,
    directory: &Path,
) -> Result<()> {
    let properties = launcher.get_properties();
    if let (Some(family), Some(launcher_family)) = (user.mpi_family, properties.mpi_family)
        && !family.is_launch_compatible(launcher_family)
    {
        let name = user.command.executable.display();
        log_message!(
            "warning: {name} is a launcher for {launcher_family}, but the program uses {family}; each rank may run as \
             a separate job"
        );
    }
    launcher.select_process_interface(&mut user.command, user.mpi_family);
    let names_hosts = user.command.find_option(&[OptionRole::Hostfile, OptionRole::HostList]).is_some();
    if user.allocation.is_none() && !names_hosts && !properties.is_srun && schedulers::detect_job_id().is_none() {
        user.allocation = mapping.map(|mapping| find_mapping_hosts(mapping, user, options)).transpose()?;
    }
    let is_known_to_launcher = |allocation: &&Allocation| {
        options.hostfile.is_none()
            && !matches!(allocation.source, AllocationSource::Mapping | AllocationSource::LocalHost)
    };
    if let Some(allocation) = user.allocation.as_ref().filter(|allocation| !is_known_to_launcher(allocation)) {
        launcher.select_hosts(&mut user.command, allocation, &directory.join("hosts"));
    }
    let has_merged_programs = user.composed_programs.len() > user.command.segments.len();
    if has_merged_programs && user.mpi_family == Some(MpiFamily::OpenMpi) {
        log_message!("warning: under srun, Open MPI reports MPI_APPNUM 0 for every program; mpirun numbers them");
    }
    if has_merged_programs && !options.trace {
        user.create_job_file(launcher).wrap_programs(&mut user.command, &[], &directory.join("programs"))?;
    }
    Ok(())
}

/// Returns the hosts of the traced run, or else the local host.
fn find_mapping_hosts(mapping: &Mapping, user: &UserCommand, options: &Options) -> Result<Allocation> {
    let rank_count = user.get_stated_rank_count().unwrap_or(mapping.units.len());
    if let Some(layout) = TracedLayout::from_mapping(mapping) {
        return layout.to_allocation(rank_count).map_err(|error| error.in_file(&options.mapping));
    }
    let cpu_count = CpuSet::get_thread_affinity().map_or(1, |cpus| cpus.len());
    if rank_count > cpu_count * MAX_LOCAL_RANKS_PER_CPU && !options.dry_run {
        bail!(
            LimitExceeded,
            "the mapping names no hosts, and {rank_count} ranks are too many for the {cpu_count} local CPUs; \
             set --hostfile, or launch inside a batch job"
        );
    }
    Allocation::from_local_host(rank_count)
}
