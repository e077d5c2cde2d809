//! A proxy for the PMI (process management interface) socket between MPICH and Hydra or srun.
//!
//! MPICH reads the key `PMI_process_mapping` to determine which ranks can share memory. Under srun, and after
//! renumbering, its value is wrong, so intra-node traffic would use the network. If the key is missing, MPICH
//! compares hostnames, which is correct for any placement. The proxy therefore alters the key in each request.
//!
//! The launcher also reports the index of the program that it started, which need not be that of the process's rank.

use std::{
    env,
    io::{self, Read, Write},
    mem::ManuallyDrop,
    net::Shutdown,
    os::{
        fd::{BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    thread,
};

use rustix::process::{Pid, WaitOptions, waitpid};

const PROCESS_MAPPING_KEY: &[u8] = b"PMI_process_mapping";
const APPNUM_REQUEST: &[u8] = b"cmd=get_appnum";
const REQUEST_BUFFER_BYTES: usize = 1 << 16;
/// Signals sent to all of a job's processes are meant for the program, which may handle them and continue.
const IGNORED_SIGNALS: [libc::c_int; 6] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM];

/// The changes that the proxy makes.
#[derive(Clone, Copy)]
pub(super) struct ProxySettings {
    pub hides_process_mapping: bool,
    /// The value for `MPI_APPNUM`, in place of the launcher's.
    pub appnum: Option<usize>,
}

/// Returns the descriptor in `PMI_FD` and a duplicate of it, if the launcher uses PMI.
fn duplicate_pmi_socket() -> Option<(RawFd, UnixStream)> {
    let pmi_fd: RawFd = env::var("PMI_FD").ok()?.parse().ok().filter(|&fd| fd > libc::STDERR_FILENO)?;
    // SAFETY: the launcher opened the descriptor for this process, and nothing closes it during the borrow. If it is
    // not open, the duplication fails.
    let duplicate = unsafe { BorrowedFd::borrow_raw(pmi_fd) }.try_clone_to_owned().ok()?;
    Some((pmi_fd, duplicate.into()))
}

/// Requests that Hydra abort the job. Otherwise it leaves the other ranks waiting indefinitely for this one.
pub(crate) fn abort_hydra_job() {
    if env::var_os("MPI_LOCALRANKID").is_some()
        && let Some((_, mut launcher_socket)) = duplicate_pmi_socket()
    {
        // If the write fails, the exit status is the only remaining notification.
        let _ = launcher_socket.write_all(b"cmd=abort exitcode=1\n");
    }
}

/// Starts a proxy process, and redirects `PMI_FD` to it. The proxy is idle after `MPI_Init`, and exits with the program.
///
/// # Safety
///
/// The process must be single-threaded, because the forked proxy calls functions that are not async-signal-safe.
pub(super) unsafe fn start_proxy(settings: ProxySettings) -> io::Result<()> {
    let Some((pmi_fd, launcher_socket)) = duplicate_pmi_socket() else { return Ok(()) };
    let (program_end, proxy_end) = UnixStream::pair()?;
    // SAFETY: the caller guarantees a single thread.
    let Some(child) = unsafe { fork_process() }? else {
        // Double fork, so that the program has no child that it did not start.
        // SAFETY: a forked child has a single thread.
        let exit_status = match unsafe { fork_process() } {
            Ok(None) => {
                drop(program_end);
                // SAFETY: this process exits below, and uses only its two sockets until then.
                unsafe { detach_from_job(pmi_fd) };
                // Each peer observes a failure as a closed socket.
                let _ = forward_messages(proxy_end, launcher_socket, settings);
                0
            }
            Ok(Some(_)) => 0,
            Err(_) => 1,
        };
        // SAFETY: `_exit` has no preconditions. It skips the exit handlers, which belong to the wrapper.
        unsafe { libc::_exit(exit_status) }
    };
    // `waitpid` fails if the launcher left SIGCHLD ignored, which does not affect the proxy.
    if let Ok(Some((_, status))) = waitpid(Some(child), WaitOptions::empty())
        && status.exit_status() != Some(0)
    {
        return Err(io::Error::other("fork failed"));
    }
    // SAFETY: the descriptor is open and has no other owner in Rust. `ManuallyDrop` keeps it open for the program.
    let mut pmi_socket = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(pmi_fd) });
    Ok(rustix::io::dup2(&program_end, &mut pmi_socket)?)
}

/// Returns the child's process ID in the parent, and `None` in the child. rustix has no stable `fork`.
///
/// # Safety
///
/// The process must be single-threaded.
unsafe fn fork_process() -> io::Result<Option<Pid>> {
    // SAFETY: with a single thread, the child inherits no held lock.
    match unsafe { libc::fork() } {
        ..0 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Closes the standard streams and `pmi_fd`, and ignores [`IGNORED_SIGNALS`].
///
/// # Safety
///
/// The process must not use those descriptors afterwards.
unsafe fn detach_from_job(pmi_fd: RawFd) {
    for fd in [libc::STDIN_FILENO, libc::STDOUT_FILENO, libc::STDERR_FILENO, pmi_fd] {
        // SAFETY: the descriptor is open, has no owner in Rust, and is not used again.
        unsafe { rustix::io::close(fd) };
    }
    for signal in IGNORED_SIGNALS {
        // SAFETY: `SIG_IGN` installs no handler.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

/// Forwards messages in both directions until the program closes its socket.
///
/// The launcher's socket is closed on exit and never shut down: slurmstepd shares it, and treats a shutdown as an error.
fn forward_messages(
    mut program_socket: UnixStream,
    mut launcher_socket: UnixStream,
    settings: ProxySettings,
) -> io::Result<()> {
    let (mut response_reader, mut response_writer) = (launcher_socket.try_clone()?, program_socket.try_clone()?);
    thread::Builder::new().spawn(move || {
        let _ = io::copy(&mut response_reader, &mut response_writer);
        response_writer.shutdown(Shutdown::Both)
    })?;
    // MPICH writes each request in one call and waits for its response, so no read splits the key.
    let mut buffer = vec![0; REQUEST_BUFFER_BYTES];
    while let length @ 1.. = program_socket.read(&mut buffer)? {
        let request = &mut buffer[..length];
        if let Some(appnum) = settings.appnum
            && request.starts_with(APPNUM_REQUEST)
        {
            program_socket.write_all(format!("cmd=appnum rc=0 appnum={appnum}\n").as_bytes())?;
            continue;
        }
        if settings.hides_process_mapping
            && let Some(offset) = memchr::memmem::find(request, PROCESS_MAPPING_KEY)
        {
            request[offset] = b'X';
        }
        launcher_socket.write_all(request)?;
    }
    Ok(())
}
