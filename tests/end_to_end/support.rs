//! Runs the commands, and the manual's shell blocks, as a user does.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use gamap_io::files::VersionedJson;
use gamap_model::Mapping;
use gamap_testbed::{Cluster, get_tracer_library};

/// Returns the absolute path of a file of the project.
pub fn get_project_file(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(file)
}

/// Reads the `sh` blocks of a Markdown page.
pub fn read_shell_blocks(page: &str) -> Vec<String> {
    let text = fs::read_to_string(get_project_file(page)).unwrap();
    text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// Makes `bash` run a script that stops at the first failure, with the built commands on its PATH.
pub fn add_script_arguments(mut bash: Command, script: &str) -> Command {
    let build_directory = get_tracer_library().parent().unwrap();
    bash.args(["-euc", &format!("PATH=$0:$PATH\n{script}")]).arg(build_directory);
    bash
}

/// Runs a script on the cluster, with the built commands on every host's PATH, and returns its output.
#[track_caller]
pub fn run_on_cluster(cluster: &Cluster, script: &str) -> String {
    let script_with_path = format!("echo \"export PATH=$0:\\$PATH\" >>/run/cluster/environment\n{script}");
    gamap_testbed::run_command(&mut add_script_arguments(cluster.create_command("bash"), &script_with_path))
}

/// Reads a mapping as one `RANK HOST CPUS` line for each rank.
pub fn read_planned_bindings(mapping: &Path) -> Vec<String> {
    let Mapping { units, machine, .. } = Mapping::read_file(mapping).unwrap();
    let bindings = units.iter().map(|&unit| &machine.bindings[unit as usize]).enumerate();
    bindings
        .map(|(rank, binding)| format!("{rank} {} {}", machine.hosts[binding.host.to_usize()], binding.cpus))
        .collect()
}
