//! Lazy translation of the ranks of communicators and windows to world ranks.

use std::{
    cell::{OnceCell, RefCell},
    collections::hash_map::Entry,
    ffi::c_int,
    sync::Arc,
};

use gamap_dump::{Group, Peer, Route};
use rustc_hash::FxHashMap;

use super::{
    counters::CounterKey,
    group_id::{identify_group, sample_members},
    handles::{HandleEntry, HandleRegistry},
    process::TracedProcess,
};
use crate::abi::{self, Handle, LocalRank, MpiGroup, QueryError, WorldRank};

/// The communicators and windows that have been used. No handle is of both kinds at once.
static COMMUNICATORS: HandleRegistry<()> = HandleRegistry::new();

/// Marks every thread's information about a communicator or window as stale.
pub fn forget_communicator(handle: Handle) {
    COMMUNICATORS.replace_entry(handle, None);
}

/// The kind of object that defines the ranks of a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HandleKind {
    /// An intra- or inter-communicator.
    Communicator,
    /// The window of a one-sided call.
    Window,
}

/// One of the two groups of an inter-communicator. Every other object has only a local group.
#[derive(Clone, Copy)]
enum GroupSide {
    Local,
    Remote,
}

/// One thread's cached information about a communicator or window.
///
/// The object is *in use* while a wrapper handles a successful call on it. MPI then forbids other threads to free it
/// or to call `MPI_Finalize`, which the methods that query MPI rely on. Without `MPI_Init`, they also assume that no
/// other thread is finalizing the session that supplies the world group.
pub struct CommunicatorInfo {
    process: &'static TracedProcess,
    handle: Handle,
    kind: HandleKind,
    registry_entry: Arc<HandleEntry<()>>,
    /// The rank of this process in the local group of a communicator.
    pub own_rank: LocalRank,
    /// The size of the local group of a communicator.
    pub local_size: c_int,
    remote_size: Option<c_int>,
    world_ranks: RefCell<FxHashMap<LocalRank, WorldRank>>,
    groups: OnceCell<Result<(Group, Option<Group>), QueryError>>,
    neighbors: OnceCell<Result<Vec<LocalRank>, QueryError>>,
}

impl CommunicatorInfo {
    /// Queries the rank and sizes of a communicator. Those of a window are never needed.
    ///
    /// # Safety
    ///
    /// `handle` is a valid object of `kind`.
    pub unsafe fn new(process: &'static TracedProcess, handle: Handle, kind: HandleKind) -> Result<Self, QueryError> {
        let ((own_rank, local_size), remote_size) = match kind {
            // SAFETY: `handle` is a valid communicator.
            HandleKind::Communicator => unsafe { (abi::get_rank_and_size(handle)?, abi::get_remote_size(handle)?) },
            HandleKind::Window => ((LocalRank(0), 0), None),
        };
        Ok(Self {
            process,
            handle,
            kind,
            registry_entry: COMMUNICATORS.get_or_insert(handle),
            own_rank,
            local_size,
            remote_size,
            world_ranks: RefCell::default(),
            groups: OnceCell::new(),
            neighbors: OnceCell::new(),
        })
    }

    /// Returns whether the object has been freed.
    pub fn is_freed(&self) -> bool {
        self.registry_entry.is_freed()
    }

    /// Returns whether the object is an inter-communicator.
    pub fn is_intercommunicator(&self) -> bool {
        self.remote_size.is_some()
    }

    /// Returns the number of valid destination ranks.
    pub fn peer_count(&self) -> c_int {
        self.remote_size.unwrap_or(self.local_size)
    }

    /// Returns whether a peer or root argument denotes this process.
    pub fn is_own_rank(&self, rank: LocalRank) -> bool {
        rank == self.own_rank && !self.is_intercommunicator()
    }

    /// Returns the destinations of a neighborhood collective.
    ///
    /// # Safety
    ///
    /// The object is in use, and is a communicator with a topology.
    pub unsafe fn get_neighbors(&self) -> Result<&[LocalRank], QueryError> {
        // SAFETY: the caller guarantees the communicator, and MPI reported `own_rank` for it.
        let list_neighbors = || unsafe { self.process.abi.list_neighbors(self.handle, self.own_rank) };
        self.neighbors.get_or_init(list_neighbors).as_deref().map_err(|&error| error)
    }

    /// Returns the key under which a message to or from `peer` is counted.
    ///
    /// # Safety
    ///
    /// The object is in use, and MPI accepted `peer` as a destination or target.
    pub unsafe fn get_counter_key(&self, route: Route, peer: LocalRank) -> Result<CounterKey, QueryError> {
        // The only negative peer that an MPI accepts is `MPI_PROC_NULL`.
        if peer.is_sentinel() {
            return Ok(CounterKey::NoTraffic);
        }
        let world_rank = match self.world_ranks.borrow_mut().entry(peer) {
            Entry::Occupied(entry) => *entry.get(),
            Entry::Vacant(entry) => {
                let side = if self.is_intercommunicator() { GroupSide::Remote } else { GroupSide::Local };
                // SAFETY: the object is in use, and a destination that MPI accepted is a member of this group.
                *entry.insert(unsafe { self.translate_ranks(&[peer], side) }?[0])
            }
        };
        Ok(world_rank.to_index().map_or(CounterKey::OutsideWorld, |rank| CounterKey::Peer(Peer { rank, route })))
    }

    /// Returns the local and remote groups, and records this process as a member of the local one.
    ///
    /// # Safety
    ///
    /// The object is in use, and is a communicator.
    pub unsafe fn get_groups(&self) -> Result<(Group, Option<Group>), QueryError> {
        let identify_side = |size, side| {
            // SAFETY: the communicator is in use, and the sampled ranks are less than the size of the group.
            let sample = unsafe { self.translate_ranks(&sample_members(size), side) }?;
            Ok(identify_group(size, &sample))
        };
        *self.groups.get_or_init(|| {
            let local_group = identify_side(self.local_size, GroupSide::Local)?;
            self.process.record_membership(local_group, self.own_rank);
            let remote_group = self.remote_size.map(|size| identify_side(size, GroupSide::Remote)).transpose()?;
            Ok((local_group, remote_group))
        })
    }

    /// # Safety
    ///
    /// The object is in use, and has a group on `side` that contains each of `ranks`.
    unsafe fn translate_ranks(&self, ranks: &[LocalRank], side: GroupSide) -> Result<Vec<WorldRank>, QueryError> {
        // SAFETY: the object is in use, so its handle is valid and MPI stays initialized until both groups are
        // dropped. The caller guarantees `side` and `ranks`.
        unsafe {
            if self.process.is_comm_world(self.handle) {
                return Ok(ranks.iter().copied().map(WorldRank::from_rank_in_world).collect());
            }
            let group = match (self.kind, side) {
                (HandleKind::Window, _) => MpiGroup::from_window(self.handle),
                (HandleKind::Communicator, GroupSide::Remote) => MpiGroup::from_remote_side(self.handle),
                (HandleKind::Communicator, GroupSide::Local) => MpiGroup::from_comm(self.handle),
            }?;
            group.translate_ranks(ranks, &self.process.get_world_group()?)
        }
    }
}
