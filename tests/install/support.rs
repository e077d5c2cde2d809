//! The home directory of an unprivileged user, who installs gamap there and runs it.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use gamap_testbed::{Mpi, create_command_with_timeout, get_tracer_library, is_root, run_command};
use tempfile::TempDir;

pub const PROJECT_DIRECTORY: &str = env!("CARGO_MANIFEST_DIR");
pub const COMMANDS: [&str; 5] = ["gamap-probe", "gamap-opt", "gamap-launch", "gamap-report", "gamap-dag"];

/// The shell profile lines for a prefix in the home directory.
pub const PROFILE_EXPORTS: &str = "export PATH=~/gamap/bin:$PATH LD_LIBRARY_PATH=~/gamap/lib";

/// Returns the directory of the development build, with the tracer built.
pub fn get_build_directory() -> &'static Path {
    get_tracer_library().parent().unwrap()
}

/// Returns the `NEEDED` entries of an ELF file.
pub fn list_needed_libraries(file: &Path) -> String {
    let dynamic = run_command(Command::new("readelf").arg("--dynamic").arg(file));
    let libraries: String = dynamic.lines().filter(|line| line.contains("NEEDED")).collect();
    assert!(libraries.contains("libc.so"), "no NEEDED entry for libc in {dynamic}");
    libraries
}

pub struct UserHome(TempDir);

impl UserHome {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::set_permissions(&directory, Permissions::from_mode(0o777)).unwrap();
        Self(directory)
    }

    /// Installs the development build in `gamap/`.
    pub fn with_gamap() -> Self {
        let home = Self::new();
        run_command(home.create_install_command().arg(get_build_directory()));
        home
    }

    pub fn create_install_command(&self) -> Command {
        let mut command = Command::new(Path::new(PROJECT_DIRECTORY).join("packaging/install"));
        command.env("PREFIX", self.get_path("gamap")).env_remove("DESTDIR");
        command
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a script in the home directory with a minimal environment, as `nobody` if the tests run as root.
    #[track_caller]
    pub fn run_script(&self, mpi: Mpi, script: &str) -> String {
        let mut command = create_command_with_timeout("env");
        if is_root() {
            command.args(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]);
        }
        command.env_clear().envs(mpi.get_local_environment().iter().copied()).env("PATH", "/usr/bin:/bin");
        command.envs([("HOME", self.0.path()), ("TMPDIR", self.0.path())]).current_dir(&self.0);
        run_command(command.args(["bash", "-ec", script]))
    }

    /// Traces, probes, optimises, reruns and reports. The rerun must print the first run's output.
    #[track_caller]
    pub fn run_workflow(&self, mpi: Mpi, setup_script: &str, preload: &str) {
        mpi.compile_program(&Path::new(PROJECT_DIRECTORY).join("examples/flow_solver/flow_solver.c"), self.0.path());
        let mpirun = format!("{} -n 2", mpi.get_tool_path("mpirun").display());
        let script = format!(
            "{setup_script}
            LD_PRELOAD={preload} {mpirun} ./flow_solver 16 10 >first.log
            if ldd $(command -v gamap-probe) | grep -q libmpi; then {mpirun} gamap-probe; fi
            gamap-opt dumps/ --generations 1
            gamap-launch ./flow_solver 16 10 >second.log
            gamap-report dumps/ --mapping mapping.json"
        );
        self.run_script(mpi, &script);
        let [first, second] = ["first.log", "second.log"].map(|log| fs::read_to_string(self.get_path(log)).unwrap());
        assert!(!first.is_empty() && first == second, "{first}\n{second}");
        assert!(self.get_path("report.html").exists());
    }
}
