//! MPI implementation families, and their identification from a version string.

use std::fmt;

use memchr::memmem;

/// A group of MPI implementations with the same launch requirements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MpiFamily {
    OpenMpi,
    /// MPICH, and the derivatives that keep its launcher.
    Mpich,
    IntelMpi,
    CrayMpich,
}

/// A derivative's marker precedes that of MPICH, which it also contains.
const VERSION_MARKERS: [(&str, MpiFamily); 5] = [
    ("Intel(R) MPI", MpiFamily::IntelMpi),
    ("CRAY MPICH", MpiFamily::CrayMpich),
    ("Open MPI", MpiFamily::OpenMpi),
    ("MPICH", MpiFamily::Mpich),
    ("MVAPICH", MpiFamily::Mpich),
];

impl MpiFamily {
    /// Identifies the family from the result of `MPI_Get_library_version`, or from a library file, which contains it.
    pub fn from_version_text(text: &[u8]) -> Option<Self> {
        let contains_marker = |(marker, _): &&(&str, Self)| memmem::find(text, marker.as_bytes()).is_some();
        VERSION_MARKERS.iter().find(contains_marker).map(|&(_, family)| family)
    }

    /// Returns whether the families can use each other's launchers. MPICH derivatives share PMI; Open MPI uses PMIx.
    pub fn is_launch_compatible(self, other: Self) -> bool {
        (self == Self::OpenMpi) == (other == Self::OpenMpi)
    }
}

impl fmt::Display for MpiFamily {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OpenMpi => "Open MPI",
            Self::Mpich => "MPICH",
            Self::IntelMpi => "Intel MPI",
            Self::CrayMpich => "Cray MPICH",
        })
    }
}
