//! The flow solver of examples/.

use std::{fs, process::Command};

use gamap_testbed::{Mpi, get_tracer_library, run_command};

use crate::support::{add_script_arguments, get_project_file, read_planned_bindings, read_shell_blocks};

#[test]
fn flow_solver_example_matches_serial_output() {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(get_project_file("examples/flow_solver"), directory.path().join("flow_solver")).unwrap();
    let mut bash = add_script_arguments(Command::new("bash"), &read_shell_blocks("examples/README.md").concat());
    bash.envs(Mpi::OpenMpi4.get_local_environment().iter().copied()).env("TMPDIR", directory.path());
    run_command(bash.current_dir(directory.path()));

    let serial_output =
        run_command(Mpi::OpenMpi4.create_mpirun_command(1).arg(directory.path().join("cavity")).args(["48", "200"]));
    assert!(serial_output.contains("residuals"), "{serial_output}");
    assert_eq!(fs::read_to_string(directory.path().join("second.log")).unwrap(), serial_output);
}

/// Published solutions of this flow have a maximum backflow of 0.21 of the lid's speed.
#[test]
fn flow_solver_converges_to_published_backflow() {
    let directory = tempfile::tempdir().unwrap();
    let solver =
        Mpi::OpenMpi4.compile_program(&get_project_file("examples/flow_solver/flow_solver.c"), directory.path());
    let output = run_command(Mpi::OpenMpi4.create_mpirun_command(1).arg(solver).args(["48", "6000"]));
    let backflow: f64 = output.split_whitespace().last().unwrap().parse().unwrap();
    assert!((backflow + 0.21).abs() < 0.005, "{output}");
}

#[test]
fn readme_commands_run_verbatim() {
    let directory = tempfile::tempdir().unwrap();
    let solver =
        Mpi::OpenMpi4.compile_program(&get_project_file("examples/flow_solver/flow_solver.c"), directory.path());
    fs::rename(solver, directory.path().join("cfd_solver")).unwrap();
    let mut bash = add_script_arguments(Command::new("bash"), &read_shell_blocks("README.md").concat());
    bash.envs(Mpi::OpenMpi4.get_local_environment().iter().copied()).env("TMPDIR", directory.path());
    let output =
        run_command(bash.env("LD_LIBRARY_PATH", get_tracer_library().parent().unwrap()).current_dir(directory.path()));

    let last_line = output.lines().last().unwrap();
    assert!(last_line.contains("backflow"), "{output}");
    assert_eq!(output.lines().filter(|line| *line == last_line).count(), 2, "{output}");
    assert_eq!(read_planned_bindings(&directory.path().join("mapping.json")).len(), 8);
}
