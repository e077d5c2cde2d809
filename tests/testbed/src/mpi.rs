//! The MPIs that gamap is tested with.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{create_command_with_timeout, get_testbed_file, run_command};

/// An installed MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mpi {
    /// Debian's Open MPI.
    OpenMpi4,
    /// Debian's MPICH.
    Mpich4,
    /// conda-forge's Open MPI, at the prefix `$GAMAP_OMPI5`.
    OpenMpi5,
    /// conda-forge's MPICH, at the prefix `$GAMAP_MPICH5`.
    Mpich5,
    /// Intel's wheels `impi-rt` and `impi-devel`, in the virtual environment `$GAMAP_INTEL_MPI`.
    IntelMpi,
}

impl Mpi {
    /// Returns whether this is a version of Open MPI.
    pub fn is_open_mpi(self) -> bool {
        matches!(self, Self::OpenMpi4 | Self::OpenMpi5)
    }

    /// Returns the path of one of its commands, such as `mpirun` or `mpifort`.
    pub fn get_tool_path(self, name: &str) -> PathBuf {
        let find_in_prefix = |variable| {
            let prefix = env::var_os(variable).unwrap_or_else(|| panic!("set {variable} to the prefix of {self:?}"));
            Path::new(&prefix).join("bin").join(name)
        };
        match self {
            Self::OpenMpi4 => format!("/usr/bin/{name}.openmpi").into(),
            Self::Mpich4 => format!("/usr/bin/{name}.mpich").into(),
            Self::OpenMpi5 => find_in_prefix("GAMAP_OMPI5"),
            Self::Mpich5 => find_in_prefix("GAMAP_MPICH5"),
            // Intel's `mpicc` calls Intel's compilers where it finds them.
            Self::IntelMpi if name == "mpicc" => self.get_tool_path("mpigcc"),
            // Its `mpirun` is a script that runs the first `mpiexec.hydra` on the PATH, which may be MPICH's.
            Self::IntelMpi if name == "mpirun" => self.get_tool_path("mpiexec"),
            Self::IntelMpi => find_in_prefix("GAMAP_INTEL_MPI"),
        }
    }

    /// Creates a command for a compiler wrapper such as `mpicc`, using the system's compilers instead of conda's.
    pub fn create_compiler_command(self, name: &str) -> Command {
        let mut command = Command::new(self.get_tool_path(name));
        command.envs([("OMPI_CC", "cc"), ("OMPI_CXX", "c++"), ("OMPI_FC", "gfortran")]);
        command.envs([("MPICH_CC", "cc"), ("MPICH_CXX", "c++"), ("MPICH_FC", "gfortran")]);
        if self == Self::Mpich5 {
            // Its wrappers rely on conda's compilers to set the rpath.
            command.arg(format!("-Wl,-rpath,{}", self.get_tool_path("../lib").display()));
        }
        command.envs(self.get_module_environment());
        command
    }

    /// Returns the variables that a site's module would set, other than `PATH`. Only Intel MPI requires any.
    pub fn get_module_environment(self) -> Vec<(&'static str, OsString)> {
        if self != Self::IntelMpi {
            return Vec::new();
        }
        let prefix = self.get_tool_path("mpirun").ancestors().nth(2).expect("the tool is in PREFIX/bin").to_owned();
        // The directory of libfabric's providers differs between releases.
        let provider_path = env::join_paths([prefix.join("lib"), prefix.join("lib/libfabric")]);
        vec![
            ("LD_LIBRARY_PATH", prefix.join("lib").into()),
            ("FI_PROVIDER_PATH", provider_path.expect("the prefix has no colon")),
            ("I_MPI_ROOT", prefix.into()),
            ("FI_PROVIDER", "tcp".into()),
            ("I_MPI_HYDRA_IFACE", "eth0".into()),
            // CPUs are oversubscribed, so ranks must not spin while they wait.
            ("I_MPI_WAIT_MODE", "1".into()),
        ]
    }

    /// Compiles a C or Fortran file into `directory`, and returns the program's path.
    #[track_caller]
    pub fn compile_program(self, source: &Path, directory: &Path) -> PathBuf {
        let program = directory.join(source.file_stem().expect("the source is a file"));
        let wrapper = if source.extension() == Some(OsStr::new("c")) { "mpicc" } else { "mpifort" };
        let uses_openmp = fs::read_to_string(source).is_ok_and(|text| text.contains("#pragma omp"));
        run_command(
            self.create_compiler_command(wrapper)
                .args(uses_openmp.then_some("-fopenmp"))
                .current_dir(directory)
                .arg(source)
                .args(["-O1", "-pthread", "-lm", "-o"])
                .arg(&program),
        );
        program
    }

    /// Returns the variables for running as root, on loopback only, with oversubscribed CPUs.
    pub fn get_local_environment(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::OpenMpi4 => &[
                ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
                ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
                ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
                ("OMPI_MCA_mpi_yield_when_idle", "1"),
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,vader"),
                ("OMPI_MCA_oob_tcp_if_include", "lo"),
            ],
            Self::OpenMpi5 => &[("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")],
            Self::Mpich4 | Self::Mpich5 => {
                &[("HYDRA_IFACE", "lo"), ("UCX_NET_DEVICES", "lo"), ("FI_PROVIDER", "tcp"), ("FI_TCP_IFACE", "lo")]
            }
            Self::IntelMpi => &[("I_MPI_HYDRA_IFACE", "lo"), ("FI_TCP_IFACE", "lo")],
        }
    }

    /// Creates `mpirun -n RANKS` on this host, with a timeout. Append the program and its arguments.
    ///
    /// Open MPI 5 does not start with only a loopback interface, so it runs on a single-host cluster, as root.
    pub fn create_mpirun_command(self, rank_count: usize) -> Command {
        let mut command;
        if self == Self::OpenMpi5 {
            command = create_command_with_timeout(get_testbed_file("cluster"));
            command.args(["--hosts", "0"]).arg(self.get_tool_path("mpirun"));
        } else {
            command = create_command_with_timeout(self.get_tool_path("mpirun"));
        }
        command.envs(self.get_module_environment());
        command.envs(self.get_local_environment().iter().copied()).args(["-n", &rank_count.to_string()]);
        command
    }
}
