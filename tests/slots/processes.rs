//! Standard input, signals and the exit status in the prefix form.

use std::fs;

use gamap_testbed::Mpi;

use crate::{
    rank_table::RankTable,
    site::{Launcher, PROGRAM, STRICT_LAUNCH, Site, test_with_launchers},
};

const READ_RANK: &str = "rank=${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}}";

test_with_launchers!(forwards_input_signals_and_exit_status);
fn forwards_input_signals_and_exit_status(mpi: Mpi, launcher: Launcher) {
    let Some((site, traced)) = Site::start_with_mapping(mpi, launcher) else { return };
    assert_forwards_input_and_exit_status(&site, &traced);
    // Intel MPI's launcher is terminated by SIGUSR1.
    if mpi != Mpi::IntelMpi {
        assert_forwards_signal(&site, &traced);
    }
}

fn assert_forwards_input_and_exit_status(site: &Site, traced: &RankTable) {
    // Rank 3 exits last, because Hydra's status otherwise also reflects the ranks that it then kills.
    let body = format!(
        "{READ_RANK}
         echo $$ >pid$rank
         [ $rank != 0 ] || head -n 2 >input
         {PROGRAM} >output$rank
         [ $rank = 3 ] || exit 0
         for pid in $(cat pid[012]); do while [ -e /proc/$pid/exe ]; do sleep 0.05; done; done
         exit 7"
    );
    site.write_script("copy_input", &body);
    let output = site.run_script(STRICT_LAUNCH, "printf 'first\nsecond\n' | $GAMAP $LAUNCH ./copy_input");
    assert_eq!(output.status, Some(7));
    assert_eq!(fs::read_to_string(site.get_path("input")).unwrap(), "first\nsecond\n");
    site.run_job("cat output?").assert_placed(traced);
}

/// The ranks start the program only on SIGUSR1, which schedulers send before a time limit.
fn assert_forwards_signal(site: &Site, traced: &RankTable) {
    site.write_script(
        "wait_for_signal",
        &format!("{READ_RANK}\ntrap 'exec {PROGRAM}' USR1\ntouch ready$rank\nwhile :; do sleep 0.05; done"),
    );
    let script = "rm -f ready?
        $GAMAP $LAUNCH ./wait_for_signal &
        until ls ready{0..3} &>/dev/null; do kill -0 $!; sleep 0.05; done
        kill -USR1 $!
        wait $!";
    site.run_script(STRICT_LAUNCH, script).parse_ranks().assert_placed(traced);
}

#[test]
fn termination_during_discovery_leaves_no_process_or_file() {
    let Some((site, _)) = Site::start_with_mapping(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    site.write_script(
        "bin/mpirun",
        r#"[ "$1" != --version ] || exec $MPIRUN "$@"; echo $$ >/run/pid; exec sleep infinity"#,
    );
    let output = site.run_successfully(&format!(
        r#"files=$(ls -A)
           gamap-launch --timeout 1000 mpirun -hostfile hosts -n 4 {PROGRAM} &
           until [ -s /run/pid ]; do kill -0 $!; sleep 0.05; done
           kill -TERM $!
           wait $! || echo $?
           while kill -0 $(</run/pid) 2>/dev/null || [ "$(ls -A)" != "$files" ]; do sleep 0.05; done"#
    ));
    assert_eq!(output.stdout, "143\n");
}
