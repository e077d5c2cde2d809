//! Tuning constants of the task-graph search.
//!
//! A *step budget* bounds work without reading the clock: the search divides it by an estimate of what one repetition
//! costs on the given graph. A *mean task duration* is the mean work of a task divided by the mean processor speed.
//!
//! ```
//! use gamap_model::taskgraph::Objective;
//! use gamap_optimizer::{ga::Preset, taskgraph::Method};
//!
//! let mut method = Method::preset(Preset::Default, Objective::Makespan);
//! method.parameters.makespan_annealing.moves_per_task = 8;
//! println!("{:#?}", method.parameters);
//! ```

use gamap_model::{Result, bail};
use serde::Serialize;

/// Keeps every `1 << bits` that the search computes far from overflow.
const MAX_BITS: usize = 16;

/// A closed interval. A count is clamped to it, and a real number is sampled from it log-uniformly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bounds<T> {
    /// The lower bound.
    pub min: T,
    /// The upper bound.
    pub max: T,
}

impl Bounds<usize> {
    /// Clamps `count` to the bounds. `max` takes precedence if they cross.
    pub(crate) fn clamp_count(self, count: usize) -> usize {
        count.max(self.min).min(self.max)
    }
}

/// An exact fraction. As a probability, it costs one integer draw.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Ratio {
    /// The numerator.
    pub numerator: usize,
    /// The denominator.
    pub denominator: usize,
}

/// All tuning constants of the task-graph search, in [`Method::parameters`](crate::taskgraph::Method::parameters).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct SchedulingParameters {
    /// The growth of the annealing effort over the generations, for both objectives.
    pub effort: EffortParameters,
    /// The construction and recombination of schedules, for the makespan.
    pub list_scheduling: ListSchedulingParameters,
    /// The local search for the makespan.
    pub makespan_annealing: MakespanAnnealingParameters,
    /// The moves of the local search for the makespan.
    pub moves: MoveParameters,
    /// The construction of assignments, for the layered cost.
    pub partitioning: PartitioningParameters,
    /// The local search for the layered cost.
    pub layered_annealing: LayeredAnnealingParameters,
    /// The clusters and swaps of the local search for the layered cost.
    pub clustering: ClusteringParameters,
}

/// Unless it cools by the clock, an annealing run is `1 + min(generation, last_growth_generation) / growth_interval`
/// times its base length.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct EffortParameters {
    /// The number of generations after which a run grows by its base length.
    pub growth_interval: usize,
    /// The generation after which runs stop growing.
    pub last_growth_generation: u64,
}

impl EffortParameters {
    pub(crate) fn get_length_multiplier(self, generation: u64) -> usize {
        1 + generation.min(self.last_growth_generation) as usize / self.growth_interval
    }
}

impl Default for EffortParameters {
    fn default() -> Self {
        Self { growth_interval: 4, last_growth_generation: 28 }
    }
}

/// Randomized list scheduling and crossover. A step takes about one nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ListSchedulingParameters {
    /// The step budget for the randomized schedules of which an individual of generation 0 is the best.
    pub initial_step_budget: usize,
    /// The maximum number of those schedules.
    pub max_initial_schedule_count: usize,
    /// The same budget in later generations.
    pub step_budget: usize,
    /// In later generations, the maximum number of schedules is `2^k`, with `k` uniform below this value.
    pub schedule_count_bits: usize,
    /// The sampling weight of the upward-rank order. Each of the two depth-first orders has weight 1.
    pub upward_rank_weight: usize,
    /// The factor on the mean processor distance in the upward ranks.
    pub distance_scale: Bounds<f64>,
    /// The weights of the transfer time in the choice of a processor. Each schedule samples one uniformly.
    pub locality_weights: [f64; 7],
    /// The step budget for the backward and forward rescheduling of one schedule.
    pub rescheduling_step_budget: usize,
    /// The number of rescheduling passes.
    pub rescheduling_pass_count: Bounds<usize>,
    /// The number of cut points that a structured crossover evaluates.
    pub crossover_trial_count: usize,
}

impl Default for ListSchedulingParameters {
    fn default() -> Self {
        Self {
            initial_step_budget: 1_000_000,
            max_initial_schedule_count: 8,
            step_budget: 50_000_000,
            schedule_count_bits: 6,
            upward_rank_weight: 3,
            distance_scale: Bounds { min: 0.2, max: 3.0 },
            locality_weights: [0.0, 0.01, 0.1, 0.1, 0.3, 0.3, 1.0],
            rescheduling_step_budget: 1_500_000_000,
            rescheduling_pass_count: Bounds { min: 1, max: 4 },
            crossover_trial_count: 8,
        }
    }
}

/// Simulated annealing of the soft makespan. No cooling schedule suits every graph, so each child samples its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MakespanAnnealingParameters {
    /// The fraction of a search's time limit that one run takes. A few long runs beat many short ones.
    pub time_fraction: f64,
    /// The step budget for the base length of a run. A pass takes one step per task.
    pub step_budget: usize,
    /// The base length of a run, in passes.
    pub pass_count: Bounds<usize>,
    /// The number of moves sampled at each task in a pass.
    pub moves_per_task: usize,
    /// The initial softness of the log-sum-exp over path lengths, in mean task durations.
    pub softness: Bounds<f64>,
    /// The initial temperature in units of the softness, before division by the square root of the `softness` sample.
    pub temperature: Bounds<f64>,
    /// The initial weight of the total transfer time.
    pub locality_weight: Bounds<f64>,
    /// The fraction of its initial value to which the softness decays geometrically.
    pub final_softness_fraction: f64,
    /// The same for the temperature.
    pub final_temperature_fraction: f64,
    /// The same for the locality weight.
    pub final_locality_fraction: f64,
    /// At progress `p`, the softness has the further factor `final_softness_fraction^(p^softness_quench_exponent)`.
    pub softness_quench_exponent: i32,
    /// At progress `p`, the locality weight has the further factor `1 - p^locality_fade_exponent`.
    pub locality_fade_exponent: i32,
}

impl Default for MakespanAnnealingParameters {
    fn default() -> Self {
        Self {
            time_fraction: 0.1,
            step_budget: 100_000,
            pass_count: Bounds { min: 8, max: 200 },
            moves_per_task: 4,
            softness: Bounds { min: 0.4, max: 2.5 },
            temperature: Bounds { min: 0.012, max: 0.2 },
            locality_weight: Bounds { min: 0.001, max: 0.025 },
            final_softness_fraction: 0.1,
            final_temperature_fraction: 0.2,
            final_locality_fraction: 0.3,
            softness_quench_exponent: 30,
            locality_fade_exponent: 10,
        }
    }
}

/// The move distribution of the makespan annealer. A move acts on a *window* of consecutive tasks in the order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MoveParameters {
    /// The sampling weight of reassigning one task. It is the cheapest move, so it has the largest weight.
    pub reassign_weight: usize,
    /// The sampling weight of moving one task later.
    pub move_later_weight: usize,
    /// The sampling weight of moving one task earlier.
    pub move_earlier_weight: usize,
    /// The sampling weight of swapping two tasks.
    pub swap_tasks_weight: usize,
    /// The sampling weight of moving or swapping clusters of connected tasks.
    pub move_clusters_weight: usize,
    /// The sampling weight of swapping the task sequences of two processors.
    pub swap_sequences_weight: usize,
    /// A window holds up to about `2^extra_window_bits` tasks per processor.
    pub extra_window_bits: usize,
    /// The probability that a window is long.
    pub long_window_probability: Ratio,
    /// A long window is `2^long_window_bits` times as long.
    pub long_window_bits: usize,
    /// The probability that two tasks that swap processors keep their order, where they could swap that too.
    pub keep_order_probability: Ratio,
    /// The minimum window length of a cluster move.
    pub min_cluster_window_length: usize,
    /// A cluster has up to `2 + a * (1 + b)` tasks, with `a` and `b` uniform below this value.
    pub cluster_size_spread: usize,
    /// The search for a second cluster skips `a * b` candidates, with `a` and `b` uniform below this value.
    pub partner_skip_spread: usize,
    /// The probability that a cluster move between two processors also changes the order.
    pub cluster_reorder_probability: Ratio,
    /// A sequence swap covers all remaining tasks with a probability of this value divided by their number.
    pub full_swap_task_budget: usize,
}

impl Default for MoveParameters {
    fn default() -> Self {
        Self {
            reassign_weight: 48,
            move_later_weight: 12,
            move_earlier_weight: 12,
            swap_tasks_weight: 13,
            move_clusters_weight: 14,
            swap_sequences_weight: 1,
            extra_window_bits: 2,
            long_window_probability: Ratio { numerator: 1, denominator: 16 },
            long_window_bits: 4,
            keep_order_probability: Ratio { numerator: 1, denominator: 4 },
            min_cluster_window_length: 16,
            cluster_size_spread: 3,
            partner_skip_spread: 4,
            cluster_reorder_probability: Ratio { numerator: 3, denominator: 5 },
            full_swap_task_budget: 32,
        }
    }
}

/// Recursive spectral bisection, and the assignment of its parts to processors. A step visits one task or edge.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PartitioningParameters {
    /// The number of initial individuals, after the serial one, whose processor counts form a geometric series.
    pub geometric_individual_count: usize,
    /// Half of the other individuals use up to this fraction of the usable processors. Values above 1 select all.
    pub max_processor_fraction: f64,
    /// The width of the interval below `max_processor_fraction` from which that fraction is sampled uniformly.
    pub processor_fraction_spread: f64,
    /// The step budget for the power iteration in generation 0.
    pub initial_step_budget: usize,
    /// The same budget in later generations.
    pub step_budget: usize,
    /// The iteration limit of the power iteration.
    pub iteration_count: Bounds<usize>,
    /// The weight of a task's own coordinate in an iteration. It damps the mode that alternates between layers.
    pub self_weight: f64,
    /// The momentum is `1 - sqrt(momentum_gap_scale * (1 - q))` for the Rayleigh quotient `q`. The default best damps
    /// the modes whose Laplacian eigenvalue is twice the current vector's.
    pub momentum_gap_scale: f64,
    /// The power iteration stops once the sum of `1 - momentum` exceeds this value.
    pub max_total_damping: f64,
    /// The number of random second poles tried in each bisection of the processors.
    pub pole_candidate_count: usize,
    /// The number of processors of one half from which the distance between the halves is estimated.
    pub distance_sample_count: usize,
    /// The annealing that assigns parts to processors gets the step budget divided by this value.
    pub assignment_budget_divisor: usize,
    /// Its maximum number of passes.
    pub max_assignment_pass_count: usize,
    /// Its initial temperature, as a fraction of the transfer time per part.
    pub assignment_temperature_fraction: f64,
    /// Its weight on the compute time. The parts were sized for one processor each, and a large weight keeps them apart.
    pub assignment_load_weight: f64,
}

impl Default for PartitioningParameters {
    fn default() -> Self {
        Self {
            geometric_individual_count: 3,
            max_processor_fraction: 1.1,
            processor_fraction_spread: 0.6,
            initial_step_budget: 2_000_000,
            step_budget: 100_000_000,
            iteration_count: Bounds { min: 40, max: 5000 },
            self_weight: 0.2,
            momentum_gap_scale: 16.0,
            max_total_damping: 100.0,
            pole_candidate_count: 8,
            distance_sample_count: 16,
            assignment_budget_divisor: 100,
            max_assignment_pass_count: 500,
            assignment_temperature_fraction: 0.1,
            assignment_load_weight: 100.0,
        }
    }
}

/// Multilevel simulated annealing of the layered cost. Softness and temperature are in mean task durations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct LayeredAnnealingParameters {
    /// The fraction of a search's time limit that one run takes.
    pub time_fraction: f64,
    /// The step budget for the base length of a run. A V-cycle takes one step per task and per edge end.
    pub step_budget: usize,
    /// The base length of a run, in V-cycles.
    pub cycle_count: Bounds<usize>,
    /// The number of passes over each level of a V-cycle.
    pub passes_per_level: usize,
    /// The starting softness of the log-sum-exp over the processor loads of a layer.
    pub softness: Bounds<f64>,
    /// The starting temperature.
    pub temperature: Bounds<f64>,
    /// The starting weight of the compute time. A sample below 1 is raised to 1.
    pub load_weight: Bounds<f64>,
    /// The load weight reaches 1 at progress `1 / load_weight_decay_rate`.
    pub load_weight_decay_rate: f64,
    /// The fraction of their starting values to which the softness and the temperature decay geometrically.
    pub final_fraction: f64,
    /// The same fraction in the one V-cycle that follows the cooling.
    pub quench_fraction: f64,
    /// The step budget of the short run in generation 0.
    pub initial_step_budget: usize,
    /// The maximum number of V-cycles in generation 0.
    pub max_initial_cycle_count: usize,
    /// The number of passes over each level in generation 0.
    pub initial_passes_per_level: usize,
    /// The starting softness in generation 0.
    pub initial_softness: f64,
    /// The starting temperature in generation 0.
    pub initial_temperature: f64,
}

impl Default for LayeredAnnealingParameters {
    fn default() -> Self {
        Self {
            time_fraction: 0.04,
            step_budget: 400_000,
            cycle_count: Bounds { min: 4, max: 50 },
            passes_per_level: 10,
            softness: Bounds { min: 0.3, max: 3.0 },
            temperature: Bounds { min: 0.15, max: 2.0 },
            load_weight: Bounds { min: 0.6, max: 5.0 },
            load_weight_decay_rate: 1.25,
            final_fraction: 0.1,
            quench_fraction: 0.005,
            initial_step_budget: 20_000,
            max_initial_cycle_count: 10,
            initial_passes_per_level: 3,
            initial_softness: 0.5,
            initial_temperature: 0.1,
        }
    }
}

/// The coarsening and the swap moves within a V-cycle of the layered annealer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClusteringParameters {
    /// The maximum numbers of clusters that merge into one. Each level samples one uniformly.
    pub max_group_sizes: [u32; 5],
    /// An edge's rating is multiplied by a uniform factor from 1 to `1 + rating_noise`.
    pub rating_noise: f64,
    /// Coarsening stops when a level would keep more than this fraction of the clusters.
    pub max_retained_fraction: Ratio,
    /// The coarsest level gets one extra pass per cluster, up to this number.
    pub max_extra_pass_count: usize,
    /// The minimum length of the window, in layer order, that is searched for a swap partner.
    pub min_swap_window_length: usize,
    /// The window is `2^k` times its minimum length, with `k` uniform below this value.
    pub swap_window_bits: usize,
    /// The maximum number of clusters examined in that window.
    pub max_swap_candidate_count: usize,
}

impl Default for ClusteringParameters {
    fn default() -> Self {
        Self {
            max_group_sizes: [2, 3, 4, 8, 64],
            rating_noise: 0.5,
            max_retained_fraction: Ratio { numerator: 9, denominator: 10 },
            max_extra_pass_count: 8,
            min_swap_window_length: 4,
            swap_window_bits: 6,
            max_swap_candidate_count: 32,
        }
    }
}

impl SchedulingParameters {
    /// Rejects the values with which the search would panic, not terminate, or return an invalid order.
    pub(crate) fn validate_ranges(&self) -> Result<()> {
        macro_rules! named_fields {
            ($($($field:ident).+),+) => { [$((stringify!($($field).+), self.$($field).+)),+] };
        }
        for (name, count) in named_fields![
            effort.growth_interval,
            moves.min_cluster_window_length,
            partitioning.distance_sample_count,
            partitioning.assignment_budget_divisor
        ] {
            if count == 0 {
                bail!(InvalidValue, "`{name}` is 0; expected an integer >= 1");
            }
        }
        for (name, bits) in named_fields![
            list_scheduling.schedule_count_bits,
            moves.extra_window_bits,
            moves.long_window_bits,
            clustering.swap_window_bits
        ] {
            if bits > MAX_BITS {
                bail!(InvalidValue, "`{name}` is {bits}; expected an integer from 0 to {MAX_BITS}");
            }
        }
        for (name, fraction) in
            named_fields![makespan_annealing.time_fraction, layered_annealing.time_fraction, partitioning.self_weight]
        {
            if !(0.0..=1.0).contains(&fraction) {
                bail!(InvalidValue, "`{name}` is {fraction}; expected a number from 0 to 1");
            }
        }
        for (name, Bounds { min, max }) in named_fields![
            list_scheduling.distance_scale,
            makespan_annealing.softness,
            makespan_annealing.temperature,
            makespan_annealing.locality_weight,
            layered_annealing.softness,
            layered_annealing.temperature,
            layered_annealing.load_weight
        ] {
            if !(0.0 < min && min <= max && max.is_finite()) {
                bail!(InvalidValue, "`{name}` is {min} to {max}; expected finite bounds with 0 < min <= max");
            }
        }
        let Ratio { numerator, denominator } = self.clustering.max_retained_fraction;
        if numerator >= denominator {
            bail!(
                InvalidValue,
                "`clustering.max_retained_fraction` is {numerator}/{denominator}; expected less than 1"
            );
        }
        Ok(())
    }
}
