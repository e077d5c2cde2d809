//! `gamap-launch PROGRAM`, whose reference launch is the traced run.

use gamap_testbed::Mpi;

use crate::{
    rank_table::RankTable,
    site::{Launcher, OTHER_HOSTS, PROGRAM, STRICT_LAUNCH, Site, TRACED_HOSTS, check_all_rows, test_with_launchers},
};

const EXPORT_OPENMP_BINDING: &str = "export OMP_PLACES=cores OMP_PROC_BIND=close";

/// Returns the options of `$LAUNCH` that leave ranks unbound, and those that give each rank one core.
fn get_binding_options(site: &Site) -> [&'static str; 2] {
    match (site.launcher, site.mpi) {
        (Launcher::Srun, _) => ["--cpu-bind=none", "--cpu-bind=map_cpu:1,0"],
        (_, Mpi::OpenMpi4 | Mpi::OpenMpi5) => {
            ["--bind-to none -x OMP_PLACES -x OMP_PROC_BIND", "--map-by node --bind-to core"]
        }
        (_, Mpi::Mpich4 | Mpi::Mpich5) => ["", "-bind-to user:1,0"],
        (_, Mpi::IntelMpi) => ["-genv I_MPI_PIN off", "-genv I_MPI_PIN_DOMAIN core"],
    }
}

/// Returns the arguments with which `gamap-launch PROGRAM` uses the selected hosts.
fn get_host_arguments(site: &Site) -> &'static str {
    match site.launcher {
        Launcher::Srun => "--launcher srun",
        Launcher::Mpirun if site.hosts == TRACED_HOSTS => "",
        Launcher::Mpirun => "--hostfile hosts",
    }
}

test_with_launchers!(reproduces_traced_masks_of_ranks_and_threads);
fn reproduces_traced_masks_of_ranks_and_threads(mpi: Mpi, launcher: Launcher) {
    let Some(mut site) = Site::start_cluster(mpi, launcher) else { return };
    let [unbound_options, bound_options] = get_binding_options(&site);
    let rows = [(EXPORT_OPENMP_BINDING, unbound_options, "[0][1]"), ("", bound_options, "[1]")];
    check_all_rows(rows, |(setup, options, expected_threads)| {
        let script = format!("{setup}\n$GAMAP $LAUNCH {options} {PROGRAM}");
        site.hosts = TRACED_HOSTS;
        let traced = site.trace_and_optimize(&script);
        assert!(traced.list_field("threads").iter().any(|threads| threads.starts_with(expected_threads)));
        let assert_reproduces = |site: &Site, reference: RankTable| {
            let placed = site.run_job(&format!("{setup}\n{STRICT_LAUNCH} {} {PROGRAM}", get_host_arguments(site)));
            match launcher {
                Launcher::Mpirun => {
                    placed.remove_ambiguous_locality().assert_placed(&reference.remove_ambiguous_locality())
                }
                Launcher::Srun => placed.assert_placed(&reference),
            }
        };
        assert_reproduces(&site, traced);
        site.hosts = OTHER_HOSTS;
        assert_reproduces(&site, site.run_job(&script));
    });
}

#[test]
fn run_without_gain_stays_as_traced() {
    let Some(site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    let rows = [
        ("", "$LAUNCH --bind-to none"),
        ("", "$LAUNCH --bind-to core"),
        (EXPORT_OPENMP_BINDING, "$MPIRUN -H $A,$B -n 2 --bind-to none -x OMP_PLACES -x OMP_PROC_BIND"),
    ];
    check_all_rows(rows, |(setup, command)| {
        let traced = site.trace_and_optimize(&format!("{setup}\n$GAMAP {command} ./print_slot 0:1"));
        let output = site.run_successfully(&format!("{setup}\ngamap-launch ./print_slot 0:1"));
        output.assert_reports_fallback("no gain");
        assert_eq!(output.parse_ranks().remove_ambiguous_locality(), traced.remove_ambiguous_locality());
    });
}

#[test]
fn one_rank_per_host_is_kept_on_larger_hosts() {
    for launcher in [Launcher::Mpirun, Launcher::Srun] {
        let Some(mut site) = Site::start_cluster(Mpi::OpenMpi4, launcher) else { return };
        site.job_options = "-w $A,$B --exclusive";
        site.trace_and_optimize("$GAMAP $MPIRUN -H $A:2,$B:2 -npernode 1 -n 2 ./print_slot 0:1");
        site.hosts = OTHER_HOSTS;
        let rows = match launcher {
            Launcher::Mpirun => ["--hostfile hosts --launcher-args '-npernode 1'", "--hostfile hosts"],
            Launcher::Srun => ["--launcher srun", ""],
        };
        check_all_rows(rows, |arguments| {
            assert_eq!(site.run_job(&format!("gamap-launch {arguments} ./print_slot 0:1")).list_hosts(), OTHER_HOSTS);
        });
    }
}

#[test]
fn hostfile_with_extra_hosts_is_used_as_by_launcher() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    site.run_successfully("printf '%s slots=2\n' n3 n0 n1 n2 >large");
    let output = site.run_successfully(&format!("{STRICT_LAUNCH} --hostfile large {PROGRAM}"));
    output.parse_ranks().assert_placed(&site.run_job(&format!("$MPIRUN --hostfile large -n 4 {PROGRAM}")));
    assert!(output.stderr.contains("2 of the 4 hosts"));

    let spread = site.run_job(&format!("gamap-launch --hostfile large --launcher-args '--map-by node' {PROGRAM}"));
    spread.assert_same_slots(&site.run_job(&format!("$MPIRUN --hostfile large -n 4 --map-by node {PROGRAM}")));
}

#[test]
fn mapping_for_synthetic_machine_launches_on_traced_hosts() {
    let Some((site, traced)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    site.run_successfully("gamap-opt dumps --machine torus:4x4 --generations 1 --threads 1");
    site.run_job(&format!("gamap-launch {PROGRAM}")).assert_same_slots(&traced);
}

#[test]
fn concurrent_jobs_stay_within_their_taskset_masks() {
    for mpi in [Mpi::OpenMpi4, Mpi::Mpich4] {
        let Some(site) = Site::start_cluster(mpi, Launcher::Mpirun) else { return };
        site.trace_and_optimize("$GAMAP $MPIRUN -n 2 --bind-to core ./print_slot 0:1");
        // Concurrent Open MPI jobs race to create and remove a shared session directory.
        site.run_successfully(
            "run_on_cpu() { TMPDIR=$(mktemp -d) taskset -c $1 gamap-launch ./print_slot 0:1 >output$1; }
             run_on_cpu 0 & run_on_cpu 1
             wait $!",
        );
        for cpu in ["0", "1"] {
            assert_eq!(site.run_job(&format!("cat output{cpu}")).list_field("cpus"), [cpu; 2]);
        }
    }
}
