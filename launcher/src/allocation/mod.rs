//! The hosts that a job may use, and the slot count of each.

mod host_slots;
mod hostfile;

pub use host_slots::Allocation;
pub(crate) use host_slots::{AllocationSource, HostSlots};
pub(crate) use hostfile::{parse_host_entries, parse_slot_count};
