//! Auxiliary commands, which are never waited for without a timeout.

use std::{
    fs::File,
    os::unix::{fs::FileExt, process::CommandExt},
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use gamap_io::{Error, Result};
use rustix::{
    fs::{MemfdFlags, memfd_create},
    process::{Pid, Signal, kill_process_group},
};

use super::spawn_launcher;

const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The time that a launcher gets after SIGTERM to terminate its remote processes.
const TERMINATION_TIMEOUT: Duration = Duration::from_secs(3);
/// The timeout of a query such as `mpirun --version`, which may have to load from a cold parallel file system.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// A child process without standard input, whose output is captured. Dropping it terminates it.
pub(crate) struct SupervisedProcess {
    child: Child,
    output: File,
}

impl SupervisedProcess {
    pub fn spawn_command(command: &mut Command) -> Result<Self> {
        // Unlike a pipe, a memory file never blocks the writer, and needs no end of file from a stray descendant.
        let create_streams = || {
            let output = File::from(memfd_create("output", MemfdFlags::CLOEXEC)?);
            Ok((output.try_clone()?, output.try_clone()?, output))
        };
        let (stdout, stderr, output) =
            create_streams().map_err(|error| Error::from_io("cannot create a memory file", error))?;
        // A process group of its own lets a timeout also end descendants, such as a blocked `ssh`.
        let child = spawn_launcher(command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).process_group(0))?;
        Ok(Self { child, output })
    }

    /// Returns the exit status, or `None` if the process is still running after `timeout`.
    pub fn wait_for_exit(&mut self, timeout: Duration) -> Option<ExitStatus> {
        let start_time = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start_time.elapsed() < timeout => thread::sleep(POLL_INTERVAL),
                result => return result.ok().flatten(),
            }
        }
    }

    /// Returns the standard output and standard error so far.
    pub fn read_output(&self) -> String {
        let mut bytes = vec![0; self.output.metadata().map_or(0, |metadata| metadata.len() as usize)];
        // The file never shrinks, so the read is complete.
        let _ = self.output.read_exact_at(&mut bytes, 0);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for SupervisedProcess {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            // A child that has not been reaped still owns its process group ID.
            if let Ok(None) = self.child.try_wait() {
                let _ = kill_process_group(Pid::from_child(&self.child), signal);
                self.wait_for_exit(TERMINATION_TIMEOUT);
            }
        }
    }
}

/// Returns the output of a short command, or `None` if it cannot be started or times out.
pub(crate) fn query_command(command: &mut Command) -> Option<String> {
    let mut process = SupervisedProcess::spawn_command(command).ok()?;
    process.wait_for_exit(QUERY_TIMEOUT).map(|_| process.read_output())
}
