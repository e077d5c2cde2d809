//! The loads of links and ranks under a mapping.

use gamap_predict::{Loads, Routes};

use crate::mapping::{indices::SlotId, instance::Instance};

/// Routes every flow, without simulating how the flows share the links.
pub(crate) fn compute_loads(instance: &Instance, routes: &Routes, slots: &[SlotId]) -> Loads {
    Loads::new(instance.traffic, routes, &instance.topology.to_units(slots))
}
