//! The slots that a dry run assumes, because it starts nothing.

use std::iter;

use gamap_host::{Host, get_hostname};
use gamap_model::HostId;

use crate::{
    allocation::Allocation,
    slots::{JobHost, Slot, SlotTable},
};

/// Distributes `rank_count` unbound ranks in blocks over the slots of `allocation`, or evenly if it has too few.
pub(super) fn estimate_slots(allocation: Option<&Allocation>, rank_count: usize) -> SlotTable {
    let local_host = || vec![get_hostname().unwrap_or_default()];
    let names = allocation
        .map_or_else(local_host, |allocation| allocation.hosts.iter().map(|host| host.name.clone()).collect());
    let slot_limits = allocation.filter(|allocation| allocation.slot_count().is_some_and(|count| count >= rank_count));
    let get_rank_count = |index: usize| match slot_limits {
        Some(allocation) => allocation.hosts[index].slot_count.unwrap_or(0),
        None => rank_count / names.len() + usize::from(index < rank_count % names.len()),
    };
    let host_ids = (0..names.len()).flat_map(|index| iter::repeat_n(HostId::from_usize(index), get_rank_count(index)));
    let slots: Vec<Slot> =
        host_ids.take(rank_count).map(|host| Slot { host, has_pmi_socket: true, ..Slot::default() }).collect();
    let create_host = |name: &String| JobHost {
        address: name.clone(),
        description: Host { name: name.clone(), ..Host::default() },
        ..JobHost::default()
    };
    let used_host_count = slots.last().map_or(0, |slot| slot.host.to_usize() + 1);
    SlotTable { hosts: names.iter().take(used_host_count).map(create_host).collect(), slots, ..SlotTable::default() }
}
