//! Checks the testbed's properties that other tests rely on.

use gamap_testbed::{Cluster, Mpi, get_testbed_file, run_command};

#[test]
fn only_traffic_between_the_switches_crosses_the_uplink() {
    let Some(cluster) = Cluster::start_with_hosts(4) else { return };
    let halo = Mpi::OpenMpi4.compile_program(&get_testbed_file("programs/halo.c"), cluster.get_directory());
    let measure_uplink_bytes = |hosts| {
        let initial_bytes = cluster.read_uplink_bytes();
        run_command(
            cluster.create_mpirun_command(Mpi::OpenMpi4, hosts, 1).arg(&halo).args(["2", "1", "1", "100000", "1", "0"]),
        );
        cluster.read_uplink_bytes() - initial_bytes
    };
    assert!(measure_uplink_bytes(&["n0", "n1"]) < 10_000);
    assert!((400_000..500_000).contains(&measure_uplink_bytes(&["n0", "n2"])));
}

#[test]
fn both_debian_mpis_run_on_this_host() {
    for mpi in [Mpi::OpenMpi4, Mpi::Mpich4] {
        let directory = tempfile::tempdir().unwrap();
        let output = run_command(
            mpi.create_mpirun_command(3)
                .arg(mpi.compile_program(&get_testbed_file("programs/whereami.c"), directory.path())),
        );
        assert_eq!(output.lines().filter(|line| line.ends_with(" 3")).count(), 3, "{output}");
    }
}
