//! The script behind `make demo`.

use std::{path::Path, process::Command};

use gamap_testbed::{Mpi, run_command};

use crate::support::{PROJECT_DIRECTORY, UserHome};

#[test]
fn demo_runs_without_root_and_reports_gain() {
    let home = UserHome::with_gamap();
    run_command(Command::new("cp").arg("-r").arg(Path::new(PROJECT_DIRECTORY).join("examples")).arg(home.get_path("")));
    let output = home.run_script(Mpi::OpenMpi4, "GAMAP_BIN=gamap/bin examples/demo ~/work");
    let (_, last_search) = output.rsplit_once("$ gamap-opt").unwrap();
    assert!(last_search.contains("Worth a rerun"), "{output}");
    assert!(home.get_path("work/report.html").exists());
}
