//! Detection of the MPI program in a command, from the output of `ldd`.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use super::{MpiFamily, find_executable};
use crate::process::query_command;

/// The number of executables that may precede the MPI program, as in `env A=1 numactl -l ./solver`.
const MAX_INSPECTED_EXECUTABLES: usize = 8;

/// An executable that links an MPI library.
#[derive(Clone, Debug)]
pub(crate) struct MpiProgram {
    pub executable: PathBuf,
    pub library: PathBuf,
    /// The family that the library's version string names, if any.
    pub family: Option<MpiFamily>,
}

impl MpiProgram {
    /// Returns the first executable among `words` that links an MPI library. Scripts are not inspected.
    pub fn from_words(words: &[OsString]) -> Option<Self> {
        let executables = words.iter().filter_map(|word| find_executable(word)).filter(|file| is_elf_file(file));
        executables.take(MAX_INSPECTED_EXECUTABLES).find_map(|executable| {
            let library = find_mpi_library(&query_command(Command::new("ldd").arg(&executable))?)?;
            let family = fs::read(&library).ok().and_then(|contents| MpiFamily::from_version_text(&contents));
            Some(Self { executable, library, family })
        })
    }
}

/// Returns the C library of the MPI. Only it has the version string, unlike those of the Fortran and C++ bindings.
fn find_mpi_library(ldd_output: &str) -> Option<PathBuf> {
    let is_binding =
        |stem: &str| ["fort", "mpif", "cxx", "usempi", "gtl", "f90"].iter().any(|part| stem.contains(part));
    ldd_output.lines().filter_map(|line| line.trim().split_once(" => ")).find_map(|(soname, location)| {
        let stem = soname.split_once(".so")?.0;
        let is_mpi = matches!(stem, "libmpi" | "libmpich") || stem.starts_with("libmpi_") && !is_binding(stem);
        is_mpi.then(|| location.rsplit_once(" (").map_or(location, |(path, _load_address)| path).into())
    })
}

fn is_elf_file(file: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selects_c_library_among_bindings() {
        for (output, expected) in [
            ("libmpi_mpifh.so.40 => /a/f.so (0x1)\n libmpi.so.40 => /a/c.so (0x2)", Some("/a/c.so")),
            ("libmpifort.so.12 => /a/f.so (0x1)\n libmpich.so.12 => /a b/c.so (0x2)", Some("/a b/c.so")),
            ("libmpi_gtl_hsa.so.0 => /a/g.so (0x1)\n libmpi_gnu_123.so.12 => /a/c.so (0x2)", Some("/a/c.so")),
            ("libmpir.so.23 => /a/r.so (0x1)\n libm.so.6 => /a/m.so (0x2)", None),
        ] {
            assert_eq!(find_mpi_library(output), expected.map(PathBuf::from), "{output}");
        }
    }
}
