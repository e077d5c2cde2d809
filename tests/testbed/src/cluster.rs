//! The test cluster, as created by the `cluster` script.

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::{
    Mpi, create_command_with_timeout, get_testbed_file, is_root_or_skip, paths::get_artifact_directory, run_command,
};

/// The hosts `head` and `n0`, `n1`, ..., on two switches joined by a 100 Mbit/s uplink. `head` is on switch 0.
///
/// The cluster exits on end of file on a pipe from this process, so its processes terminate even if the test is killed.
pub struct Cluster {
    namespace_process: Child,
    environment: Vec<(String, String)>,
    directory: TempDir,
}

impl Cluster {
    /// Starts a cluster with the first half of its hosts on switch 0. Without root, returns `None` to skip the test.
    pub fn start_with_hosts(host_count: usize) -> Option<Self> {
        Self::start_with_switches(&(0..host_count).map(|host| 2 * host / host_count).collect::<Vec<_>>())
    }

    /// Starts a cluster with host i on switch `switches[i]`, which is 0 or 1.
    pub fn start_with_switches(switches: &[usize]) -> Option<Self> {
        if !is_root_or_skip() {
            return None;
        }
        let switch_list: Vec<String> = switches.iter().map(usize::to_string).collect();
        let mut namespace_process = Command::new(get_testbed_file("cluster"))
            .args(["--switches", &switch_list.join(","), "sh", "-c", "env; echo; exec cat"])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the cluster script starts");
        let lines =
            BufReader::new(namespace_process.stdout.take().expect("stdout is piped")).lines().map_while(Result::ok);
        let environment = parse_environment(lines);
        assert!(!environment.is_empty(), "the cluster script exited before printing its environment");
        Some(Self { namespace_process, environment, directory: TempDir::new().expect("a temporary directory") })
    }

    /// Returns the working directory of commands, which all hosts share.
    pub fn get_directory(&self) -> &Path {
        self.directory.path()
    }

    /// Creates a command that runs on `head`, with a timeout and the login environment.
    ///
    /// Launchers reach the other hosts with no extra flags, as does `ssh`.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let pid = self.namespace_process.id();
        // Entering a mount namespace resets the working directory.
        let enter_namespaces = format!(
            r#"exec nsenter --target {pid} --net --uts --ipc --mount --pid=/proc/{pid}/ns/pid_for_children \
               env --chdir "$PWD" "$@""#
        );
        let mut command = create_command_with_timeout("sh");
        command.args(["-c", &enter_namespaces, "sh"]).arg(program).current_dir(self.get_directory());
        command.env_clear().envs(self.environment.iter().cloned()).env("HOME", self.get_directory());
        command
    }

    /// Writes a hostfile in the syntax of `mpi`, giving each of `hosts` the same number of slots.
    pub fn write_hostfile(&self, mpi: Mpi, hosts: &[&str], slot_count: usize) -> PathBuf {
        let separator = if mpi.is_open_mpi() { " slots=" } else { ":" };
        let path = self.get_directory().join(format!("hosts-{mpi:?}-{}-{slot_count}", hosts.join("-")));
        let lines: String = hosts.iter().map(|host| format!("{host}{separator}{slot_count}\n")).collect();
        fs::write(&path, lines).expect("the scratch directory is writable");
        path
    }

    /// Creates `mpirun` with `slot_count` ranks on each of `hosts`, in block order. Append the program and its arguments.
    pub fn create_mpirun_command(&self, mpi: Mpi, hosts: &[&str], slot_count: usize) -> Command {
        let mut command = self.create_command(mpi.get_tool_path("mpirun"));
        command
            .envs(mpi.get_module_environment())
            // Intel MPI ignores the slot counts of `-hostfile`.
            .arg(if mpi == Mpi::IntelMpi { "-machinefile" } else { "-hostfile" })
            .arg(self.write_hostfile(mpi, hosts, slot_count))
            .args(["-n", &(hosts.len() * slot_count).to_string()]);
        command
    }

    /// Starts Slurm, with every host but `head` as a node. The options are those of `bin/start-slurm`.
    pub fn start_slurm(&mut self, options: &[&str]) {
        let prefix = get_artifact_directory().with_file_name("slurm");
        run_command(Command::new(get_testbed_file("fetch-slurm")).arg(&prefix));
        run_command(self.create_command("start-slurm").arg(&prefix).args(options));
        self.environment =
            parse_environment(run_command(self.create_command("ssh").args(["head", "env"])).lines().map(str::to_owned));
    }

    /// Reads the kernel's count of bytes sent over the uplink, in both directions.
    pub fn read_uplink_bytes(&self) -> u64 {
        run_command(self.create_command("uplink").arg("bytes")).trim().parse().expect("a number of bytes")
    }

    /// Throttles the uplink to a rate in `tc` syntax, such as `1gbit`.
    pub fn throttle_uplink(&self, rate: &str) {
        run_command(self.create_command("uplink").args(["rate", rate]));
    }
}

/// Parses the output of `env`, up to an empty line.
fn parse_environment(lines: impl Iterator<Item = String>) -> Vec<(String, String)> {
    lines.map_while(|line| line.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))).collect()
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // `wait` closes standard input first, which stops the cluster.
        let _ = self.namespace_process.wait();
    }
}
