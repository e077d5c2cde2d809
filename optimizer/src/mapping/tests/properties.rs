//! Compares each incremental cost with a full recomputation, on random traffic and every kind of machine.

use gamap_model::{
    Machine, RankId, Traffic, UnitId,
    mapping::{check_placement, compute_qap_cost},
    traffic::Flow,
};
use gamap_predict::Routes;
use rand::{RngExt, SeedableRng, seq::SliceRandom};

use crate::{
    ga::{Rng, StopCondition},
    mapping::{
        annealing::{
            Assignment, BlockPartition, CongestionDeltaEvaluator, CongestionSmoothing, CoolingSchedule, DeltaEvaluator,
            EdgeVolumes, SparseDeltaEvaluator, TorusGainCache, WindowParameters,
        },
        crossover::{align_group_labels, apply_partition_crossover},
        indices::SlotId,
        instance::Instance,
        refinement::compute_loads,
    },
    parameters::mapping::MappingParameters,
};

const TREES: [&str; 3] = ["tree:3x2x5:1,3,10", "tree:2x2x8x3:1,2,7,30", "dragonfly:2x1x2x3x4"];
const TORI: [&str; 3] = ["torus:4x3x2", "torus:19x2", "torus:2x3x2x2"];
const MESSAGE_BYTES: u64 = 100;

/// Calls `check_case` with a random mapping of directed traffic with self-flows, on full and partly used machines.
fn run_random_cases(shapes: &[&str], mut check_case: impl FnMut(&Instance, Vec<SlotId>, &mut Rng)) {
    let parameters = MappingParameters::default();
    for (shape_index, shape) in (0..).zip(shapes) {
        let machine = Machine::from_shape(shape).unwrap();
        for case in 0..8 {
            let rng = &mut Rng::seed_from_u64(8 * shape_index + case);
            let rank_count = if case % 2 == 0 { machine.unit_count } else { rng.random_range(2..machine.unit_count) };
            let flows = (0..4 * rank_count).map(|_| generate_flow(rank_count, rng)).collect();
            let traffic = Traffic::new(rank_count, flows).unwrap();
            let placement = generate_placement(rank_count, &machine, rng);
            let instance = Instance::new(&traffic, &machine, MESSAGE_BYTES, &[&placement], &parameters);
            check_case(&instance, instance.get_default_mapping().to_vec(), rng);
        }
    }
}

fn generate_flow(rank_count: usize, rng: &mut Rng) -> Flow {
    let [sender, receiver] = std::array::from_fn(|_| RankId::from_usize(rng.random_range(0..rank_count)));
    Flow { messages: rng.random_range(0..9), ..Flow::from_weight(sender, receiver, rng.random_range(1..90_000)) }
}

fn generate_placement(rank_count: usize, machine: &Machine, rng: &mut Rng) -> Vec<UnitId> {
    let mut units: Vec<UnitId> = UnitId::iter_range(machine.unit_count).collect();
    units.shuffle(rng);
    units.truncate(rank_count);
    units
}

fn generate_swap(instance: &Instance, rng: &mut Rng) -> (RankId, SlotId) {
    let rank = RankId::from_usize(rng.random_range(0..instance.traffic.rank_count()));
    (rank, SlotId::from_usize(rng.random_range(0..instance.topology.slot_count())))
}

/// Asserts that the mapping is one-to-one, and returns Z as the model computes it from the input.
fn compute_reference_cost(instance: &Instance, slots: &[SlotId]) -> f64 {
    let placement = instance.topology.to_units(slots);
    check_placement(&placement, instance.traffic.rank_count(), instance.machine).unwrap();
    compute_qap_cost(instance.traffic, instance.machine, &placement, MESSAGE_BYTES).to_f64()
}

/// Tries random swaps from the default mapping, and compares each delta and each rejection with `recompute_cost`.
///
/// `compute_tolerance` receives the mappings before and after the swap.
fn assert_deltas_match(
    instance: &Instance,
    mut evaluator: impl DeltaEvaluator,
    compute_tolerance: impl Fn(&[SlotId], &[SlotId]) -> f64,
    rng: &mut Rng,
    recompute_cost: impl Fn(&[SlotId]) -> f64,
) {
    let mut assignment = Assignment::new(instance.get_default_mapping().to_vec(), instance.topology.slot_count());
    let (mut accepted_count, mut rejected_count) = (0, 0);
    for step in 0..60 {
        let (rank, target) = generate_swap(instance, rng);
        if assignment.get_rank(target) == rank {
            continue;
        }
        let threshold = if step % 3 == 0 { 0.0 } else { f64::INFINITY };
        let mut swapped = assignment.clone();
        swapped.apply_swap(rank, target);
        let expected = recompute_cost(swapped.get_slots()) - recompute_cost(assignment.get_slots());
        let tolerance = compute_tolerance(assignment.get_slots(), swapped.get_slots());
        if let Some(delta) = evaluator.try_swap(&assignment, rank, target, threshold) {
            assert!((delta - expected).abs() <= tolerance, "delta is {delta}; expected {expected}");
            assert!(delta < threshold, "accepted delta {delta} at threshold {threshold}");
            assignment = swapped;
            accepted_count += 1;
        } else {
            assert!(expected >= threshold - tolerance, "rejected delta {expected} at threshold {threshold}");
            rejected_count += 1;
        }
    }
    assert!(accepted_count > 0 && rejected_count > 0, "{accepted_count} accepted and {rejected_count} rejected");
}

#[test]
fn quantized_cost_equals_reference_cost() {
    run_random_cases(&[TREES, TORI].concat(), |instance, slots, _| {
        let expected = compute_reference_cost(instance, &slots);
        assert!(expected > 0.0);
        assert_eq!(instance.compute_qap_cost(&slots), expected);
        assert!(instance.compute_qap_lower_bound() > 0.0 && instance.compute_qap_lower_bound() <= expected);
    });
}

#[test]
fn removing_uniform_weight_preserves_cost() {
    let machine = Machine::from_shape("tree:2x2x2:1,3,10").unwrap();
    let rng = &mut Rng::seed_from_u64(0);
    let pairs = (0..8).flat_map(|a| (0..a).map(move |b| (a, b)));
    let traffic = Traffic::from_edges(8, pairs.map(|(a, b)| (a, b, 50 + u64::from(a * b % 3)))).unwrap();
    let (placement, parameters) = (generate_placement(8, &machine, rng), MappingParameters::default());
    let mut instance = Instance::new(&traffic, &machine, MESSAGE_BYTES, &[&placement], &parameters);
    instance.remove_uniform_weight();
    assert!(instance.graph.entry_count() < 8 * 7);
    for _ in 0..10 {
        let slots = instance.topology.to_slots(&generate_placement(8, &machine, rng));
        assert_eq!(instance.compute_qap_cost(&slots), compute_reference_cost(&instance, &slots));
    }
}

#[test]
fn sparse_evaluator_computes_exact_deltas() {
    run_random_cases(&[TREES, TORI].concat(), |instance, _, rng| {
        let evaluator = SparseDeltaEvaluator { graph: &instance.graph, topology: &instance.topology };
        assert_deltas_match(instance, evaluator, |_, _| 0.0, rng, |slots| compute_reference_cost(instance, slots));
    });
}

#[test]
fn torus_gain_cache_computes_exact_deltas() {
    run_random_cases(&TORI, |instance, slots, rng| {
        let cache = TorusGainCache::<6>::new(&instance.graph, &instance.topology, &slots).unwrap();
        assert_deltas_match(instance, cache, |_, _| 0.0, rng, |slots| compute_reference_cost(instance, slots));
    });
}

#[test]
fn congestion_evaluator_tracks_p_norms() {
    let smoothing = CongestionSmoothing { log2_exponent: 3, qap_weight: 1e-12, max_qap_increase: f64::INFINITY };
    let compute_norm = |loads: &[f64]| loads.iter().map(|load| load.powi(8)).sum::<f64>().powf(0.125);
    run_random_cases(&[TREES, TORI].concat(), |instance, slots, rng| {
        let routes = Routes::new(instance.machine).unwrap();
        let edge_volumes = EdgeVolumes::new(&instance.graph, instance.traffic);
        let loads = compute_loads(instance, &routes, &slots);
        let evaluator = CongestionDeltaEvaluator::new(instance, &edge_volumes, &routes, loads, smoothing);
        let compute_norms = |slots: &[SlotId]| {
            let loads = compute_loads(instance, &routes, slots);
            [compute_norm(&loads.link_seconds), compute_norm(&loads.rank_seconds)]
        };
        // If a swap removes nearly all load, the delta includes the 8th root of the rounding error in the power sum.
        let compute_tolerance = |old_slots: &[SlotId], new_slots: &[SlotId]| -> f64 {
            let norms = compute_norms(old_slots).into_iter().zip(compute_norms(new_slots));
            norms.map(|(old, new)| if new < 0.1 * old { 0.02 * old } else { 1e-6 * old }).sum()
        };
        assert_deltas_match(instance, evaluator, compute_tolerance, rng, |slots| {
            let qap_term = smoothing.qap_weight * compute_reference_cost(instance, slots);
            compute_norms(slots).iter().sum::<f64>() + qap_term
        });
    });
}

#[test]
fn block_annealing_reports_its_gain_and_respects_capacities() {
    run_random_cases(&TREES, |instance, slots, rng| {
        let Instance { graph, topology, parameters, .. } = instance;
        let leaves = topology.get_leaf_level();
        let get_distance = |a, b| topology.get_distance(leaves.get_slot(a, 0), leaves.get_slot(b, 1));
        let (blocks, capacities) = (leaves.to_groups(&slots), leaves.get_group_sizes(leaves.iter_groups()));
        let mut partition = BlockPartition::new(graph, blocks, capacities, &get_distance, &parameters.block_annealing);
        let schedule = CoolingSchedule { initial_temperature: 1.0, final_temperature: 0.05, sweeps: 30 };
        let gain = partition.anneal_windows(leaves.iter_groups(), &StopCondition::default(), rng, |rng| {
            WindowParameters { width: rng.random_range(2..=32), schedule }
        });

        let mut free_slots: Vec<_> = leaves.iter_groups().map(|leaf| leaves.iter_slots(leaf)).collect();
        let take_slot = |&leaf: &u32| free_slots[leaf as usize].next().expect("a block exceeds its capacity");
        let annealed: Vec<SlotId> = partition.get_assignment().iter().map(take_slot).collect();
        assert_eq!(compute_reference_cost(instance, &slots) - compute_reference_cost(instance, &annealed), gain as f64);
        assert!(gain > 0 || slots.len() < 8);
    });
}

#[test]
fn partition_crossover_is_one_to_one_and_keeps_the_better_component() {
    let mut better_than_both_count = 0;
    run_random_cases(&[TREES, TORI].concat(), |instance, slots, rng| {
        for swap_count in [1, 1, 1, 4, 40] {
            let mut donor = Assignment::new(slots.clone(), instance.topology.slot_count());
            for _ in 0..swap_count {
                let (rank, target) = generate_swap(instance, rng);
                donor.apply_swap(rank, target);
            }
            let mut offspring = slots.clone();
            apply_partition_crossover(instance, &mut offspring, donor.get_slots());
            let [recipient_cost, donor_cost, offspring_cost] =
                [&slots, donor.get_slots(), &offspring].map(|slots| compute_reference_cost(instance, slots));
            assert!(offspring_cost <= recipient_cost);
            if swap_count == 1 {
                assert_eq!(offspring_cost, recipient_cost.min(donor_cost));
            }
            better_than_both_count += usize::from(offspring_cost < recipient_cost.min(donor_cost));
        }
    });
    assert!(better_than_both_count > 10, "only {better_than_both_count} offspring beat both parents");
}

#[test]
fn label_alignment_preserves_cost_and_inverts_a_reversal() {
    run_random_cases(&TREES, |instance, slots, rng| {
        let topology = &instance.topology;
        let donor = topology.to_slots(&generate_placement(slots.len(), instance.machine, rng));
        let aligned = align_group_labels(topology, &donor, &slots);
        assert_eq!(compute_reference_cost(instance, &aligned), compute_reference_cost(instance, &donor));

        let last_slot = topology.slot_count() - 1;
        let reversed: Vec<SlotId> = slots.iter().map(|slot| SlotId::from_usize(last_slot - slot.to_usize())).collect();
        let leaves = topology.get_leaf_level();
        assert_ne!(leaves.to_groups(&reversed), leaves.to_groups(&slots));
        assert_eq!(leaves.to_groups(&align_group_labels(topology, &reversed, &slots)), leaves.to_groups(&slots));
    });
}
