//! MPI groups, and rank translation between them.

use std::ffi::{c_char, c_int};

use super::{
    arguments::{Handle, LocalRank, WorldRank},
    pmpi::{QueryError, pmpi_call, pmpi_query},
};

/// An owned group handle. Dropping it calls `MPI_Group_free`, so the caller of each constructor must guarantee that
/// MPI stays initialized until then.
pub struct MpiGroup(Handle);

impl MpiGroup {
    /// Returns the local group of `comm`.
    ///
    /// # Safety
    ///
    /// `comm` is a valid communicator, and MPI stays initialized until the group is dropped.
    pub unsafe fn from_comm(comm: Handle) -> Result<Self, QueryError> {
        // SAFETY: `comm` is valid.
        unsafe { pmpi_query!(Comm_group(comm => Handle) -> Handle) }.map(Self)
    }

    /// Returns the remote group of `comm`.
    ///
    /// # Safety
    ///
    /// `comm` is a valid inter-communicator, and MPI stays initialized until the group is dropped.
    pub unsafe fn from_remote_side(comm: Handle) -> Result<Self, QueryError> {
        // SAFETY: `comm` is a valid inter-communicator.
        unsafe { pmpi_query!(Comm_remote_group(comm => Handle) -> Handle) }.map(Self)
    }

    /// Returns the group of `window`.
    ///
    /// # Safety
    ///
    /// `window` is a valid window, and MPI stays initialized until the group is dropped.
    pub unsafe fn from_window(window: Handle) -> Result<Self, QueryError> {
        // SAFETY: `window` is valid.
        unsafe { pmpi_query!(Win_get_group(window => Handle) -> Handle) }.map(Self)
    }

    /// Returns the group of the process set `mpi://WORLD`.
    ///
    /// # Safety
    ///
    /// `session` is a valid session, and stays valid until the group is dropped.
    pub unsafe fn from_session(session: Handle) -> Result<Self, QueryError> {
        let name = c"mpi://WORLD".as_ptr();
        // SAFETY: `session` is valid, and the standard requires every session to have this process set.
        unsafe { pmpi_query!(Group_from_session_pset(session => Handle, name => *const c_char) -> Handle) }.map(Self)
    }

    /// Returns the rank of this process in the group, and the size of the group.
    ///
    /// # Safety
    ///
    /// The MPI thread level allows the calling thread to call MPI.
    pub unsafe fn get_rank_and_size(&self) -> Result<(LocalRank, c_int), QueryError> {
        // SAFETY: `self` owns a valid group.
        unsafe {
            let rank = pmpi_query!(Group_rank(self.0 => Handle) -> c_int)?;
            Ok((LocalRank(rank), pmpi_query!(Group_size(self.0 => Handle) -> c_int)?))
        }
    }

    /// Translates `ranks` of this group to ranks of `world`.
    ///
    /// # Safety
    ///
    /// Each of `ranks` is nonnegative and less than the size of this group.
    pub unsafe fn translate_ranks(&self, ranks: &[LocalRank], world: &Self) -> Result<Vec<WorldRank>, QueryError> {
        let mut world_ranks: Vec<_> = ranks.iter().copied().map(WorldRank::from_rank_in_world).collect();
        if self.0 != world.0 {
            // SAFETY: both groups are valid, the caller guarantees the ranks, and both arrays have `ranks.len()`
            // elements with the layout of `int`.
            unsafe {
                pmpi_call!(Group_translate_ranks(self.0 => Handle, ranks.len() as c_int => c_int,
                    ranks.as_ptr() => *const LocalRank, world.0 => Handle, world_ranks.as_mut_ptr() => *mut WorldRank))
            }?;
        }
        Ok(world_ranks)
    }
}

impl Drop for MpiGroup {
    fn drop(&mut self) {
        // SAFETY: `self` owns the group, and the caller of its constructor guaranteed that MPI is still initialized.
        _ = unsafe { pmpi_call!(Group_free(&raw mut self.0 => *mut Handle)) };
    }
}
