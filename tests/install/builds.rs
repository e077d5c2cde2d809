//! Clean builds: with `cargo install`, against a selected MPI, and without MPI.

use std::{path::Path, process::Command};

use gamap_testbed::{Mpi, run_command};

use crate::support::{PROFILE_EXPORTS, PROJECT_DIRECTORY, UserHome, list_needed_libraries};

/// Disables optimization, which saves minutes, and so uses a separate target directory.
fn create_unoptimized_build(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install"));
    command.envs([("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"), ("CARGO_PROFILE_RELEASE_LTO", "off")]);
    command.current_dir(PROJECT_DIRECTORY).env_remove("MAKEFLAGS").env_remove("MPICC");
    command
}

fn create_make_install(home: &UserHome, make_variable: &str) -> Command {
    let mut make = create_unoptimized_build("make");
    make.args(["install", make_variable]).arg(format!("PREFIX={}", home.get_path("gamap").display()));
    make
}

#[test]
#[ignore = "slow"]
fn cargo_install_from_git_embeds_tracer() {
    let home = UserHome::new();
    let mut cargo = create_unoptimized_build(env!("CARGO"));
    run_command(
        cargo
            .args(["install", "--locked", "--git", &format!("file://{PROJECT_DIRECTORY}"), "--root"])
            .arg(home.get_path("gamap")),
    );
    home.run_workflow(Mpi::OpenMpi4, "PATH=~/gamap/bin:$PATH", "$(gamap-launch --print-lib)");
}

#[test]
#[ignore = "slow, and needs $GAMAP_MPICH5"]
fn mpicc_selects_mpi_outside_loader_path() {
    let home = UserHome::new();
    run_command(
        create_make_install(&home, &format!("MPICC={}", Mpi::Mpich5.get_tool_path("mpicc").display()))
            .env("MPICH_CC", "cc"),
    );
    home.run_workflow(Mpi::Mpich5, PROFILE_EXPORTS, "libcommtrace.so");
    assert!(home.get_path("dumps/machine.json").exists());
}

#[test]
#[ignore = "slow"]
fn build_without_mpi_runs_workflow_except_probe() {
    let home = UserHome::new();
    run_command(&mut create_make_install(&home, "MPI=no"));
    assert!(!list_needed_libraries(&home.get_path("gamap/bin/gamap-opt")).contains("libmpi"));
    home.run_workflow(Mpi::OpenMpi4, PROFILE_EXPORTS, "libcommtrace.so");
    assert!(home.run_script(Mpi::OpenMpi4, "! gamap/bin/gamap-probe 2>&1").contains("get_build_directory without MPI"));
}

#[test]
fn rejects_nonexistent_mpicc() {
    let output = create_make_install(&UserHome::new(), "MPICC=/nowhere/mpicc").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("not a command"));
}
