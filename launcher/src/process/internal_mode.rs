//! The hidden modes in which `gamap-launch` executes itself.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use gamap_io::{Error, Result};

/// A hidden mode. The first command-line argument selects it, and the second is a path.
#[derive(Clone, Copy)]
pub(crate) enum InternalMode {
    /// Completes the slot of one rank, and executes the program. The path is the job file.
    Wrapper,
    /// Reports one slot. The path is the discovery directory, and a third argument is the program's index.
    Agent,
    /// Removes the scratch directory at the path. A third argument is the parent's process ID.
    CleanupProcess,
}

impl InternalMode {
    pub fn from_option(option: &OsStr) -> Option<Self> {
        [Self::Wrapper, Self::Agent, Self::CleanupProcess].into_iter().find(|mode| option == mode.get_option())
    }

    fn get_option(self) -> &'static str {
        match self {
            Self::Wrapper => "--as-rank",
            Self::Agent => "--as-agent",
            Self::CleanupProcess => "--as-cleanup",
        }
    }

    /// Returns the executable and the arguments that start this mode.
    pub fn build_command_line(self, path: &Path) -> Result<[OsString; 3]> {
        Ok([get_executable_path()?.into(), self.get_option().into(), path.into()])
    }
}

/// Returns the path of the running `gamap-launch`.
pub(crate) fn get_executable_path() -> Result<PathBuf> {
    env::current_exe().map_err(|error| Error::from_io("cannot read /proc/self/exe", error))
}
