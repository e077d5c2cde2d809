//! Initial mappings by multisection, which are smoothed if the machine has a network.

use super::laplacian_smoothing::smooth_embedding;
use crate::{
    ga::OperatorContext,
    mapping::{
        annealing::CoolingSchedule, effort::Effort, indices::SlotId, instance::Instance,
        partitioning::MultisectionPartitioner, refinement::anneal_mapping,
    },
};

/// Builds a mapping with the minimum effort.
pub(crate) fn build_quick_partition(instance: &Instance, context: &mut OperatorContext) -> Vec<SlotId> {
    build_partition(instance, Effort::MIN, instance.parameters.initial.quick_smoothing_rounds, context)
}

/// Builds a mapping that is independent of the population.
pub(crate) fn build_random_partition(
    instance: &Instance,
    effort: Effort,
    context: &mut OperatorContext,
) -> Vec<SlotId> {
    if instance.topology.network.is_none() {
        return build_partition(instance, effort, 0, context);
    }
    // Annealing cannot change a mapping's global orientation, so the attempts go to whole mappings and not to cuts.
    let parameters = &instance.parameters.initial;
    let effort = Effort { bisection_attempts: 1, ..effort };
    (0..context.generation.clamp(1, parameters.max_attempts))
        .map(|_| build_partition(instance, effort, parameters.smoothing_rounds, context))
        .min_by_key(|slots| instance.compute_integer_cost(slots))
        .expect("the attempt count is at least 1")
}

fn build_partition(
    instance: &Instance,
    effort: Effort,
    smoothing_rounds: usize,
    context: &mut OperatorContext,
) -> Vec<SlotId> {
    let Instance { graph, topology, parameters, .. } = instance;
    let partitioner = MultisectionPartitioner { topology, parameters, effort, stop_condition: context.stop_condition };
    let slots = partitioner.map_graph(graph, &mut context.rng);
    if topology.network.is_some() { smooth_initial_mapping(instance, slots, smoothing_rounds, context) } else { slots }
}

/// Applies Laplacian smoothing if that lowers the cost, and then anneals briefly at a low temperature.
fn smooth_initial_mapping(
    instance: &Instance,
    mut slots: Vec<SlotId>,
    round_count: usize,
    context: &mut OperatorContext,
) -> Vec<SlotId> {
    let mut smoothed = slots.clone();
    smooth_embedding(instance, &mut smoothed, round_count, context.stop_condition);
    if instance.compute_integer_cost(&smoothed) < instance.compute_integer_cost(&slots) {
        slots = smoothed;
    }
    let parameters = &instance.parameters.initial;
    let schedule = CoolingSchedule {
        initial_temperature: parameters.initial_temperature,
        final_temperature: parameters.final_temperature,
        sweeps: parameters.sweeps,
    };
    anneal_mapping(&instance.graph, &instance.topology, slots, schedule, context)
}
