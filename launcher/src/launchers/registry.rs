//! The list of supported launchers.

use std::fmt;

use clap::builder::PossibleValue;

use super::{cray::CraySrun, hydra::Hydra, intel::IntelMpiexec, launcher::Launcher, open_mpi::OpenMpi, srun::Srun};

/// The supported launchers. Detection selects the first match.
pub(super) const LAUNCHER_TYPES: &[LauncherType] = &[
    LauncherType(&OpenMpi::Version4),
    LauncherType(&OpenMpi::Version5),
    LauncherType(&Hydra),
    LauncherType(&Srun),
    LauncherType(&IntelMpiexec),
    LauncherType(&CraySrun),
];

/// A value of `--launcher-type`.
#[derive(Clone, Copy)]
pub struct LauncherType(pub(crate) &'static dyn Launcher);

impl clap::ValueEnum for LauncherType {
    fn value_variants<'a>() -> &'a [Self] {
        LAUNCHER_TYPES
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let properties = self.0.get_properties();
        let aliases = (properties.type_name == "hydra").then_some("hydra4.0");
        Some(PossibleValue::new(properties.type_name).aliases(aliases).help(properties.description))
    }
}

impl fmt::Debug for LauncherType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.get_properties().type_name)
    }
}
