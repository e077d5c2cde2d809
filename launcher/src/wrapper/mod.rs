//! The wrapper that the launcher starts for each rank. It applies the parts of the rank's slot that the launcher
//! cannot express, and executes the program.

mod job_file;
mod pmi_proxy;
mod rank_process;

pub(crate) use job_file::{JobFile, ProcessRow};
pub(crate) use pmi_proxy::abort_hydra_job;
pub(crate) use rank_process::{build_preload_list, execute_rank, read_launcher_rank};
