//! The launchers' native placement files.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gamap_io::{Result, bail};

use crate::{
    command::{LaunchCommand, OptionRole, Segment},
    launchers::{
        Launcher,
        cray::{self, CraySrun},
        hydra::{self, Hydra},
        intel::{self, IntelMpiexec},
        open_mpi::{self, OpenMpi},
        srun::Srun,
    },
    logging::log_message,
    slots::SlotAssignment,
};

/// Hydra expands the rank map to up to twice its length, and passes it to MPI in a value of 1,024 bytes.
const MAX_RANK_MAP_BYTES: usize = 400;

/// A launcher's native placement format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ExportFormat {
    /// An Open MPI rankfile and its hostfile
    Rankfile,
    /// A Hydra machinefile and its rank map
    Hydra,
    /// A SLURM_HOSTFILE
    Slurm,
    /// An Intel MPI machinefile
    Intel,
    /// Cray's MPICH_RANK_ORDER (untried)
    Cray,
}

impl ExportFormat {
    /// Returns a launcher that reads this format.
    pub(crate) fn get_launcher(self) -> &'static dyn Launcher {
        match self {
            Self::Rankfile => &OpenMpi::Version4,
            Self::Hydra => &Hydra,
            Self::Slurm => &Srun,
            Self::Intel => &IntelMpiexec,
            Self::Cray => &CraySrun,
        }
    }

    pub(super) fn get_default_path(self) -> &'static Path {
        Path::new(match self {
            Self::Rankfile => "rankfile",
            Self::Hydra | Self::Intel => "machinefile",
            Self::Slurm => "slurm_hostfile",
            Self::Cray => "MPICH_RANK_ORDER",
        })
    }

    pub(super) fn create_native_files(
        self,
        assignment: SlotAssignment,
        path: &Path,
    ) -> Result<BTreeMap<PathBuf, String>> {
        let mut files = BTreeMap::new();
        let contents = match self {
            Self::Rankfile => {
                let hosts = assignment.reference.hosts.iter().zip(assignment.group_ranks_by_host());
                let lines = hosts.map(|(host, ranks)| format!("{} slots={}\n", host.address, ranks.len()));
                files.insert(path.with_added_extension("hosts"), lines.collect());
                open_mpi::format_rankfile(assignment)?
            }
            Self::Hydra => {
                let rank_map = hydra::format_rank_map(assignment);
                if rank_map.len() > MAX_RANK_MAP_BYTES {
                    log_message!(
                        "a rank map of {} bytes would overflow Hydra's buffer, so none is written; use the printed command",
                        rank_map.len()
                    );
                } else {
                    files.insert(path.with_added_extension("rankmap"), rank_map);
                }
                hydra::format_binding_machinefile(assignment)
            }
            Self::Slurm => assignment.format_host_sequence(),
            Self::Intel => intel::format_machinefile(assignment),
            Self::Cray => cray::format_rank_order(assignment)?,
        };
        files.insert(path.to_owned(), contents);
        Ok(files)
    }
}

/// Creates the command for another launcher than the one that gave the slots. It has none of the user's options.
pub(super) fn create_foreign_command(
    format: ExportFormat,
    user_command: &LaunchCommand,
    assignment: SlotAssignment,
    path: &Path,
) -> Result<LaunchCommand> {
    let executable = match format {
        ExportFormat::Rankfile => "mpirun",
        ExportFormat::Hydra | ExportFormat::Intel => "mpiexec",
        ExportFormat::Slurm | ExportFormat::Cray => "srun",
    };
    let segments =
        user_command.segments.iter().map(|segment| Segment { options: Vec::new(), argv: segment.argv.clone() });
    let mut command = LaunchCommand::new(executable, segments.collect());
    command.add_rank_counts(&assignment.reference.count_program_ranks());
    match format {
        ExportFormat::Hydra => {
            let rank_map = hydra::format_rank_map(assignment);
            if rank_map.len() > MAX_RANK_MAP_BYTES {
                bail!(
                    LimitExceeded,
                    "the rank map has {} bytes; expected at most {MAX_RANK_MAP_BYTES}; export with Hydra's own launch command",
                    rank_map.len()
                );
            }
            command.add_option(OptionRole::Placement, ["-rankmap", rank_map.trim_end()]);
            command.add_option(OptionRole::Hostfile, ["-f".as_ref(), path]);
        }
        ExportFormat::Rankfile => {
            command.add_option(OptionRole::Hostfile, ["--hostfile".as_ref(), &*path.with_added_extension("hosts")])
        }
        _ => {}
    }
    format.get_launcher().place_ranks(&mut command, assignment, path)?;
    Ok(command)
}
