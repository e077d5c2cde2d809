//! Turns termination signals into a request to stop the search.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Returns a flag that SIGINT, SIGTERM and SIGHUP set. SIGHUP stays ignored if it was, as under `nohup`.
pub(super) fn install_interrupt_handler() -> Result<&'static AtomicBool> {
    // SAFETY: SIG_IGN installs no handler, so no code runs in signal context.
    let ignore_sighup = || unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
    let was_sighup_ignored = ignore_sighup() == libc::SIG_IGN;
    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed)).context("cannot install the signal handler")?;
    if was_sighup_ignored {
        ignore_sighup();
    }
    Ok(&INTERRUPTED)
}
