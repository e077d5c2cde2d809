//! A private directory for the files of one launch, so that concurrent jobs in one working directory do not conflict.
//!
//! `gamap-launch` replaces itself with the launcher, so that standard input, signals and the exit status pass through
//! unchanged. No destructor runs then, so a cleanup process removes the directory after its parent exits or is killed.

use std::{
    fs,
    mem::MaybeUninit,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{self, Path, PathBuf},
    process::{self, Command, Stdio},
    ptr,
};

use gamap_io::{Error, Result};
use rustix::process::{Pid, Signal, getppid, set_parent_process_death_signal};
use tempfile::TempDir;

use super::InternalMode;

/// The prefix has no hyphen, because Open MPI 5.0 rejects a rankfile path that contains one.
const DIRECTORY_PREFIX: &str = ".gamap_";

/// A temporary directory that only its owner can read.
pub(crate) struct ScratchDirectory(TempDir);

impl ScratchDirectory {
    /// Creates the directory under `parent`.
    ///
    /// Call this on the main thread: the kernel signals the cleanup process when the spawning thread exits.
    pub fn new(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(DIRECTORY_PREFIX).permissions(fs::Permissions::from_mode(0o700));
        let directory = path::absolute(parent).and_then(|parent| builder.tempdir_in(parent)).map_err(|error| {
            let message = "cannot create a scratch directory (set --scratch to a writable one that all hosts share)";
            // tempfile's message repeats the path, with a random suffix.
            Error::from_io(message, fs::metadata(parent).err().unwrap_or(error.kind().into())).in_file(parent)
        })?;
        let [executable, arguments @ ..] = InternalMode::CleanupProcess.build_command_line(directory.path())?;
        Command::new(&executable)
            .args(arguments)
            .arg(process::id().to_string())
            .stdin(Stdio::null())
            // In its own process group, it survives a signal to the job's group.
            .process_group(0)
            .spawn()
            .map_err(|error| Error::from_io(format!("cannot start {} for cleanup", executable.display()), error))?;
        Ok(Self(directory))
    }

    pub fn get_path(&self) -> &Path {
        self.0.path()
    }
}

/// Returns the path that a dry run prints in place of a scratch directory under `parent`.
pub(crate) fn get_placeholder_path(parent: &Path) -> PathBuf {
    parent.join(format!("{DIRECTORY_PREFIX}XXXXXX"))
}

/// Waits until the parent process `parent_pid` exits, and then removes its scratch directory.
pub(crate) fn run_cleanup_process(directory: &Path, parent_pid: Pid) {
    let all_signals = block_all_signals();
    // This fails only for an invalid signal number.
    let _ = set_parent_process_death_signal(Some(Signal::HUP));
    while getppid() == Some(parent_pid) {
        // SAFETY: the set is initialized, and the `info` pointer may be null.
        unsafe { libc::sigwaitinfo(&all_signals, ptr::null_mut()) };
    }
    if directory.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(DIRECTORY_PREFIX.as_bytes())) {
        // The parent has already removed it, unless it executed the launcher or was killed.
        let _ = fs::remove_dir_all(directory);
    }
}

/// Blocks every signal, and returns the full signal set. rustix has no stable interface to signal masks.
fn block_all_signals() -> libc::sigset_t {
    let mut signals = MaybeUninit::zeroed();
    // SAFETY: a zeroed `sigset_t` is valid, and neither call retains the pointer.
    unsafe {
        libc::sigfillset(signals.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, signals.as_ptr(), ptr::null_mut());
        signals.assume_init()
    }
}
