//! MPI launchers. To add one, implement `Launcher` in a new file and list it in `registry`.

pub(crate) mod cray;
mod detect;
pub(crate) mod hydra;
pub(crate) mod intel;
mod launcher;
pub(crate) mod open_mpi;
mod registry;
pub(crate) mod srun;

pub(crate) use detect::{identify_launcher, is_launcher_name, search_launcher};
pub(crate) use launcher::{Launcher, RankControl};
pub use registry::LauncherType;
