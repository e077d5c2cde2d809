//! Child processes of `gamap-launch`, and the scratch directory that one of them removes.

mod internal_mode;
pub(crate) mod scratch;
mod spawn;
mod supervised;

pub(crate) use internal_mode::{InternalMode, get_executable_path};
pub(crate) use spawn::{create_launcher_error, spawn_launcher};
pub(crate) use supervised::{SupervisedProcess, query_command};
