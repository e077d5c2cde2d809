//! Child processes and privileges.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Write},
    os::unix::fs::MetadataExt,
    process::Command,
};

/// Kills a hung job, so that it fails its own test instead of blocking the suite.
const TIMEOUT_SECONDS: &str = "300";

/// Returns whether this process runs as root.
pub fn is_root() -> bool {
    fs::metadata("/proc/self").expect("/proc is mounted").uid() == 0
}

/// Like [`is_root`], but reports the test as skipped if not. Panics instead where `CI` is set.
pub fn is_root_or_skip() -> bool {
    if is_root() {
        return true;
    }
    let thread = std::thread::current();
    let test_name = thread.name().unwrap_or("a test");
    assert!(env::var_os("CI").is_none(), "{test_name} requires root, and cannot be skipped when CI is set");
    // The test harness captures `eprintln!`.
    writeln!(io::stderr(), "SKIPPED {test_name}: requires root").expect("standard error is open");
    false
}

/// Runs a command, asserts that it succeeds, and returns its standard output.
#[track_caller]
pub fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("failed to spawn {command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed with {}\n{stdout}\n{stderr}", output.status);
    stdout.into_owned()
}

/// Creates a command that runs `program` under the tests' timeout.
pub fn create_command_with_timeout(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", TIMEOUT_SECONDS]).arg(program);
    command
}
