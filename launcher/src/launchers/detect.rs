//! Identification of a launcher, and the search for the one that belongs to an MPI library.

use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    process::Command,
};

use gamap_io::{Result, bail};

use super::{
    cray::CraySrun,
    launcher::Launcher,
    registry::LAUNCHER_TYPES,
    srun::{self, Srun},
};
use crate::{process::query_command, program::MpiFamily, schedulers::slurm};

/// The command names to try, in order. Debian adds a suffix for each MPI implementation.
const COMMAND_NAMES: [&str; 5] = ["mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.mpich", "mpiexec.hydra"];
/// The commands of supported launchers contain one of these.
const NAME_FRAGMENTS: [&str; 3] = ["mpirun", "mpiexec", "orterun"];
/// Launchers that gamap recognizes only so that it never starts one as a program.
const UNSUPPORTED_NAMES: [&str; 13] = [
    "aprun",
    "ccc_mprun",
    "flux",
    "ibrun",
    "jsrun",
    "lrun",
    "mpprun",
    "mprun",
    "oshrun",
    "poe",
    "prterun",
    "prun",
    "salloc",
];

/// Returns whether `word` is, by its name, a command that starts the processes of a job.
pub(crate) fn is_launcher_name(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().unwrap_or_default().to_string_lossy();
    name == srun::COMMAND
        || UNSUPPORTED_NAMES.contains(&&*name)
        || NAME_FRAGMENTS.iter().any(|fragment| name.contains(fragment))
}

/// Identifies `executable` from its name or its `--version` output. A site's wrapper may need `arguments` first.
pub(crate) fn identify_launcher(
    executable: &Path,
    arguments: &[OsString],
    family: Option<MpiFamily>,
) -> Result<&'static dyn Launcher> {
    let name = executable.file_name().unwrap_or_default().to_string_lossy();
    if name == srun::COMMAND {
        return Ok(select_srun(family));
    }
    if UNSUPPORTED_NAMES.contains(&&*name) {
        bail!(Unsupported, "the launcher {name} is not supported");
    }
    for arguments in [&[], arguments].into_iter().take(if arguments.is_empty() { 1 } else { 2 }) {
        let output = query_command(Command::new(executable).args(arguments).arg("--version")).unwrap_or_default();
        match LAUNCHER_TYPES.iter().find(|launcher_type| launcher_type.0.matches_version_output(&output)) {
            Some(launcher_type) if launcher_type.0.get_properties().is_srun => return Ok(select_srun(family)),
            Some(launcher_type) => return Ok(launcher_type.0),
            None if output.starts_with("mpiexec version") => bail!(Unsupported, "Cray PALS is not supported"),
            None => {}
        }
    }
    bail!(
        Unsupported,
        "the output of `{} --version` matches no known launcher (see --launcher-type)",
        executable.display()
    )
}

fn select_srun(family: Option<MpiFamily>) -> &'static dyn Launcher {
    if family == Some(MpiFamily::CrayMpich) { &CraySrun } else { &Srun }
}

/// Searches for a launcher of `family` next to the MPI `library`, then on the `PATH`, and then falls back to srun.
pub(crate) fn search_launcher(
    family: Option<MpiFamily>,
    library: Option<&Path>,
) -> Result<(PathBuf, &'static dyn Launcher)> {
    // Open MPI takes the launcher's directory for its prefix, and rejects `/bin` where that links to `/usr/bin`.
    let library_directory = library.and_then(|library| library.parent()?.canonicalize().ok());
    // The library is in PREFIX/lib, or one directory deeper.
    let prefixes = library_directory.iter().flat_map(|directory| directory.ancestors().skip(1).take(2));
    let installed_commands = prefixes.flat_map(|prefix| COMMAND_NAMES.map(|name| prefix.join("bin").join(name)));
    let path_commands = COMMAND_NAMES.into_iter().flat_map(|name| which::which_all(name).into_iter().flatten());
    if family != Some(MpiFamily::CrayMpich) {
        for executable in installed_commands.filter(|file| file.is_file()).chain(path_commands).map(normalize_command) {
            if let Ok(launcher) = identify_launcher(&executable, &[], family)
                && (family.is_none() || launcher.get_properties().mpi_family == family)
            {
                return Ok((executable, launcher));
            }
        }
    }
    match family {
        _ if slurm::is_inside_job() => Ok((srun::COMMAND.into(), select_srun(family))),
        Some(family) => bail!(NotFound, "no launcher was found for {family}; load its module, or name the launcher"),
        None => bail!(NotFound, "no mpirun or mpiexec was found on the PATH; load an MPI module, or name the launcher"),
    }
}

/// Returns the file name if the `PATH` resolves it to `file`, because Open MPI changes the ranks' `PATH` when it is
/// started by an absolute path. Otherwise resolves the links in the directory.
fn normalize_command(file: PathBuf) -> PathBuf {
    let name = PathBuf::from(file.file_name().unwrap_or_default());
    let resolved_file = which::which(&name).ok().and_then(|resolved_file| resolved_file.canonicalize().ok());
    if resolved_file.is_some() && resolved_file == file.canonicalize().ok() {
        return name;
    }
    file.parent().and_then(|directory| directory.canonicalize().ok()).map_or(file, |directory| directory.join(name))
}
