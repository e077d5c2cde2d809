//! The permutations that memory and GPUs rule out, and the network of another allocation.

use gamap_testbed::Mpi;

use crate::site::{Launcher, OTHER_HOSTS, PROGRAM, STRICT_LAUNCH, Site, TRACED_HOSTS, check_all_rows};

/// Joining ranks 0 and 2 would gain most, and joining ranks 0 and 3 is the next best.
const TWO_PAIR_PROGRAM: &str = "./print_slot 0:2 0:2 0:3";

#[test]
fn ranks_with_large_memory_stay_on_different_hosts() {
    let Some(mut site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    let script = format!("$GAMAP $LAUNCH {TWO_PAIR_PROGRAM}");
    let traced = site.trace_and_optimize(&script);
    site.run_script(STRICT_LAUNCH, &script).parse_ranks().assert_joins_pairs(&traced, &[(0, 2)]);

    site.trace_and_optimize(&format!("{script} +0 +2"));
    site.run_job(&format!("{STRICT_LAUNCH} {TWO_PAIR_PROGRAM}")).assert_placed(&traced);
    site.hosts = OTHER_HOSTS;
    site.assert_places_ranks(&script);
}

#[test]
fn gpu_selected_by_world_rank_stays_distinct_on_each_host() {
    let Some(mut site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    // Ranks 0 and 2 would both select the GPU `rank % 2 == 0`.
    let gpu_script = format!("$GAMAP $LAUNCH -x CUDA_VISIBLE_DEVICES=0,1 {TWO_PAIR_PROGRAM}");
    check_all_rows([&gpu_script, &format!("$GAMAP $LAUNCH {TWO_PAIR_PROGRAM}")], |traced_script| {
        site.hosts = TRACED_HOSTS;
        site.trace_and_optimize(traced_script);
        site.assert_places_ranks(&gpu_script);
        site.hosts = OTHER_HOSTS;
        site.assert_places_ranks(&gpu_script);
    });
}

#[test]
fn places_ranks_if_probe_fails_or_finds_no_hierarchy() {
    let Some(site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    let format_script = |hosts| format!("$GAMAP $MPIRUN -H {hosts} -n 6 --bind-to core {PROGRAM}");
    site.trace_and_optimize(&format_script("n0:2,n1:2,n2:2"));
    let script = format_script("n3:2,n4:2,n5:2");
    let reference = site.run_job(&script);
    check_all_rows(["--probe-interface absent0", ""], |options| {
        site.run_script(&format!("{STRICT_LAUNCH} {options}"), &script).parse_ranks().assert_placed(&reference);
    });
}
