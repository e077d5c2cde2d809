//! Commands with several programs, wrapper scripts and containers.

use gamap_testbed::Mpi;

use crate::site::{Launcher, PROGRAM, STRICT_LAUNCH, Site, check_all_rows, test_with_launchers};

/// `apptainer exec IMAGE COMMAND...` with the directory IMAGE at /mnt. The container cannot execute gamap-launch.
const MOCK_APPTAINER: &str = concat!(
    r#"exec unshare --mount sh -ec 'mount --bind "$1" /mnt; shift; mount --bind /dev/null "$0"; exec "$@"' '"#,
    env!("CARGO_BIN_EXE_gamap-launch"),
    r#"' "${@:2}""#
);

test_with_launchers!(each_rank_keeps_its_program_and_appnum);
fn each_rank_keeps_its_program_and_appnum(mpi: Mpi, launcher: Launcher) {
    let Some((site, traced)) = Site::start_with_mapping(mpi, launcher) else { return };
    site.run_successfully("cp print_slot ice");
    let programs = format!("-n 2 {PROGRAM} : -n 2 ./ice 0:3");
    let mut expected = traced;
    for (row, (appnum, program)) in
        expected.0.iter_mut().zip([(0, "print_slot"), (0, "print_slot"), (1, "ice"), (1, "ice")])
    {
        (row.appnum, row.program) = (appnum, program.into());
    }
    if launcher == Launcher::Srun {
        let output = site.run_successfully(&format!("{STRICT_LAUNCH} --launcher srun {programs}"));
        // Open MPI takes the number from Slurm's PMIx server, which knows of only one program.
        assert_eq!(output.stderr.contains("MPI_APPNUM"), mpi.is_open_mpi());
        if mpi.is_open_mpi() {
            expected.0.iter_mut().for_each(|row| row.appnum = 0);
        }
        return output.parse_ranks().assert_placed(&expected);
    }
    site.run_job(&format!("{STRICT_LAUNCH} {programs}")).assert_placed(&expected);
    let options = match mpi {
        Mpi::OpenMpi4 | Mpi::OpenMpi5 => "--default-hostfile hosts --map-by core --bind-to core",
        Mpi::Mpich4 | Mpi::Mpich5 => "-f hosts -bind-to core",
        Mpi::IntelMpi => "-machinefile hosts",
    };
    let placed = site.assert_places_ranks(&format!("$GAMAP $MPIRUN {options} {programs}"));
    assert_eq!(placed.list_programs(), expected.list_programs());
}

#[test]
fn programs_keep_their_own_environment() {
    for (mpi, hosts, setting) in [
        (Mpi::OpenMpi4, "--default-hostfile hosts", "-x CUDA_VISIBLE_DEVICES="),
        (Mpi::Mpich4, "-f hosts", "-env CUDA_VISIBLE_DEVICES "),
    ] {
        let Some((site, _)) = Site::start_with_mapping(mpi, Launcher::Mpirun) else { return };
        // Joining ranks 0 and 3 requires an exchange between the programs.
        let script = format!("$GAMAP $MPIRUN {hosts} -n 2 {setting}0 {PROGRAM} : -n 2 {setting}1 {PROGRAM}");
        let output = site.run_script("gamap-launch", &script).parse_ranks();
        output.assert_same_slots(&site.run_job(&script));
        assert_eq!(output.list_field("gpus"), ["0", "0", "1", "1"]);
    }
}

test_with_launchers!(places_ranks_behind_script_and_in_container);
fn places_ranks_behind_script_and_in_container(mpi: Mpi, launcher: Launcher) {
    let Some(site) = Site::start_cluster(mpi, launcher) else { return };
    site.write_script("apptainer", MOCK_APPTAINER);
    // It does not `exec`, and it needs its quoted argument intact.
    site.write_script(
        "select_gpu",
        r#"[ "$1" = "a 'b' : \$c" ] || exit 1
           export CUDA_VISIBLE_DEVICES=${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-$SLURM_LOCALID}}
           "${@:2}"; exit"#,
    );
    site.run_successfully("mkdir image; cp print_slot image");
    let container_command = "./apptainer exec image /mnt/print_slot 0:3";
    let traced = site.trace_and_optimize(&format!("$GAMAP $LAUNCH {container_command}"));
    let launcher_arguments = if launcher == Launcher::Srun { "--launcher srun" } else { "" };
    check_all_rows(["$LAUNCH", launcher_arguments], |arguments| {
        site.run_job(&format!("{STRICT_LAUNCH} {arguments} {container_command}")).assert_placed(&traced);
    });
    let script = format!(r#"$GAMAP $LAUNCH env OMP_NUM_THREADS=3 nice -n 1 ./select_gpu "a 'b' : \$c" {PROGRAM}"#);
    assert!(site.assert_places_ranks(&script).list_field("gpus").contains(&"1"));
}
