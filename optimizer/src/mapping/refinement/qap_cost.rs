//! The complete local search for Z.

use super::{hierarchical::refine_hierarchy, swaps::refine_by_swaps};
use crate::{
    ga::OperatorContext,
    mapping::{crossover::recombine_mappings, indices::SlotId, instance::Instance},
};

/// Anneals a copy of `slots`, and keeps the components in which the copy is better. The cost never increases.
pub(crate) fn refine_qap_cost(instance: &Instance, slots: Vec<SlotId>, context: &mut OperatorContext) -> Vec<SlotId> {
    let mut annealed = slots.clone();
    if let Some(network) = &instance.topology.network {
        annealed = refine_by_swaps(instance, network, annealed, context);
    }
    refine_hierarchy(instance, &mut annealed, context);
    recombine_mappings(instance, slots, &annealed)
}
