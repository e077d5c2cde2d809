//! The choice of a launcher from the MPI library or the trace, whatever the paths suggest.

use std::fs;

use gamap_testbed::Mpi;

use crate::site::{Launcher, PROGRAM, STRICT_LAUNCH, Site};

/// Makes the launcher of `mpi` the first `mpirun` and `mpiexec` on the `PATH`.
fn install_default_launcher(site: &Site, mpi: Mpi) {
    for name in ["mpirun", "mpiexec"] {
        site.run_successfully(&format!("ln -s {} bin/{name}", mpi.get_tool_path(name).display()));
    }
}

#[test]
fn mpich_program_behind_script_gets_hydra() {
    let Some((site, traced)) = Site::start_with_mapping(Mpi::Mpich4, Launcher::Mpirun) else { return };
    install_default_launcher(&site, Mpi::OpenMpi4);
    site.write_script("run_solver", &format!("exec {PROGRAM}"));
    site.run_job(&format!("{STRICT_LAUNCH} ./run_solver")).assert_placed(&traced);
}

#[test]
fn open_mpi_program_starts_when_hydra_is_first_on_path() {
    let Some((site, traced)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    install_default_launcher(&site, Mpi::Mpich4);
    // `/bin` links to `/usr/bin`, and Open MPI rejects it as its prefix. The cluster's `ssh` must stay ahead of it.
    let script = format!("ln -s $(command -v ssh) bin; PATH=${{PATH/:/:/bin:}} {STRICT_LAUNCH} {PROGRAM}");
    site.run_job(&script).assert_placed(&traced);
}

#[test]
fn mpich_under_intel_path_is_mpich() {
    let Some((site, traced)) = Site::start_with_mapping(Mpi::Mpich4, Launcher::Mpirun) else { return };
    let script = format!(
        "export LD_LIBRARY_PATH=$PWD/intel/oneapi/lib
         mkdir -p $LD_LIBRARY_PATH
         cp /usr/lib/*/libmpich.so.12 $LD_LIBRARY_PATH
         ldd print_slot | grep intel/oneapi >&2
         {STRICT_LAUNCH} {PROGRAM}"
    );
    site.run_job(&script).assert_placed(&traced);
}

#[test]
#[ignore = "needs $GAMAP_INTEL_MPI"]
fn intel_mpi_under_neutral_path_is_intel_mpi() {
    let Some((site, traced)) = Site::start_with_mapping(Mpi::IntelMpi, Launcher::Mpirun) else { return };
    install_default_launcher(&site, Mpi::Mpich4);
    let script = format!(
        "mkdir lib
         cp $I_MPI_ROOT/lib/libmpi.so.12 lib
         export LD_LIBRARY_PATH=$PWD/lib:$LD_LIBRARY_PATH
         {STRICT_LAUNCH} {PROGRAM}"
    );
    site.run_job(&script).assert_placed(&traced);
}

#[test]
fn cray_mpich_under_neutral_path_gets_rank_order() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::Mpich4, Launcher::Srun) else { return };
    let library_source = r#"const char *version = "MPI VERSION    : CRAY MPICH version 8.1.28.29 (ANL base 3.4a2)";"#;
    let program_source = r#"#include <stdlib.h>
        extern const char *version;
        int main(void) {
            return !version || system("test $SLURM_PROCID != 0 || { echo $MPICH_RANK_REORDER_METHOD;"
                                      "grep -v '^#' ${MPICH_RANK_REORDER_FILE:-MPICH_RANK_ORDER}; }");
        }"#;
    fs::write(site.get_path("library.c"), library_source).unwrap();
    fs::write(site.get_path("program.c"), program_source).unwrap();
    let output = site.run_successfully(&format!(
        "cc -shared -fPIC library.c -o libmpi_gnu_123.so
         cc program.c -L. -lmpi_gnu_123 -Wl,-rpath,$PWD -o print_slot
         {STRICT_LAUNCH} srun ./print_slot"
    ));
    // Method 3 reads the ranks in slot order, so the first two share a node.
    let numbers = output.stdout.split([',', '\n']).filter(|word| !word.is_empty());
    let numbers: Vec<u32> = numbers.map(|word| word.parse().unwrap()).collect();
    assert!(matches!(numbers[..], [3, 0, 3, _, _] | [3, 3, 0, _, _]), "{numbers:?}");
}
