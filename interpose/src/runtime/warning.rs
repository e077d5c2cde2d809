//! Warnings on standard error, deduplicated across the ranks of a host by marker files.

use std::{
    env, fmt,
    fs::{self, File},
    io::{self, ErrorKind},
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicU8, Ordering},
    },
    time::{Duration, SystemTime},
};

use super::{catch_panic, run_id::get_launch_id};

/// The maximum time between the MPI initializations of two ranks on one host.
const MAX_START_SKEW: Duration = Duration::from_secs(5);

/// The subject of a warning. Each kind is printed at most once per host and run.
#[derive(Clone, Copy, Debug)]
pub enum WarningKind {
    /// The MPI has an unknown ABI.
    Abi,
    /// A dump cannot be written, or is missing.
    Dump,
    /// A forked child called MPI.
    Fork,
    /// An environment variable has an invalid value.
    Setting,
    /// The MPI does not define a function that the program called.
    Symbol,
}

/// A bit set of the kinds that this process has raised. It is lock-free, because a forked child also warns.
static RAISED_KINDS: AtomicU8 = AtomicU8::new(0);

/// `None` if the launcher is unknown, in which case every rank prints its warnings.
static MARKER_FILES: OnceLock<Option<MarkerFiles>> = OnceLock::new();

/// The files whose existence shows that a rank of this launch has printed a kind of warning.
struct MarkerFiles {
    path_stem: PathBuf,
    /// The time at which this process initialized MPI.
    start_time: SystemTime,
}

impl MarkerFiles {
    /// Creates the marker of `kind`, and returns whether this process is the first of its run to do so.
    fn try_claim(&self, kind: WarningKind) -> io::Result<bool> {
        let path = self.path_stem.with_extension(format!("{kind:?}"));
        match File::create_new(&path) {
            Ok(_) => return Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        // In a container, successive runs may have the same launch identifier.
        let is_stale = path.metadata()?.modified()? + MAX_START_SKEW < self.start_time;
        if !is_stale {
            return Ok(false);
        }
        fs::remove_file(&path)?;
        Ok(File::create_new(&path).is_ok())
    }
}

/// Determines the paths of the marker files. This reads the environment, which the program may be modifying by the
/// time that another thread warns.
pub fn initialize_marker_files() {
    MARKER_FILES.get_or_init(|| {
        let path_stem = env::temp_dir().join(format!("commtrace-{:016x}", get_launch_id()?));
        Some(MarkerFiles { path_stem, start_time: SystemTime::now() })
    });
}

/// Prints `message`, unless a rank of this run on this host has already printed a warning of this `kind`.
pub fn warn_once(kind: WarningKind, message: fmt::Arguments) {
    let kind_bit = 1 << kind as u8;
    if RAISED_KINDS.fetch_or(kind_bit, Ordering::Relaxed) & kind_bit != 0 {
        return;
    }
    catch_panic(|| {
        if let Some(Some(marker_files)) = MARKER_FILES.get()
            && let Ok(false) = marker_files.try_claim(kind)
        {
            return;
        }
        // A single `write` takes no lock, and is not interleaved with the output of other ranks.
        let line = format!("commtrace: {message}\n");
        // SAFETY: the pointer and length are those of `line`.
        unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
    });
}
