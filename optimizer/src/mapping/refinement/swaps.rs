//! Local search for Z on a network or under constraints: simulated annealing that swaps single ranks, or the contents of whole nodes.

use gamap_model::RankId;
use rand::RngExt;

use crate::{
    ga::OperatorContext,
    mapping::{
        annealing::{
            Assignment, CoolingSchedule, FeasibleSwapEvaluator, SparseDeltaEvaluator, SwapAnnealer, TorusGainCache,
        },
        effort::compute_swap_sweeps,
        feasible_set::FeasibleSet,
        graph::Graph,
        indices::SlotId,
        instance::Instance,
        sampling::sample_log_uniform,
        topology::{Network, TargetTopology},
    },
};

/// Anneals from a temperature that randomizes the mapping's local detail but preserves its global structure.
pub(super) fn refine_by_swaps(
    instance: &Instance,
    network: &Network,
    mut slots: Vec<SlotId>,
    context: &mut OperatorContext,
) -> Vec<SlotId> {
    let Instance { graph, topology, parameters, .. } = instance;
    let initial_temperature = sample_log_uniform(parameters.swaps.initial_temperature_range, &mut context.rng);
    let generation = context.generation;
    let create_schedule = |graph: &Graph| CoolingSchedule {
        initial_temperature,
        final_temperature: parameters.swaps.final_temperature,
        sweeps: compute_swap_sweeps(generation, graph.vertex_count(), &parameters.effort),
    };
    let nodes = topology.get_top_level();
    if let Some(node_size @ 2..) = nodes.get_uniform_group_size()
        && context.rng.random()
    {
        let node_graph = graph.contract_clusters(&nodes.to_groups(&slots), network.node_count);
        let node_topology = TargetTopology::from_network(network.clone(), topology.diameter);
        let identity = SlotId::iter_range(network.node_count).collect();
        let new_nodes = anneal_mapping(&node_graph, &node_topology, identity, create_schedule(&node_graph), context);
        for slot in &mut slots {
            let new_node = new_nodes[nodes.get_group(*slot) as usize];
            *slot = nodes.get_slot(new_node.to_u32(), slot.to_u32() % node_size);
        }
        return slots;
    }
    anneal_mapping(graph, topology, slots, create_schedule(graph), context)
}

/// Anneals a feasible mapping by the swaps that keep it feasible. The cost never increases.
pub(crate) fn refine_by_feasible_swaps(
    instance: &Instance,
    slots: Vec<SlotId>,
    feasible_set: &FeasibleSet,
    context: &mut OperatorContext,
) -> Vec<SlotId> {
    let Instance { graph, topology, parameters, .. } = instance;
    let range = parameters.constraints.initial_temperature_range;
    let schedule = CoolingSchedule {
        // The few sweeps of generation 0 cannot restore what a high temperature randomizes.
        initial_temperature: if context.generation == 0 {
            range[0]
        } else {
            sample_log_uniform(range, &mut context.rng)
        },
        final_temperature: parameters.constraints.final_temperature,
        sweeps: compute_swap_sweeps(context.generation, graph.vertex_count(), &parameters.effort),
    };
    let initial_cost = instance.compute_integer_cost(&slots);
    let schedule = schedule.scale_temperatures(initial_cost.max(1) as f64 / graph.vertex_count() as f64);
    let ranks: Vec<RankId> = RankId::iter_range(graph.vertex_count()).collect();
    let mut assignment = Assignment::new(slots.clone(), topology.slot_count());
    let mut evaluator = FeasibleSwapEvaluator::new(SparseDeltaEvaluator { graph, topology }, feasible_set, &assignment);
    SwapAnnealer { graph, topology, ranks: &ranks, schedule }.anneal_assignment(
        &mut evaluator,
        &mut assignment,
        context,
    );
    if instance.compute_integer_cost(assignment.get_slots()) <= initial_cost { assignment.into_slots() } else { slots }
}

/// Anneals with the fastest evaluator that applies. Temperatures are fractions of the cost per vertex.
pub(crate) fn anneal_mapping(
    graph: &Graph,
    topology: &TargetTopology,
    slots: Vec<SlotId>,
    schedule: CoolingSchedule,
    context: &mut OperatorContext,
) -> Vec<SlotId> {
    let cost_per_vertex = topology.compute_cost(graph, &slots).max(1) as f64 / graph.vertex_count() as f64;
    let ranks: Vec<RankId> = RankId::iter_range(graph.vertex_count()).collect();
    let annealer =
        SwapAnnealer { graph, topology, ranks: &ranks, schedule: schedule.scale_temperatures(cost_per_vertex) };
    let mut assignment = Assignment::new(slots, topology.slot_count());
    if let Some(mut cache) = TorusGainCache::<3>::new(graph, topology, assignment.get_slots()) {
        annealer.anneal_assignment(&mut cache, &mut assignment, context);
    } else if let Some(mut cache) = TorusGainCache::<6>::new(graph, topology, assignment.get_slots()) {
        annealer.anneal_assignment(&mut cache, &mut assignment, context);
    } else {
        annealer.anneal_assignment(&mut SparseDeltaEvaluator { graph, topology }, &mut assignment, context);
    }
    assignment.into_slots()
}
