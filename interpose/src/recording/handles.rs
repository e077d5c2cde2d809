//! A registry of the objects behind MPI handles. An MPI reuses a handle as soon as it is freed.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{abi::Handle, runtime::lock_mutex};

/// Registry entry for the object behind an MPI handle. Threads cache the `Arc` and test `is_freed` without locking.
#[derive(Default)]
pub struct HandleEntry<T> {
    is_freed: AtomicBool,
    /// The data that all threads share about the object.
    pub data: T,
}

impl<T> HandleEntry<T> {
    /// Returns whether the handle may now refer to another object.
    pub fn is_freed(&self) -> bool {
        self.is_freed.load(Ordering::Acquire)
    }
}

/// The current entry of each handle of one kind.
pub struct HandleRegistry<T>(Mutex<FxHashMap<Handle, Arc<HandleEntry<T>>>>);

impl<T: Default> HandleRegistry<T> {
    /// Creates an empty registry.
    pub const fn new() -> Self {
        Self(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    /// Returns the entry of `handle`, after inserting a default one if there is none.
    pub fn get_or_insert(&self, handle: Handle) -> Arc<HandleEntry<T>> {
        lock_mutex(&self.0).entry(handle).or_default().clone()
    }

    /// Marks the entry of `handle` as freed, and registers a new object if there is `data`.
    pub fn replace_entry(&self, handle: Handle, data: Option<T>) {
        let mut entries = lock_mutex(&self.0);
        let previous_entry = match data {
            Some(data) => entries.insert(handle, Arc::new(HandleEntry { is_freed: false.into(), data })),
            None => entries.remove(&handle),
        };
        if let Some(entry) = previous_entry {
            entry.is_freed.store(true, Ordering::Release);
        }
    }
}
