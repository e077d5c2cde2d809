//! Graphs with more than `large_graph_entries` adjacency entries, for which the mapper keeps a population of two
//! and refines one region of the machine in each child.

use gamap_model::{Mapping, Traffic};
use rand::RngExt;

use crate::support::*;

const NODE_SIZE: u32 = 64;
const RANK_COUNT: u32 = 128 * NODE_SIZE;

/// A graph with a planted partition into one group per node, whose ranks are numbered at random.
struct PlantedCase {
    traffic: Traffic,
    planted_units: Vec<u32>,
}

impl PlantedCase {
    /// Each rank starts `internal_count` edges within its group, and `random_count` edges to any rank.
    fn new(internal_count: u32, random_count: u32) -> Self {
        let mut rng = create_rng(1);
        let planted_units = generate_permutation(RANK_COUNT as usize, &mut rng);
        let mut rank_of_unit = vec![0; RANK_COUNT as usize];
        for (rank, &unit) in (0..).zip(&planted_units) {
            rank_of_unit[unit as usize] = rank;
        }
        let mut edges = Vec::new();
        for (unit, &rank) in (0..).zip(&rank_of_unit) {
            for index in 1..=internal_count {
                // Triangular offsets make each group a circulant graph that is not a grid.
                let peer_unit = unit - unit % NODE_SIZE + (unit + index * (index + 1) / 2) % NODE_SIZE;
                edges.push((rank, rank_of_unit[peer_unit as usize], 1));
            }
            edges.extend((0..random_count).map(|_| (rank, rng.random_range(0..RANK_COUNT), 1)));
        }
        let traffic = Traffic::from_edges(RANK_COUNT as usize, edges).unwrap();
        // The traffic is symmetric, so each flow between two ranks is one adjacency entry.
        let entry_count = traffic.get_flows().iter().filter(|flow| flow.sender != flow.receiver).count();
        assert!(entry_count > create_sum_options().parameters.search.large_graph_entries, "{entry_count}");
        Self { traffic, planted_units }
    }

    fn run_search(&self, generation_count: u64) -> Mapping {
        let machine = parse_shape("tree:64x128:1,10");
        run_mapper(&self.traffic, &machine, &create_sum_options(), limit_generations(generation_count))
    }

    fn compute_cost(&self, units: &[u32]) -> f64 {
        compute_qap_cost(&self.traffic, units, create_tree_metric([NODE_SIZE, 128], [1.0, 10.0]))
    }
}

#[test]
fn initial_partition_recovers_dense_planted_groups() {
    let case = PlantedCase::new(10, 8);
    let (cost, planted_cost) = (case.compute_cost(&case.run_search(0).units), case.compute_cost(&case.planted_units));
    assert!(cost <= planted_cost, "{cost} > {planted_cost}");
}

#[test]
fn regional_refinement_approaches_cost_of_sparse_planted_groups() {
    // With two thirds of the edges random, the initial partition misplaces some ranks.
    let case = PlantedCase::new(6, 12);
    let mapping = case.run_search(4);
    let (cost, planted_cost) = (case.compute_cost(&mapping.units), case.compute_cost(&case.planted_units));
    let initial_cost = mapping.history[0].value;
    assert!(cost < initial_cost, "refinement did not improve on {initial_cost}");
    assert!(cost <= 1.01 * planted_cost, "{cost} is more than 1% above {planted_cost}");
}
