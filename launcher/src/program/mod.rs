//! The user's programs: their command lines and the MPI library that they link.

mod command;
mod linkage;
mod mpi_family;

pub(crate) use command::{Program, find_executable, parse_programs};
pub(crate) use linkage::MpiProgram;
pub(crate) use mpi_family::MpiFamily;
