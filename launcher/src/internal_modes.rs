//! The entry point of the processes that `gamap-launch` starts from its own executable.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
};

use rustix::process::Pid;

use crate::{
    discovery,
    logging::log_message,
    process::{InternalMode, scratch},
    wrapper,
};

/// Runs the internal mode that the command line selects, if any. Call this first, because every rank waits for it.
pub fn run_internal_mode() -> Option<ExitCode> {
    let mut arguments = env::args_os().skip(1);
    let mode = InternalMode::from_option(&arguments.next()?)?;
    let path = PathBuf::from(arguments.next()?);
    let arguments: Vec<OsString> = arguments.collect();
    let parse_number = || arguments.first()?.to_str()?.parse::<i32>().ok().filter(|&number| number >= 0);
    let result = match mode {
        InternalMode::Wrapper => wrapper::execute_rank(&path, &arguments).map(drop),
        InternalMode::Agent => discovery::run_agent(Path::new(&path), parse_number()? as usize),
        InternalMode::CleanupProcess => {
            scratch::run_cleanup_process(&path, Pid::from_raw(parse_number()?)?);
            Ok(())
        }
    };
    let Err(error) = result else { return Some(ExitCode::SUCCESS) };
    // The message comes first, because the abort can kill this process.
    log_message!("{error}");
    wrapper::abort_hydra_job();
    Some(ExitCode::FAILURE)
}
