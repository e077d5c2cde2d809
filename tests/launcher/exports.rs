//! `--export`. The files are tested with the commands that the export prints.

use std::{fs, process::Command};

use gamap_testbed::{Mpi, run_command};
use tempfile::TempDir;

use crate::support::*;

fn assert_export_binds_all_ranks(format: &str, mpi: Mpi) {
    let Some(cluster) = start_scrambled_cluster() else { return };
    let mut export = cluster.create_command(GAMAP_LAUNCH);
    let command_line = run_command(export.args(["--export", format]).arg(compile_whereami(mpi, &cluster)));
    let output = run_command(cluster.create_command("sh").args(["-c", &command_line]));
    assert_eq!(sort_lines(&output), SCRAMBLED_OUTPUT);
}

fn create_dry_export(directory: &TempDir, format: &str) -> Command {
    let mut command = create_local_launch(directory.path());
    command.args(["--dry-run", "--export", format]);
    command
}

#[test]
fn rankfile_binds_ranks_under_open_mpi_4() {
    assert_export_binds_all_ranks("rankfile", Mpi::OpenMpi4);
}

#[test]
#[ignore = "needs $GAMAP_OMPI5"]
fn rankfile_binds_ranks_under_open_mpi_5() {
    assert_export_binds_all_ranks("rankfile", Mpi::OpenMpi5);
}

#[test]
fn cost_of_exported_hosts_equals_cost_reported_by_gamap_opt() {
    let directory = TempDir::new().unwrap();
    let flows: Vec<[usize; 3]> =
        (0..12).flat_map(|rank| [[rank, (rank + 5) % 12, 90 + rank], [rank, (rank + 1) % 12, 7]]).collect();
    let rows: String = flows.iter().map(|[sender, receiver, bytes]| format!("{sender},{receiver},{bytes}\n")).collect();
    fs::write(directory.path().join("traffic.csv"), format!("sender,receiver,bytes\n{rows}")).unwrap();
    let mut optimizer = Command::new(env!("CARGO_BIN_EXE_gamap-opt"));
    optimizer.args(["traffic.csv", "--machine", "tree:4x3:1,10", "--objective", "sum", "--generations", "2"]);
    let summary = run_command(optimizer.current_dir(directory.path()));

    let output = run_command(create_dry_export(&directory, "slurm").env("LSB_MCPU_HOSTS", "a 4 b 4 c 4"));
    let hosts = get_file_lines(&output, "/slurm_hostfile")[1..].to_vec();
    let get_distance = |a: usize, b: usize| if hosts[a] == hosts[b] { 1 } else { 10 };
    let cost: usize = flows.iter().map(|&[sender, receiver, bytes]| bytes * get_distance(sender, receiver)).sum();
    assert_contains(&summary, &format!("-> {cost} (-"));
}

#[test]
fn export_does_not_overwrite_file_of_user() {
    let directory = create_mapping_directory(&[("a", "0"), ("b", "1")]);
    fs::write(directory.path().join("machinefile"), "a:2\nb:2\n").unwrap();
    assert_fails_with(&mut create_dry_export(&directory, "hydra"), "machinefile exists and is not marked as an export");
    let (_, stderr) =
        run_expecting_status(1, create_dry_export(&directory, "hydra").args(["--hostfile", "machinefile"]));
    let (_, cause) = stderr.split_once("invalid output path for --export (set it with -o): ").expect(&stderr);
    assert_contains(cause, "machinefile");
}

#[test]
fn printed_command_divides_ranks_among_programs_and_quotes_arguments() {
    let directory = create_mapping_directory(&SCRAMBLED_BINDINGS);
    let mut command = create_dry_export(&directory, "rankfile");
    let output = run_command(command.args(["./ocean", "{U,p}", ":", "-n", "2", "./ice"]));
    assert_contains(&output, "-n 3 ./ocean '{U,p}' : -n 2 ./ice");
}

#[test]
#[ignore = "needs $GAMAP_MPICH5"]
fn machinefile_and_rank_map_bind_ranks_under_hydra_5() {
    assert_export_binds_all_ranks("hydra", Mpi::Mpich5);

    // A job script of its own uses the native files, without the printed command.
    let Some(cluster) = start_scrambled_cluster() else { return };
    let program = compile_whereami(Mpi::Mpich5, &cluster);
    run_command(cluster.create_command(GAMAP_LAUNCH).args(["--export", "hydra"]).arg(&program));
    let script = r#""$0" -f machinefile -rankmap "$(cat machinefile.rankmap)" -n 5 "$1""#;
    let mut command = cluster.create_command("sh");
    command.args(["-c", script]).arg(Mpi::Mpich5.get_tool_path("mpiexec")).arg(program);
    assert_eq!(sort_lines(&run_command(&mut command)), SCRAMBLED_OUTPUT);
}

#[test]
fn slurm_hostfile_from_outside_job_selects_hosts_under_srun() {
    let Some(mut cluster) = start_scrambled_cluster() else { return };
    let program = compile_whereami(Mpi::OpenMpi4, &cluster);
    let command_line = run_command(cluster.create_command(GAMAP_LAUNCH).args(["--export", "slurm"]).arg(program));
    assert!(command_line.starts_with("# Not verified"), "{command_line}");
    cluster.start_slurm(&[]);
    let mut job = cluster.create_command("salloc");
    job.env("SLURM_MPI_TYPE", "pmix").args(["-Q", "-N3", "--exclusive", "sh", "-c", &command_line]);
    assert_eq!(get_column(&sort_lines(&run_command(&mut job)), 1), SCRAMBLED_BINDINGS.map(|(host, _)| host));
}

#[test]
fn intel_and_cray_files_follow_vendor_documentation() {
    let directory = create_mapping_directory(&[("a", "0"), ("b", "0"), ("b", "1"), ("a", "1")]);
    let [intel, cray] =
        ["intel", "cray"].map(|format| run_command(create_dry_export(&directory, format).arg("./solver")));
    assert_eq!(get_file_lines(&intel, "/machinefile")[1..], ["a:1", "b:2", "a:1"]);
    // The file lists the rank of each slot, which is the inverse of the slot of each rank: 0, 2, 3, 1.
    assert_eq!(get_file_lines(&cray, "/MPICH_RANK_ORDER")[1..], ["0,3", "1,2"]);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn long_rank_map_is_not_written() {
    let bindings: Vec<_> = (0..240).map(|rank| (["n0", "n1"][rank % 2], "0-1")).collect();
    let directory = create_mapping_directory(&bindings);
    let (stdout, stderr) = run_expecting_status(0, &mut create_dry_export(&directory, "hydra"));
    assert_contains(&stderr, "would overflow Hydra's buffer");
    assert!(!stdout.contains("rankmap"), "{stdout}");
    assert_eq!(get_planned_hosts(&stdout), Vec::from_iter(bindings.iter().map(|binding| binding.0)));
}
