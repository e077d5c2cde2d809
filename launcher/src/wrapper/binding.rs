//! Verification of a rank's host, and binding to its CPUs.

use std::net::{ToSocketAddrs, UdpSocket};

use gamap_host::{CpuSet, get_hostname, is_same_host};
use gamap_io::{Error, Result, bail};

use crate::schedulers::slurm;

/// Fails unless this process runs on `expected_host`.
pub(super) fn verify_host(expected_host: &str, is_launched_by_srun: bool) -> Result<()> {
    let actual_host = get_hostname().map_err(|error| Error::from_io("cannot read the local hostname", error))?;
    // Other launchers forward the batch script's SLURMD_NODENAME, which names the job's first node.
    if is_same_host(&actual_host, expected_host)
        || is_launched_by_srun && slurm::is_node_name(expected_host)
        || is_local_address(expected_host)
    {
        return Ok(());
    }
    bail!(
        External,
        "started on host {actual_host}; expected {expected_host}; check for launcher settings that override placement"
    )
}

/// Returns whether `name` resolves to an address of the local host. A socket can bind only to such an address.
pub(crate) fn is_local_address(name: &str) -> bool {
    (name, 0).to_socket_addrs().is_ok_and(|mut addresses| addresses.any(|address| UdpSocket::bind(address).is_ok()))
}

/// Sets the CPU affinity, and verifies that the kernel applied all of `cpus`. An empty set leaves it unchanged.
pub(super) fn bind_to_cpus(cpus: &CpuSet, hostname: &str) -> Result<()> {
    const HINT: &str = "request exclusive nodes or more CPUs";
    if cpus.is_empty() {
        return Ok(());
    }
    match cpus.set_thread_affinity().and_then(|()| CpuSet::get_thread_affinity()) {
        Ok(affinity) if affinity == *cpus => Ok(()),
        Ok(affinity) => {
            bail!(External, "sched_setaffinity to CPUs {cpus} on {hostname} applied only CPUs {affinity}; {HINT}")
        }
        // The hint must follow the system's message, so that message is not attached as a source.
        Err(error) => bail!(Io, "sched_setaffinity to CPUs {cpus} failed on {hostname}: {error}; {HINT}"),
    }
}
