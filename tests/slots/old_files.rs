//! Launches from the dumps and the mapping of release 0.1.0, for eight ranks on the hosts n0 to n3.

use gamap_testbed::Mpi;

use crate::site::{Launcher, STRICT_LAUNCH, Site, check_all_rows};

const DATA_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compatibility/data/0.1.0");
/// The pairs of ranks with twice the traffic of any other.
const HEAVY_PAIRS: [(usize, usize); 4] = [(0, 5), (1, 6), (2, 7), (3, 4)];

#[test]
fn version_1_dumps_and_mapping_are_placed() {
    let Some(site) = Site::start_cluster(Mpi::OpenMpi4, Launcher::Mpirun) else { return };
    let command = "$MPIRUN -H n0:2,n1:2,n2:2,n3:2 -n 8";
    site.run_successfully(&format!(
        "cp print_slot halo
         cp -r '{DATA_DIRECTORY}/dumps' .
         cp '{DATA_DIRECTORY}/mapping.json' old.json
         gamap-opt dumps --generations 3 --threads 1 -o new.json"
    ));
    // These files cannot tell whether OpenMP had narrowed the masks, so the threads must not lose a CPU.
    let variables = "OMP_PLACES=cores OMP_PROC_BIND=close";
    let unbound_reference = site.run_job(&format!("{variables} {command} -x OMP_PLACES -x OMP_PROC_BIND ./halo"));
    let bound_reference = site.run_job(&format!("{command} --bind-to core ./halo"));
    check_all_rows(["old.json", "new.json"], |mapping| {
        let launch = format!("{STRICT_LAUNCH} --mapping {mapping}");
        site.run_job(&format!("{variables} {launch} ./halo")).assert_joins_pairs(&unbound_reference, &HEAVY_PAIRS);
        site.run_job(&format!("{launch} {command} --bind-to core ./halo"))
            .assert_joins_pairs(&bound_reference, &HEAVY_PAIRS);
    });
}
