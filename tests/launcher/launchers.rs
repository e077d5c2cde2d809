//! One placement under each launcher, compared with what the kernel and MPI report to every rank.

use std::process::Command;

use gamap_testbed::{Cluster, Mpi, run_command};

use crate::support::*;

fn assert_scrambled_output(mpi: Mpi, cluster: Cluster, mut command: Command) {
    let output = match mpi {
        Mpi::Mpich4 => read_lines_and_stop(cluster, command, SCRAMBLED_BINDINGS.len()),
        _ => run_command(&mut command),
    };
    assert_eq!(sort_lines(&output), SCRAMBLED_OUTPUT, "{mpi:?}");
}

/// `--launcher` is not set, and the `mpirun` on the PATH belongs to only one of the MPI libraries.
fn assert_detected_launcher_binds_ranks(mpi: Mpi) {
    let Some(cluster) = start_scrambled_cluster() else { return };
    let mut command = cluster.create_command(GAMAP_LAUNCH);
    command.arg(compile_whereami(mpi, &cluster));
    assert_scrambled_output(mpi, cluster, command);
}

fn assert_binds_ranks_in_slurm_job(mpi: Mpi, options: &[&str]) {
    let Some(mut cluster) = start_scrambled_cluster() else { return };
    cluster.start_slurm(&[]);
    let mut command = cluster.create_command("salloc");
    command.args(["--quiet", "--nodes=3", "--exclusive", GAMAP_LAUNCH]).args(options);
    command.arg(compile_whereami(mpi, &cluster));
    assert_scrambled_output(mpi, cluster, command);
}

fn assert_places_two_programs(mpi: Mpi) {
    let Some(cluster) = start_scrambled_cluster() else { return };
    let [ice, sea] = ["ice", "sea"]
        .map(|name| write_script(cluster.get_directory(), name, &format!("echo {name} $GAMAP_RANK $(hostname) $1")));
    let mut command = cluster.create_command(GAMAP_LAUNCH);
    command.arg("--launcher").arg(mpi.get_tool_path("mpirun"));
    command.args(["-n", "2"]).arg(ice).args(["x", ":", "-n", "3"]).arg(sea).arg("y");
    let output = sort_lines(&run_command(&mut command));
    assert_eq!(output, "ice 0 n0 x\nice 1 n2 x\nsea 2 n1 y\nsea 3 n2 y\nsea 4 n0 y\n", "{mpi:?}");
}

#[test]
fn binds_ranks_under_open_mpi_4() {
    assert_detected_launcher_binds_ranks(Mpi::OpenMpi4);
    assert_places_two_programs(Mpi::OpenMpi4);
}

#[test]
fn binds_ranks_under_hydra_4_0() {
    assert_detected_launcher_binds_ranks(Mpi::Mpich4);
    assert_places_two_programs(Mpi::Mpich4);
}

#[test]
#[ignore = "needs $GAMAP_OMPI5"]
fn binds_ranks_under_open_mpi_5() {
    assert_detected_launcher_binds_ranks(Mpi::OpenMpi5);
    assert_places_two_programs(Mpi::OpenMpi5);
    assert_binds_ranks_in_slurm_job(Mpi::OpenMpi5, &[]);
}

#[test]
#[ignore = "needs $GAMAP_MPICH5"]
fn binds_ranks_under_hydra_5() {
    assert_detected_launcher_binds_ranks(Mpi::Mpich5);
    assert_places_two_programs(Mpi::Mpich5);
    assert_binds_ranks_in_slurm_job(Mpi::Mpich5, &[]);
    assert_binds_ranks_in_slurm_job(Mpi::Mpich5, &["--launcher-type", "hydra4.0"]);
    assert_binds_ranks_in_slurm_job(Mpi::Mpich5, &["--launcher", "srun"]);
}

/// The ranks do not initialize MPI, because 240 of them would busy-wait for minutes on the shared CPUs.
#[test]
#[ignore = "needs $GAMAP_MPICH5"]
fn renumbers_more_ranks_than_hydra_rank_map_holds() {
    let Some(cluster) = Cluster::start_with_hosts(2) else { return };
    let bindings: Vec<_> = (0..240).map(|rank| (["n0", "n1"][rank % 2], "0-1")).collect();
    write_bindings(cluster.get_directory(), &bindings);
    let mut command = cluster.create_command(GAMAP_LAUNCH);
    command.arg("--launcher").arg(Mpi::Mpich5.get_tool_path("mpiexec"));
    let output = run_command(command.args(["sh", "-c", "echo $PMI_RANK $(hostname)"]));
    let expected: String = bindings.iter().enumerate().map(|(rank, (host, _))| format!("{rank} {host}\n")).collect();
    assert_eq!(sort_lines(&output), sort_lines(&expected));
}

#[test]
fn binds_open_mpi_ranks_under_srun() {
    assert_binds_ranks_in_slurm_job(Mpi::OpenMpi4, &["--launcher", "srun"]);
}

#[test]
fn binds_mpich_ranks_under_srun() {
    assert_binds_ranks_in_slurm_job(Mpi::Mpich4, &["--launcher", "srun"]);
}

#[test]
fn binds_ranks_under_mpirun_inside_slurm_job() {
    assert_binds_ranks_in_slurm_job(Mpi::OpenMpi4, &[]);
    assert_binds_ranks_in_slurm_job(Mpi::Mpich4, &[]);
}

/// Cray's reordering is not available, but a real srun must start the processes that the order file assumes.
#[test]
fn srun_block_distribution_matches_cray_order_file() {
    let Some(mut cluster) = Cluster::start_with_hosts(3) else { return };
    cluster.start_slurm(&[]);
    write_bindings(
        cluster.get_directory(),
        &[("n0", "0"), ("n1", "0"), ("n2", "1"), ("n0", "1"), ("n1", "1"), ("n2", "0")],
    );
    let script = r#"set -- $(tr , ' ' <"$MPICH_RANK_REORDER_FILE"); shift $SLURM_PROCID
        echo $1 $(hostname) $(taskset -cp $$ | cut -d: -f2)"#;
    let mut command = cluster.create_command("salloc");
    command.args(["-Q", "-N3", "--ntasks-per-node=2", GAMAP_LAUNCH, "--launcher-type", "cray"]);
    command.args(["srun", "--cpu-bind=map_cpu:0,1", "sh", "-c", script]);
    let (stdout, stderr) = run_expecting_status(0, &mut command);
    assert_eq!(sort_lines(&stdout), "0 n0 0\n1 n1 0\n2 n2 1\n3 n0 1\n4 n1 1\n5 n2 0\n");
    assert_contains(&stderr, "support for Cray MPICH follows its documentation and is untried");
}

#[test]
fn detects_cray_mpich_and_keeps_distribution() {
    let directory = create_mapping_directory(&[("n0", "0"), ("n1", "0"), ("n0", "1"), ("n1", "1")]);
    let mut command = create_local_launch(directory.path());
    command.envs([("CRAY_MPICH_DIR", "/opt/cray/pe/mpich"), ("SLURM_JOB_ID", "1"), ("SLURM_JOB_NODELIST", "n[0-1]")]);
    let output = run_command(command.args(["--dry-run", "./solver"]));
    assert_contains(&output, "MPICH_RANK_REORDER_METHOD=3");
    assert_eq!(get_file_lines(&output, "/optimised"), ["0,2", "1,3"]);
    assert!(!output.contains("arbitrary"), "{output}");
}

#[test]
fn executable_links_no_mpi_library() {
    let libraries = run_command(Command::new("ldd").arg(GAMAP_LAUNCH));
    assert_contains(&libraries, "libc.so");
    assert!(!libraries.contains("libmpi"), "{libraries}");
}

#[test]
fn placement_variables_apply_to_one_step_only() {
    let Some(mut cluster) = start_scrambled_cluster() else { return };
    cluster.start_slurm(&[]);
    let script = format!(r#"{GAMAP_LAUNCH} --launcher srun "$@" && echo "hostfile: $SLURM_HOSTFILE""#);
    let mut command = cluster.create_command("salloc");
    command.args(["-Q", "-N3", "--exclusive", "sh", "-c", &script, "sh"]).args(PRINT_BINDING);
    assert_eq!(sort_lines(&run_command(&mut command)), "0 n0 1\n1 n2 0\n2 n1 0-1\n3 n2 1\n4 n0 0\nhostfile: \n");
}

#[test]
fn partial_node_job_uses_its_own_cpus_instead_of_traced_ones() {
    let Some(mut cluster) = Cluster::start_with_hosts(2) else { return };
    cluster.start_slurm(&[]);
    write_bindings(cluster.get_directory(), &[("n0", "1"), ("n1", "1")]);
    let mut command = cluster.create_command("salloc");
    command.args(["-Q", "-N2", "-n2", GAMAP_LAUNCH, "--launcher", "srun"]).args(PRINT_BINDING);
    assert_eq!(sort_lines(&run_command(&mut command)), "0 n0 0\n1 n1 0\n");
}

/// Open MPI 5 behaves like this mock in some runs of a short program.
#[test]
fn discovery_succeeds_if_mpirun_hangs_after_all_processes_exit() {
    let directory = create_local_mapping_directory();
    let script = r#"mpirun.openmpi "$@"; [[ $* != */discovery* ]] || exec sleep 1000"#;
    let mpirun = write_script(directory.path(), "mpirun", script);
    let mut command = create_local_launch(directory.path());
    command.arg("--strict").arg(mpirun).args(["-n", "2", "--bind-to", "core"]).args(PRINT_BINDING);
    assert_eq!(sort_lines(&run_command(&mut command)), format_local_bindings(["1", "0"]));
}
