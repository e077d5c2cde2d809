//! MPI initialization, with a check that the launcher belongs to the linked MPI library.

use gamap_model::{Result, bail};
use mpi::{Threading, environment::Universe, topology::SimpleCommunicator, traits::Communicator};

use crate::environment::get_launched_rank_count;

/// An initialized MPI library, finalized on drop. Only the initializing thread may call MPI (`MPI_THREAD_FUNNELED`).
pub struct World(Universe);

impl World {
    /// Calls `MPI_Init_thread`.
    pub fn initialize_mpi() -> Result<Self> {
        let Some((universe, _)) = mpi::initialize_with_threading(Threading::Funneled) else {
            bail!(External, "cannot initialize MPI: this process has already initialized it");
        };
        // Under another MPI's launcher, each process would run as a singleton, and all would write the same file.
        if let Some(launched_count @ 2..) = get_launched_rank_count()
            && universe.world().size() == 1
        {
            bail!(
                Inconsistent,
                "the launcher started {launched_count} ranks, but MPI_COMM_WORLD has 1: gamap was built for {}. Use \
                 that MPI's launcher (for srun, its --mpi option), or rebuild gamap with MPICC set to the compiler \
                 of this launcher's MPI",
                get_library_name()
            );
        }
        Ok(Self(universe))
    }

    /// Returns `MPI_COMM_WORLD`.
    pub fn get_communicator(&self) -> SimpleCommunicator {
        self.0.world()
    }
}

/// Returns the name and version at the start of `MPI_Get_library_version`'s string.
fn get_library_name() -> String {
    let version = mpi::environment::library_version().unwrap_or_default();
    let name = version.split([',', '\n']).next().unwrap_or_default();
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}
