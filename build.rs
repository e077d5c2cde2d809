//! Builds libcommtrace.so for `gamap-launch` to embed, since `cargo install` installs only executables.

use std::{env, fs, io, path::PathBuf, process::Command};

const LIBRARY: &str = "libcommtrace.so";

fn main() -> io::Result<()> {
    let get_variable = |name| env::var_os(name).ok_or_else(|| io::Error::other(format!("cargo did not set {name}")));
    let output_directory = PathBuf::from(get_variable("OUT_DIR")?);
    println!("cargo::rerun-if-changed=build.rs");
    // A development build finds the library that cargo leaves beside it, which avoids a second compilation.
    if get_variable("PROFILE")? != "release" {
        return fs::write(output_directory.join(LIBRARY), []);
    }
    for source in ["interpose", "crates/dump", "crates/host"] {
        println!("cargo::rerun-if-changed={source}");
    }
    // The outer cargo holds the lock on its own target directory.
    let (target_directory, target) = (output_directory.join("tracer"), get_variable("TARGET")?);
    let status = Command::new(get_variable("CARGO")?)
        .args(["build", "--release", "--package", "commtrace", "--target"])
        .arg(&target)
        .arg("--target-dir")
        .arg(&target_directory)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR")
        .status()?;
    if !status.success() {
        return Err(io::Error::other(format!("building {LIBRARY} failed with {status}")));
    }
    fs::copy(target_directory.join(target).join("release").join(LIBRARY), output_directory.join(LIBRARY)).map(drop)
}
