//! Settings of a Slurm job that reach srun through the environment, and steps that share the job.

use gamap_testbed::{Mpi, get_tracer_library};

use crate::site::{Launcher, OTHER_HOSTS, PROGRAM, STRICT_LAUNCH, Site, check_all_rows};

#[test]
fn job_settings_give_each_rank_its_own_cpu() {
    let Some((mut site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Srun) else { return };
    let rows = [
        ("-N2 --ntasks-per-node=2 -c1 --exclusive", "SRUN_CPUS_PER_TASK=1"),
        ("-w n2,n3 --ntasks-per-node=2 --hint=nomultithread", ""),
        ("-w n2,n3 -n4", "SLURM_HINT=nomultithread"),
    ];
    check_all_rows(rows, |(job_options, variables)| {
        site.job_options = job_options;
        let reference = site.run_job(&format!("{variables} $LAUNCH {PROGRAM}"));
        assert_eq!(reference.list_field("cpus"), ["0", "1", "0", "1"]);
        for command in ["$LAUNCH", "--launcher srun"] {
            site.run_job(&format!("{variables} {STRICT_LAUNCH} {command} {PROGRAM}")).assert_placed(&reference);
        }
    });
}

#[test]
fn gpu_selected_by_local_index_stays_with_its_cpu() {
    let Some(mut site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Srun) else { return };
    site.write_script("select_gpu", r#"CUDA_VISIBLE_DEVICES=$SLURM_LOCALID exec "$@""#);
    let script = format!("$GAMAP $LAUNCH --cpu-bind=map_cpu:1,0 ./select_gpu {PROGRAM}");
    site.trace_and_optimize(&script);
    site.hosts = OTHER_HOSTS;
    let reference = site.run_job(&script);
    assert_eq!(
        [reference.list_field("cpus"), reference.list_field("gpus")],
        [["1", "0", "1", "0"], ["0", "1", "0", "1"]]
    );
    site.run_script(STRICT_LAUNCH, &script).parse_ranks().assert_placed(&reference);
    site.run_job(&format!("{STRICT_LAUNCH} --launcher srun ./select_gpu {PROGRAM}")).assert_placed(&reference);
}

#[test]
fn memory_binding_does_not_separate_gpu_from_its_cpus() {
    let Some((mut site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Srun) else { return };
    site.job_options = "-w $A,$B --ntasks-per-node=2 --gpus-per-node=2";
    // Beside rank 2, srun would give rank 1 the first slot, whose rank selects the other GPU by `rank % 2`.
    site.assert_falls_back(
        &format!("$GAMAP $LAUNCH --cpu-bind=cores --mem-bind=local {PROGRAM}"),
        "in ascending order",
    );
}

#[test]
fn mpirun_inside_job_keeps_slots() {
    for mpi in [Mpi::OpenMpi4, Mpi::Mpich4] {
        let Some((mut site, _)) = Site::start_with_mapping(mpi, Launcher::Srun) else { return };
        site.hosts = OTHER_HOSTS;
        site.assert_places_ranks(&format!("$GAMAP $MPIRUN --bind-to core {PROGRAM}"));
    }
}

#[test]
fn discovery_does_not_wait_for_another_step() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Srun) else { return };
    // The step holds one CPU until the script ends.
    let start_step = "rm -f started
        srun -N1 -n1 --ntasks-per-node=1 --exact sh -c 'touch started; exec sleep infinity' >/dev/null 2>&1 &
        step_pid=$!; trap 'kill $step_pid' EXIT
        until [ -e started ]; do sleep 0.05; done";
    site.assert_places_ranks(&format!("{start_step}\n$GAMAP $LAUNCH --overlap {PROGRAM}"));

    let output = site.run_script("", &format!("{start_step}\n{STRICT_LAUNCH} --timeout 1000 $LAUNCH {PROGRAM}"));
    output.assert_fails_with("discovery failed");
}

#[test]
fn heterogeneous_job_runs_unchanged() {
    let Some((mut site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Srun) else { return };
    site.job_options = "-w $A -n2 : -w $B -n2";
    // With the PMIx plugin, srun 22.05 sometimes hangs after a heterogeneous step, so these tasks do not use MPI.
    site.write_script("print_task", "echo $SLURM_PROCID $HOSTNAME $(grep Cpus_allowed_list /proc/self/status)");
    let command = "srun -n2 ./print_task : -n2 ./print_task";
    let reference = site.run_successfully(&format!("{command} | sort")).stdout;
    assert_eq!(reference.lines().map(|line| &line[..4]).collect::<Vec<_>>(), ["0 n0", "1 n0", "2 n1", "3 n1"]);
    check_all_rows([command, "--launcher-args --mpi=none ./print_task"], |arguments| {
        let output = site.run_successfully(&format!("gamap-launch {arguments} | sort"));
        output.assert_reports_fallback("heterogeneous");
        assert_eq!(output.stdout, reference);
    });
}

#[test]
fn task_prolog_runs_with_exported_preload() {
    let Some(site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Srun) else { return };
    site.write_script("prolog", "echo export CUDA_VISIBLE_DEVICES=$SLURM_LOCALID");
    let command = format!("$LAUNCH --task-prolog=$PWD/prolog {PROGRAM}");
    site.trace_and_optimize(&format!("(export LD_PRELOAD='{}'; {command})", get_tracer_library().display()));
    assert!(site.assert_places_ranks(&format!("$GAMAP {command}")).list_field("gpus").contains(&"1"));
}
