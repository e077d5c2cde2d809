//! The invariant over tables of real binding options, in each form of the command line that can carry them.

use std::fs;

use gamap_testbed::Mpi;
use serde_json::{Value, json};

use crate::site::{
    Launcher, OTHER_HOSTS, PROGRAM, STRICT_LAUNCH, Site, TRACED_HOSTS, check_all_rows, test_with_launchers,
};

/// Environment variables, and the launcher's options.
type Row = (&'static str, &'static str);

const OPENMP_BINDING: &str = "OMP_PLACES=cores OMP_PROC_BIND=close";

const OPEN_MPI_ROWS: &[Row] = &[
    ("", "-H $A:2,$B:2 -n 4 --bind-to core"),
    (OPENMP_BINDING, "--hostfile hosts -n 4 --bind-to none -x OMP_PLACES -x OMP_PROC_BIND"),
    ("", "--hostfile hosts"),
    ("", "--hostfile hosts -n 4 --map-by node --bind-to core"),
    ("", "--hostfile hosts --map-by ppr:2:node --bind-to hwthread"),
    ("", "-H $A:2,$B:2 -n 4 --map-by node:PE=1 -x OMP_NUM_THREADS=2"),
    ("", "-H $A:3,$B:1 -n 4 --bind-to core:overload-allowed"),
    ("", "-H $A:4,$B:4 -npernode 2 --bind-to numa"),
    ("", "--hostfile hosts -n 4 --rankfile reversed_cpus"),
];
const OPEN_MPI_4_ROWS: &[Row] = &[
    ("OMPI_MCA_hwloc_base_binding_policy=core", "--hostfile hosts -n 4 --mca rmaps_base_mapping_policy node"),
    ("", "--hostfile hosts -n 4 --cpu-set 1 --bind-to core:overload-allowed"),
];
const OPEN_MPI_5_ROWS: &[Row] = &[
    ("PRTE_MCA_hwloc_default_binding_policy=none", "--hostfile hosts -n 4 --map-by node"),
    ("", "--hostfile hosts -n 4 --map-by core:HWTCPUS --rank-by node"),
    ("", "--hostfile hosts -n 4 --map-by ppr:2:package --bind-to package"),
];
const HYDRA_ROWS: &[Row] = &[
    ("", "-hosts $A:2,$B:2 -n 4 -bind-to core"),
    (OPENMP_BINDING, "-f hosts -n 4"),
    ("", "-hosts $A,$B -n 4 -bind-to hwthread"),
    ("", "-hosts $A,$B -ppn 2 -n 4 -bind-to user:1,0 -genv OMP_NUM_THREADS 2"),
    ("HYDRA_BINDING=core", "-hosts $A:3,$B:1 -n 4"),
    ("", "-f hosts -n 4 -bind-to socket -map-by hwthread"),
];
const INTEL_ROWS: &[Row] = &[
    ("", "-hosts $A,$B -ppn 2 -n 4"),
    ("I_MPI_PIN=off OMP_PLACES=cores OMP_PROC_BIND=close", "-machinefile hosts -n 4"),
    ("I_MPI_PIN_PROCESSOR_LIST=1,0", "-hosts $A,$B -ppn 2 -n 4"),
    ("I_MPI_PIN_DOMAIN=omp OMP_NUM_THREADS=1", "-hosts $A,$B -ppn 1 -n 4"),
    ("I_MPI_PERHOST=2", "-hosts $A,$B -n 4 -genv I_MPI_PIN_DOMAIN socket"),
    ("", "-hosts $A,$B -ppn 3 -n 4 -genv I_MPI_PIN=off"),
];
/// These follow `--mpi`, in a job with two tasks on each node, and two GPUs if the options bind any.
const SRUN_ROWS: &[Row] = &[
    ("", "-c1 --gpus-per-task=1 --gpu-bind=closest"),
    (OPENMP_BINDING, "--cpu-bind=none"),
    ("", "--cpu-bind=map_cpu:1,0 --gpu-bind=map_gpu:0,1"),
    ("SRUN_CPUS_PER_TASK=1", "-N2 -n4 --distribution=cyclic"),
    ("", ""),
    ("", "--nodes 2 --ntasks-per-node 2 --cpu-bind=mask_cpu:0x3,0x3 --distribution=block:block"),
    ("", "--exact --hint=nomultithread --cpus-per-task=1"),
    ("SLURM_CPU_BIND=sockets", "--mem-bind=local --kill-on-bad-exit"),
];

/// The rows at the start of each table that the default suite runs in every form.
const ALL_FORMS_ROW_COUNT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Prefix,
    /// `--launcher` and `--launcher-args`, as in 0.1.0.
    LauncherArguments,
    /// The command that `--export` prints.
    Export,
}

fn list_rows(site: &Site) -> Vec<Row> {
    match (site.launcher, site.mpi) {
        (Launcher::Srun, _) => SRUN_ROWS.to_vec(),
        (_, Mpi::OpenMpi4) => [OPEN_MPI_ROWS, OPEN_MPI_4_ROWS].concat(),
        (_, Mpi::OpenMpi5) => [OPEN_MPI_ROWS, OPEN_MPI_5_ROWS].concat(),
        (_, Mpi::Mpich4 | Mpi::Mpich5) => HYDRA_ROWS.to_vec(),
        (_, Mpi::IntelMpi) => INTEL_ROWS.to_vec(),
    }
}

fn get_export_format(site: &Site) -> &'static str {
    match (site.launcher, site.mpi) {
        (Launcher::Srun, _) => "slurm",
        (_, Mpi::OpenMpi4 | Mpi::OpenMpi5) => "rankfile",
        (_, Mpi::Mpich4 | Mpi::Mpich5) => "hydra",
        (_, Mpi::IntelMpi) => "intel",
    }
}

fn check_row(site: &Site, (variables, options): Row, forms: &[Form]) {
    let [first_host, second_host] = site.hosts;
    let rankfile = [(first_host, 1), (first_host, 0), (second_host, 1), (second_host, 0)].into_iter().enumerate();
    let rankfile: String = rankfile.map(|(rank, (host, core))| format!("rank {rank}={host} slot={core}\n")).collect();
    fs::write(site.get_path("reversed_cpus"), rankfile).unwrap();

    let (launcher, launch_options) = site.get_launch_words();
    let options = if site.launcher == Launcher::Srun { format!("{launch_options} {options}") } else { options.into() };
    let reference = site.run_job(&format!("{variables} {launcher} {options} {PROGRAM}"));
    check_all_rows(forms, |form| {
        let command = match form {
            Form::Prefix => format!("{STRICT_LAUNCH} {launcher} {options}"),
            Form::LauncherArguments => format!(r#"{STRICT_LAUNCH} --launcher {launcher} --launcher-args "{options}""#),
            Form::Export => format!("run_export {} {launcher} {options}", get_export_format(site)),
        };
        site.run_job(&format!("{variables} {command} {PROGRAM}")).assert_placed(&reference);
    });
}

/// The rows alternate between the allocations, and most run in the prefix form only. With `is_complement`, each row
/// runs on its other allocation, in every form.
fn check_table(mpi: Mpi, launcher: Launcher, is_complement: bool) {
    let Some((mut site, _)) = Site::start_with_mapping(mpi, launcher) else { return };
    check_all_rows(list_rows(&site).into_iter().enumerate(), |(index, row)| {
        site.hosts = [TRACED_HOSTS, OTHER_HOSTS][(index + usize::from(is_complement)) % 2];
        site.job_options = match row.1.contains("gpu") {
            true => "-w $A,$B --ntasks-per-node=2 --gpus-per-node=2",
            false => "-w $A,$B --ntasks-per-node=2",
        };
        let forms = [Form::Prefix, Form::LauncherArguments, Form::Export];
        check_row(&site, row, if is_complement || index < ALL_FORMS_ROW_COUNT { &forms } else { &forms[..1] });
    });
}

test_with_launchers!(keeps_slots_of_each_row);
fn keeps_slots_of_each_row(mpi: Mpi, launcher: Launcher) {
    check_table(mpi, launcher, false);
}

#[test]
#[ignore = "slow, and needs $GAMAP_OMPI5, $GAMAP_MPICH5 and $GAMAP_INTEL_MPI"]
fn keeps_slots_of_each_row_in_each_form_on_other_allocation() {
    let mpis = [Mpi::OpenMpi4, Mpi::OpenMpi5, Mpi::Mpich4, Mpi::Mpich5, Mpi::IntelMpi];
    let srun_sites = [Mpi::OpenMpi4, Mpi::Mpich4].map(|mpi| (mpi, Launcher::Srun));
    let sites = mpis.map(|mpi| (mpi, Launcher::Mpirun)).into_iter().chain(srun_sites);
    check_all_rows(sites, |(mpi, launcher)| check_table(mpi, launcher, true));
}

test_with_launchers!(applies_edited_mapping_exactly);
fn applies_edited_mapping_exactly(mpi: Mpi, launcher: Launcher) {
    // It is not its own inverse, and on each host the lower rank gets the higher CPU.
    const SLOT_OF_RANK: [usize; 4] = [1, 3, 0, 2];
    let Some(site) = Site::start_cluster(mpi, launcher) else { return };
    let binding = match (launcher, mpi) {
        (Launcher::Srun, _) => "--cpu-bind=cores",
        (_, Mpi::IntelMpi) => "-genv I_MPI_PIN_DOMAIN core",
        _ => "--bind-to core",
    };
    let script = format!("$GAMAP $LAUNCH {binding} ./print_slot 0:2");
    let reference = site.trace_and_optimize(&script);
    assert_eq!(reference.list_field("cpus"), ["0", "1", "0", "1"]);

    let path = site.get_path("mapping.json");
    let mut mapping: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    mapping["units"] = json!(SLOT_OF_RANK.map(|slot| &mapping["default_units"][slot]));
    fs::write(&path, mapping.to_string()).unwrap();

    for prefix in [STRICT_LAUNCH, &format!("run_export {}", get_export_format(&site))] {
        let placed = site.run_script(prefix, &script).parse_ranks();
        placed.assert_joins_pairs(&reference, &[(0, 2), (1, 3)]);
        // Intel MPI pins the ranks of a host in ascending order.
        if mpi != Mpi::IntelMpi {
            let actual: Vec<_> = placed.0.iter().map(|row| row.get_slot()).collect();
            assert_eq!(actual, SLOT_OF_RANK.map(|slot| reference.0[slot].get_slot()));
        }
    }
}

#[test]
fn hydra_export_works_with_rank_map_over_1024_bytes() {
    const HOST_RANK_COUNT: usize = 260;
    let Some(site) = Site::start_cluster(Mpi::Mpich4, Launcher::Mpirun) else { return };
    let rows: String =
        (0..HOST_RANK_COUNT).map(|rank| format!("{rank},{},1000000\n", rank + HOST_RANK_COUNT)).collect();
    fs::write(site.get_path("pairs.csv"), format!("sender,receiver,bytes\n{rows}")).unwrap();
    // This many MPI processes would take minutes on one machine.
    site.write_script("print_host", "echo $PMI_RANK $HOSTNAME");
    let output = site.run_successfully(&format!(
        "gamap-opt pairs.csv --machine tree:{HOST_RANK_COUNT}x2 --generations 1 --threads 1 >&2
         run_export hydra --timeout 200 $MPIRUN -hosts $A,$B -ppn {HOST_RANK_COUNT} -n {} ./print_host >unsorted
         sort -n unsorted",
        2 * HOST_RANK_COUNT
    ));
    let hosts: Vec<&str> = output.stdout.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(hosts.iter().filter(|&&host| host == site.hosts[0]).count(), HOST_RANK_COUNT);
    assert_eq!(hosts[..HOST_RANK_COUNT], hosts[HOST_RANK_COUNT..]);
    assert!(!site.get_path("machinefile.rankmap").exists() && !output.stderr.contains("-rankmap"));
}
