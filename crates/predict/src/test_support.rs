//! Inputs for the unit tests.

use gamap_model::{Machine, RankId, Traffic, UnitId, machine::LinkSpeeds, traffic::Flow};

use crate::Routes;

/// Creates a flow that occupies one network link of the default bandwidth for `seconds`.
pub fn create_flow(sender: u32, receiver: u32, seconds: u64) -> Flow {
    let bytes = seconds * LinkSpeeds::default().network_link.bandwidth as u64;
    Flow::from_weight(RankId::new(sender), RankId::new(receiver), bytes)
}

/// Calls `evaluate` with `flows` as the traffic, the routes of `shape`, and rank r on unit r.
pub fn evaluate_identity_placement<T>(
    shape: &str,
    flows: impl IntoIterator<Item = Flow>,
    evaluate: impl FnOnce(&Traffic, &Routes, &[UnitId]) -> T,
) -> T {
    let machine = Machine::from_shape(shape).unwrap();
    let traffic = Traffic::new(machine.unit_count, flows.into_iter().collect()).unwrap();
    let placement: Vec<UnitId> = UnitId::iter_range(machine.unit_count).collect();
    evaluate(&traffic, &Routes::new(&machine).unwrap(), &placement)
}
