//! `--trace` and `--print-lib`.

use std::{fs, path::Path, process::Command};

use gamap_testbed::{Cluster, Mpi, get_testbed_file, get_tracer_library, run_command};

use crate::support::*;

/// The source of the hosts for a traced run.
#[derive(Clone, Copy)]
enum HostSource {
    Hostfile,
    SlurmJob,
}

/// Traces a ring of four ranks, and checks the recorded traffic and hosts.
fn assert_traces_ring(mpi: Mpi, host_source: HostSource) {
    get_tracer_library();
    let Some(mut cluster) = Cluster::start_with_hosts(2) else { return };
    // Across hosts, Debian's MPICH often hangs in `MPI_Finalize`, so it gets a single host.
    let (hostfile, expected_hosts) = match mpi {
        Mpi::Mpich4 => ("n1 slots=4", ["n1"].as_slice()),
        _ => ("n0:2\nn1:2\n", ["n0", "n1"].as_slice()),
    };
    let mut command;
    match host_source {
        HostSource::Hostfile => {
            fs::write(cluster.get_directory().join("hosts"), hostfile).unwrap();
            command = cluster.create_command(GAMAP_LAUNCH);
            command.args(["-n", "4", "--hostfile", "hosts"]);
        }
        HostSource::SlurmJob => {
            cluster.start_slurm(&[]);
            command = cluster.create_command("salloc");
            command.args(["-Q", "-N2", "-n4", "--ntasks-per-node=2", GAMAP_LAUNCH, "--launcher", "srun"]);
        }
    }
    let halo = mpi.compile_program(&get_testbed_file("programs/halo.c"), cluster.get_directory());
    command.env("COMMTRACE_DIR", "my dumps").arg("--trace").arg(halo).args(["4", "1", "1", "1000", "3", "0"]);
    run_command(&mut command);

    let (traffic, trace) = gamap_trace::read_trace(&cluster.get_directory().join("my dumps"), None).unwrap();
    let peer_flows = traffic.get_flows().iter().filter(|flow| flow.sender != flow.receiver);
    assert_eq!(peer_flows.map(|flow| flow.bytes).collect::<Vec<_>>(), [3000; 8], "{mpi:?}");
    assert_eq!(trace.hosts.iter().map(|host| host.name.as_str()).collect::<Vec<_>>(), expected_hosts);
}

#[test]
fn traces_under_debian_launchers() {
    assert_traces_ring(Mpi::OpenMpi4, HostSource::Hostfile);
    assert_traces_ring(Mpi::Mpich4, HostSource::Hostfile);
    assert_traces_ring(Mpi::OpenMpi4, HostSource::SlurmJob);
}

#[test]
#[ignore = "needs $GAMAP_OMPI5 and $GAMAP_MPICH5"]
fn traces_under_open_mpi_5_and_mpich_5() {
    assert_traces_ring(Mpi::OpenMpi5, HostSource::Hostfile);
    assert_traces_ring(Mpi::Mpich5, HostSource::Hostfile);
    assert_traces_ring(Mpi::Mpich5, HostSource::SlurmJob);
}

#[test]
fn print_lib_prefers_installed_library() {
    let directory = tempfile::tempdir().unwrap();
    let prefix = directory.path().canonicalize().unwrap();
    let executable = prefix.join("bin/gamap-launch");
    run_command(Command::new("install").arg("-D").arg(GAMAP_LAUNCH).arg(&executable));
    for library in ["lib/libcommtrace.so", "bin/libcommtrace.so"].map(|path| prefix.join(path)) {
        run_command(Command::new("install").arg("-D").arg(get_tracer_library()).arg(&library));
        let output = run_command(Command::new(&executable).arg("--print-lib"));
        assert_eq!(Path::new(output.trim_end()), library);
    }
}
