//! Paths of the testbed's files and of Cargo's build artifacts.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use crate::run_command;

/// Returns the path of a file in this crate's directory, such as `programs/halo.c`.
pub fn get_testbed_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// Builds libcommtrace.so once, beside the commands under test, and returns its absolute path.
pub fn get_tracer_library() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let artifact_directory = get_artifact_directory();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(get_testbed_file("")).args(["build", "--quiet", "--package", "commtrace", "--target-dir"]);
        cargo.arg(artifact_directory.join("..")).args(artifact_directory.ends_with("release").then_some("--release"));
        run_command(&mut cargo);
        artifact_directory.join("libcommtrace.so")
    })
}

/// Returns the directory of the commands under test, as Cargo reports it to the root package's tests.
pub(crate) fn get_artifact_directory() -> PathBuf {
    let command = env::var_os("CARGO_BIN_EXE_gamap-launch").expect("Cargo sets CARGO_BIN_EXE_gamap-launch");
    Path::new(&command).parent().expect("the command is in a directory").to_owned()
}
