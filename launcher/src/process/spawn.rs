//! Starting a launcher as a child process.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command},
};

use gamap_io::{Error, Result};
use rustix::process::{Signal, set_parent_process_death_signal};

/// Spawns a launcher that receives SIGTERM when the calling thread exits, even if this process is killed.
pub(crate) fn spawn_launcher(command: &mut Command) -> Result<Child> {
    // SAFETY: the hook makes one system call and does not allocate, so it is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            // The launcher is still usable without the signal.
            let _ = set_parent_process_death_signal(Some(Signal::TERM));
            Ok(())
        });
    }
    command.spawn().map_err(|error| create_launcher_error(command, error))
}

/// Creates the error for a launcher that could not be executed.
pub(crate) fn create_launcher_error(command: &Command, source: io::Error) -> Error {
    Error::from_io(format_args!("cannot execute the launcher {}", command.get_program().display()), source)
}
