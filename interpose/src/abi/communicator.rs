//! Queries of communicators.

use std::ffi::c_int;

use super::{
    arguments::{Handle, LocalRank},
    constants::Abi,
    pmpi::{QueryError, pmpi_invoke, pmpi_query},
};

/// Returns the rank of this process in `comm`, and the size of the local group.
///
/// # Safety
///
/// `comm` is a valid communicator.
pub unsafe fn get_rank_and_size(comm: Handle) -> Result<(LocalRank, c_int), QueryError> {
    // SAFETY: both functions accept any valid communicator.
    unsafe {
        let rank = pmpi_query!(Comm_rank(comm => Handle) -> c_int)?;
        Ok((LocalRank(rank), pmpi_query!(Comm_size(comm => Handle) -> c_int)?))
    }
}

/// Returns the size of the remote group of `comm`, or `None` for an intra-communicator.
///
/// # Safety
///
/// `comm` is a valid communicator.
pub unsafe fn get_remote_size(comm: Handle) -> Result<Option<c_int>, QueryError> {
    // SAFETY: `comm` is valid, and only an inter-communicator is asked for its remote size.
    unsafe {
        match pmpi_query!(Comm_test_inter(comm => Handle) -> c_int)? {
            0 => Ok(None),
            _ => pmpi_query!(Comm_remote_size(comm => Handle) -> c_int).map(Some),
        }
    }
}

impl Abi {
    /// Returns `MPI_COMM_WORLD`.
    ///
    /// # Safety
    ///
    /// The program's MPI has this ABI, `MPI_Init` has returned, and `MPI_Finalize` has not.
    pub unsafe fn get_comm_world(self) -> Result<Handle, QueryError> {
        // SAFETY: the caller guarantees the ABI and that MPI is initialized.
        unsafe { self.get_predefined_comm(self.get_constants().comm_world) }
    }

    /// Returns whether another MPI job spawned this one.
    ///
    /// # Safety
    ///
    /// The same as for [`get_comm_world`](Self::get_comm_world).
    pub unsafe fn is_spawned(self) -> bool {
        // SAFETY: the caller guarantees the ABI and that MPI is initialized.
        unsafe { pmpi_query!(Comm_get_parent() -> Handle) != self.get_predefined_comm(self.get_constants().comm_null) }
    }

    /// # Safety
    ///
    /// The program's MPI has this ABI and is initialized.
    unsafe fn get_predefined_comm(self, object_id: usize) -> Result<Handle, QueryError> {
        if self != Self::OpenMpi {
            return Ok(object_id);
        }
        // A copy relocation may move the object into the executable, so the library's own symbol cannot be used.
        // SAFETY: Open MPI defines `PMPI_Comm_f2c` as a function, which accepts any integer once MPI is initialized.
        unsafe { pmpi_invoke!(Comm_f2c(object_id as c_int => c_int) -> Handle) }
    }
}
