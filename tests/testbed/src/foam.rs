//! OpenFOAM from Debian's `openfoam` and `openfoam-examples`, which is built with [`Mpi::OpenMpi4`](crate::Mpi).

use std::{path::Path, process::Command};

use crate::{get_testbed_file, run_command};

/// The solver of [`create_pitz_daily_case`] with its arguments, to follow `mpirun` in the case's directory.
///
/// `env` sets `WM_PROJECT_DIR`, which OpenFOAM requires on every host.
pub const SOLVER_COMMAND: [&str; 5] =
    ["env", "WM_PROJECT_DIR=/usr/share/openfoam", "simpleFoam", "-parallel", "-noFunctionObjects"];

/// Creates the pitzDaily tutorial in `directory`: meshed, decomposed into x * y * z subdomains, `step_count` steps long.
pub fn create_pitz_daily_case(directory: &Path, subdomains: [usize; 3], step_count: usize) {
    let arguments = subdomains.into_iter().chain([step_count]).map(|number| number.to_string());
    run_command(Command::new(get_testbed_file("foam-case")).arg("pitzDaily").arg(directory).args(arguments));
}
