//! Heat-bath (Gibbs sampling) annealing of single vertices among a few blocks, which are evaluated in SIMD lanes.
//!
//! In a full machine, swaps cross few energy barriers, since both moves must be good at once. So the capacities are
//! relaxed by an augmented Lagrangian: a quadratic penalty on a block's excess, and a multiplier that grows for as long
//! as the block is overfull.

use std::sync::LazyLock;

use rand::RngExt;

use super::{
    cooling::CoolingSchedule,
    lanes::Lanes,
    noise::{EXPONENTIAL_NOISE, NOISE_TABLE_SIZE},
};
use crate::{
    ga::{Rng, StopCondition},
    mapping::graph::Graph,
    parameters::mapping::BlockAnnealingParameters,
};

/// The limit on a vertex's cost and on a penalty. Their sum, shifted by [`LANE_BITS`], fits in `i32`.
pub(super) const MAX_COST: i32 = 1 << 22;
/// The low bits of a score hold its lane, so that one minimum finds both.
const LANE_BITS: u32 = 5;
pub(super) const MAX_LANE_COUNT: usize = 1 << LANE_BITS;
/// The table is extended cyclically, so that a full vector can be loaded at any offset.
const PADDED_NOISE_SIZE: usize = NOISE_TABLE_SIZE + MAX_LANE_COUNT;
/// The multiplier of Knuth's 64-bit linear congruential generator.
const LCG_MULTIPLIER: u64 = 0x5851_f42d_4c95_7f2d;

/// For the Gumbel-max trick: the minimum over the blocks of cost minus T times this has the Boltzmann distribution.
static GUMBEL_NOISE: LazyLock<Vec<f32>> =
    LazyLock::new(|| EXPONENTIAL_NOISE.iter().cycle().take(PADDED_NOISE_SIZE).map(|value| -value.ln()).collect());

/// Vertices in at most `N` blocks, each of which must end with its initial size.
pub(super) struct HeatBath<const N: usize> {
    pub graph: Graph,
    pub block_count: usize,
    pub distances: [Lanes<N>; N],
    /// The cost of each vertex in each block, with all other vertices fixed.
    pub costs: Vec<Lanes<N>>,
    pub block_of_vertex: Vec<u8>,
}

struct AnnealingState<const N: usize> {
    /// Each block's size minus its initial size.
    excess: [i32; N],
    multipliers: [f32; N],
    multiplier_step: f32,
    /// The sum of the squares of `excess`.
    imbalance: i32,
    /// The cost relative to the initial state.
    energy: i64,
    /// The energy and the assignment of the best balanced state.
    best: Option<(i64, Vec<u8>)>,
}

impl<const N: usize> AnnealingState<N> {
    /// Returns the cost of adding a vertex to `block`. `penalty_slope` is the penalty's derivative per unit of excess.
    #[inline(always)]
    fn compute_entry_cost(&self, block: usize, penalty_slope: i32) -> i32 {
        let cost = self.multipliers[block] as i64 + i64::from(penalty_slope) * i64::from(self.excess[block]);
        cost.clamp((-MAX_COST).into(), MAX_COST.into()) as i32
    }
}

impl<const N: usize> HeatBath<N> {
    /// Returns the best balanced assignment that is visited after the first move, if there is one.
    pub fn anneal_vertices(
        mut self,
        schedule: CoolingSchedule,
        parameters: &BlockAnnealingParameters,
        stop_condition: &StopCondition,
        rng: &mut Rng,
    ) -> Option<Vec<u8>> {
        let mut state = AnnealingState {
            excess: [0; N],
            multipliers: [0.0; N],
            multiplier_step: parameters.multiplier_step,
            imbalance: 0,
            energy: 0,
            best: None,
        };
        let mut penalty = parameters.penalty_factor * schedule.initial_temperature;
        let penalty_growth =
            1.0 + (parameters.penalty_growth / schedule.sweeps as f64).min(parameters.max_penalty_growth);
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                for temperature in schedule.iter_temperatures(self.block_of_vertex.len(), stop_condition) {
                    self.run_sweep(&mut state, temperature as f32, penalty as f32, rng);
                }
                // The penalty now grows until two sweeps have ended balanced, and two more quench the result.
                let mut balanced_sweeps = 0;
                while balanced_sweeps < 2 && penalty < f64::from(MAX_COST) && !stop_condition.should_stop() {
                    penalty = penalty.max(1.0) * penalty_growth;
                    self.run_sweep(&mut state, schedule.final_temperature as f32, penalty as f32, rng);
                    balanced_sweeps += usize::from(state.imbalance == 0);
                }
                for _ in 0..2 {
                    self.run_sweep(&mut state, 0.0, penalty as f32, rng);
                }
            },
        );
        state.best.map(|(_, block_of_vertex)| block_of_vertex)
    }

    #[inline(always)]
    fn run_sweep(&mut self, state: &mut AnnealingState<N>, temperature: f32, penalty: f32, rng: &mut Rng) {
        let penalty_slope = (2.0 * penalty) as i32;
        // Unused lanes keep a prohibitive cost.
        let mut entry_costs = [4 * MAX_COST; N];
        for (block, entry_cost) in entry_costs.iter_mut().enumerate().take(self.block_count) {
            state.multipliers[block] += state.multiplier_step * penalty * state.excess[block] as f32;
            *entry_cost = state.compute_entry_cost(block, penalty_slope);
        }
        let mut noise_table = [0; PADDED_NOISE_SIZE];
        for (noise, variate) in noise_table.iter_mut().zip(&GUMBEL_NOISE[..]) {
            *noise = round_to_integer(variate * temperature);
        }

        let mut lcg_state: u64 = rng.random();
        for vertex in 0..self.block_of_vertex.len() {
            lcg_state = lcg_state.wrapping_mul(LCG_MULTIPLIER).wrapping_add(1);
            let noise = &noise_table[(lcg_state >> (64 - NOISE_TABLE_SIZE.ilog2())) as usize..][..N];
            let (from, costs) = (usize::from(self.block_of_vertex[vertex]), &self.costs[vertex].0);
            let mut min_score = i32::MAX;
            for lane in 0..N {
                // The vertex is already counted in the excess of its own block.
                let own_penalty = if lane as i32 == from as i32 { penalty_slope } else { 0 };
                let cost = costs[lane] + entry_costs[lane] - own_penalty - noise[lane];
                min_score = min_score.min(cost << LANE_BITS | lane as i32);
            }
            let to = min_score as usize % N;
            if to == from {
                continue;
            }
            state.energy += i64::from(costs[to] - costs[from]);
            state.imbalance += 2 * (state.excess[to] - state.excess[from] + 1);
            state.excess[from] -= 1;
            state.excess[to] += 1;
            let from_cost = state.compute_entry_cost(from, penalty_slope);
            let to_cost = state.compute_entry_cost(to, penalty_slope);
            // The whole vector is written, because a vector load after a scalar store stalls store forwarding.
            for (lane, entry_cost) in entry_costs.iter_mut().enumerate() {
                *entry_cost = if lane as i32 == from as i32 {
                    from_cost
                } else if lane as i32 == to as i32 {
                    to_cost
                } else {
                    *entry_cost
                };
            }
            self.move_vertex(vertex, from, to);
            if state.imbalance == 0 && state.best.as_ref().is_none_or(|(energy, _)| state.energy < *energy) {
                let (energy, block_of_vertex) = state.best.get_or_insert_default();
                *energy = state.energy;
                block_of_vertex.clone_from(&self.block_of_vertex);
            }
        }
    }

    #[inline(always)]
    fn move_vertex(&mut self, vertex: usize, from: usize, to: usize) {
        self.block_of_vertex[vertex] = to as u8;
        let distance_changes = self.distances[to].subtract_lanes(&self.distances[from]);
        for (neighbor, weight) in self.graph.iter_edges(vertex as u32) {
            self.costs[neighbor as usize].add_scaled(weight as i32, &distance_changes);
        }
    }
}

/// Rounds a value below 2^22 by adding a large constant, which vectorizes where a saturating cast does not.
#[inline(always)]
fn round_to_integer(value: f32) -> i32 {
    const BIAS: f32 = (3 << 22) as f32;
    (value.clamp(-4e6, 4e6) + BIAS).to_bits() as i32 - BIAS.to_bits() as i32
}
