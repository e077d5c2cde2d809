//! The CPUs and GPUs that a dump records as the rank's slot.

use std::process::Command;

use gamap_host::{CpuSet, GPU_VARIABLES};
use gamap_testbed::{get_tracer_library, run_command};
use gamap_trace::Trace;

use crate::fixture::{Fixture, SHARED_LIBRARY_FLAGS, format_preload, run_without_warnings};

test_with_mpis!([open_mpi_4 mpich_4 open_mpi_5 mpich_5 intel_mpi] records_launch_cpus_under_gnu_openmp);
test_with_mpis!([open_mpi_4 mpich_4 intel_mpi] records_launch_cpus_under_llvm_openmp);

/// Prints the world rank and the kernel's list of its CPUs.
const PRINT_AFFINITY: &str =
    r#"echo "$OMPI_COMM_WORLD_RANK$PMI_RANK" "$(grep Cpus_allowed_list /proc/self/status | cut -f 2)""#;

/// Returns what follows the rank in each line of `output`, in rank order.
fn list_rank_outputs(output: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = output.lines().collect();
    lines.sort_unstable();
    lines.into_iter().map(|line| line.split_once(' ').unwrap().1).collect()
}

/// Returns the list of CPUs that the trace has for each rank.
fn list_launch_cpus(trace: &Trace) -> Vec<String> {
    assert!(trace.has_launch_cpus);
    trace.ranks.iter().map(|rank| rank.cpus.to_string()).collect()
}

/// Compares the traced CPUs of 2 ranks of 2 threads with those that the same launch gives a shell.
fn assert_records_launch_cpus(fixture: &Fixture, compiler_flags: &[&str]) {
    let program = fixture.compile_with_flags("hybrid.c", "hybrid", compiler_flags);
    let available_cpus = CpuSet::get_thread_affinity().unwrap();
    let last_cpus = available_cpus.iter().skip(available_cpus.len().saturating_sub(2)).collect::<CpuSet>().to_string();
    let cases: [(&[&str], &str); 4] = [
        (&["--bind-to", "none"], "before"),
        (&["--bind-to", "none"], "after"),
        (&["--bind-to", "core"], "before"),
        (&["--bind-to", "core", "taskset", "-c", &last_cpus], "before"),
    ];
    for (launch_arguments, thread_start) in cases {
        let create_command = || {
            let mut command = fixture.create_mpirun_command(2);
            command.args(launch_arguments).env("OMP_PLACES", "cores").env("OMP_PROC_BIND", "close");
            command
        };
        let shell_output = run_command(create_command().args(["sh", "-c", PRINT_AFFINITY]));
        let mut command = create_command();
        let output =
            run_without_warnings(command.env("LD_PRELOAD", get_tracer_library()).arg(&program).arg(thread_start));
        let trace = fixture.take_trace().1;
        assert_eq!(list_launch_cpus(&trace), list_rank_outputs(&shell_output), "{launch_arguments:?} {thread_start}");

        // The runtime did narrow the initial thread to one core, and the tracer left it so.
        if thread_start == "before" {
            let host_cpus = trace.hosts[0].topology.get_cpus();
            for rank_output in list_rank_outputs(&output) {
                let (cpu_count, first_cpu) = rank_output.split_once(' ').unwrap();
                let core = host_cpus.iter().find(|cpu| cpu.os_index.to_string() == first_cpu).unwrap().core;
                let core_size = host_cpus.iter().filter(|cpu| cpu.core == core).count();
                assert!(cpu_count.parse::<usize>().unwrap() <= core_size, "{launch_arguments:?}: {output}");
            }
        }
    }
}

fn records_launch_cpus_under_gnu_openmp(fixture: Fixture) {
    assert_records_launch_cpus(&fixture, &["-fopenmp"]);
}

fn records_launch_cpus_under_llvm_openmp(fixture: Fixture) {
    // libomp implements the ABI of libgomp, so it needs no other compiler.
    assert_records_launch_cpus(&fixture, &["-fopenmp", "-Wl,--as-needed", "-l:libomp.so.5"]);
    let libraries = run_command(Command::new("ldd").arg(fixture.get_path("hybrid")));
    assert!(libraries.contains("libomp.so") && !libraries.contains("libgomp"), "{libraries}");
}

#[test]
fn records_cpus_that_mpi_binds_during_initialization() {
    let fixture = Fixture::with_mpich();
    let library = fixture.compile_without_mpi("binding_mpi.c", "libbinding.so", &SHARED_LIBRARY_FLAGS);
    let program = fixture.compile_with_flags("hybrid.c", "hybrid", &["-fopenmp"]);
    let mut command = fixture.create_mpirun_command(2);
    command.args(["env", &format_preload(&[get_tracer_library(), &library])]).arg(program).arg("after");
    let output = run_without_warnings(&mut command);
    let trace = fixture.read_trace().1;
    let expected_outputs: Vec<String> = list_launch_cpus(&trace).iter().map(|cpu| format!("1 {cpu}")).collect();
    assert_eq!(list_rank_outputs(&output), expected_outputs);
}

#[test]
fn records_gpu_count_of_each_rank() {
    let fixture = Fixture::with_mpich();
    let mut command = fixture.create_traced_command(2, "sh");
    for variable in GPU_VARIABLES {
        command.env_remove(variable);
    }
    command.args(["-c", r#"CUDA_VISIBLE_DEVICES=$(seq -s , "$PMI_RANK" 2) exec "$0""#]);
    run_without_warnings(command.arg(fixture.get_scenario_program()));
    assert_eq!(fixture.read_trace().1.ranks.iter().map(|rank| rank.gpu_count).collect::<Vec<_>>(), [3, 2]);
}
