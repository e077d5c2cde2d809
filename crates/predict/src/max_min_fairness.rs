//! A fluid simulation of flows that start together and share links by weighted max-min fairness.
//!
//! A flow that is throttled at one link leaves its other links underused, so the completion time can be well above the
//! maximum link load.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use gamap_model::{Traffic, UnitId};

use crate::routes::Routes;

/// The fraction of a flow's bytes that acknowledgments add to the reverse route.
const ACKNOWLEDGMENT_FRACTION: f64 = 0.05;
/// The approximate number of times that the rates are recomputed.
const TIME_STEP_COUNT: f64 = 20.0;
/// The simulation is skipped as too slow if the flow count times the maximum route length exceeds this.
const MAX_TOTAL_ROUTE_LENGTH: usize = 150_000;

struct ActiveFlow {
    remaining_bytes: f64,
    /// The inverse of the hop count: a longer route competes at more switches, and gets a lower rate.
    weight: f64,
    /// The range of [`Simulation::hops`] that holds the forward and the reverse route.
    hop_range: Range<usize>,
}

impl ActiveFlow {
    /// Returns the fill level, in bytes per unit of weight, at which the flow completes.
    fn get_completion_level(&self) -> f64 {
        self.remaining_bytes / self.weight
    }
}

/// The use of one link by one flow.
#[derive(Clone, Copy)]
struct Hop {
    /// An index among only the links that some flow uses.
    link: usize,
    /// The link time that one byte of the flow consumes.
    seconds_per_byte: f64,
}

struct Simulation {
    flows: Vec<ActiveFlow>,
    hops: Vec<Hop>,
    link_count: usize,
}

/// Returns the time at which the last byte has crossed the shared links, or `None` if there are too many flows.
pub(crate) fn simulate_completion_time(traffic: &Traffic, routes: &Routes, placement: &[UnitId]) -> Option<f64> {
    if traffic.get_flows().len() * routes.get_max_route_length() > MAX_TOTAL_ROUTE_LENGTH {
        return None;
    }
    let mut simulation = Simulation::new(traffic, routes, placement);
    let max_time_step = simulation.compute_max_backlog() / TIME_STEP_COUNT;
    let mut elapsed_seconds = 0.0;
    loop {
        let backlog = simulation.compute_max_backlog();
        if backlog <= max_time_step / 4.0 {
            return Some(elapsed_seconds + backlog);
        }
        let time_step = max_time_step.min(backlog / 2.0);
        simulation.advance_time(time_step);
        elapsed_seconds += time_step;
    }
}

impl Simulation {
    fn new(traffic: &Traffic, routes: &Routes, placement: &[UnitId]) -> Self {
        const UNUSED: usize = usize::MAX;
        let seconds_per_byte = routes.get_seconds_per_byte();
        let (mut flows, mut hops) = (Vec::new(), Vec::new());
        let (mut compact_indices, mut link_count) = (vec![UNUSED; seconds_per_byte.len()], 0);
        let mut append_route = |from, to, byte_fraction: f64| {
            let start = hops.len();
            routes.route_flow(from, to, 0.0, 0.0, |link| {
                if compact_indices[link] == UNUSED {
                    compact_indices[link] = link_count;
                    link_count += 1;
                }
                hops.push(Hop {
                    link: compact_indices[link],
                    seconds_per_byte: byte_fraction * seconds_per_byte[link],
                });
            });
            start..hops.len()
        };
        for flow in traffic.get_flows().iter().filter(|flow| flow.sender != flow.receiver && flow.bytes > 0) {
            let (from, to) = (placement[flow.sender], placement[flow.receiver]);
            let forward_hops = append_route(from, to, 1.0);
            if !forward_hops.is_empty() {
                let reverse_hops = append_route(to, from, ACKNOWLEDGMENT_FRACTION);
                flows.push(ActiveFlow {
                    remaining_bytes: flow.bytes as f64 * traffic.get_weight_scale(),
                    weight: (forward_hops.len() as f64).recip(),
                    hop_range: forward_hops.start..reverse_hops.end,
                });
            }
        }
        Self { flows, hops, link_count }
    }

    fn get_hops(&self, flow: &ActiveFlow) -> &[Hop] {
        &self.hops[flow.hop_range.clone()]
    }

    /// Returns the busy time of each link if each flow sends `get_bytes(flow)`.
    fn compute_link_loads(&self, get_bytes: impl Fn(&ActiveFlow) -> f64) -> Vec<f64> {
        let mut loads = vec![0.0; self.link_count];
        for flow in &self.flows {
            for hop in self.get_hops(flow) {
                loads[hop.link] += get_bytes(flow) * hop.seconds_per_byte;
            }
        }
        loads
    }

    /// Returns the remaining busy time of the most loaded link.
    fn compute_max_backlog(&self) -> f64 {
        self.compute_link_loads(|flow| flow.remaining_bytes).into_iter().fold(0.0, f64::max)
    }

    /// Transfers data for `seconds`, and removes the completed flows.
    fn advance_time(&mut self, seconds: f64) {
        self.flows.sort_by(|a, b| a.get_completion_level().total_cmp(&b.get_completion_level()));
        let allocations = self.allocate_bytes(seconds);
        for (flow, bytes) in self.flows.iter_mut().zip(allocations) {
            flow.remaining_bytes -= bytes.unwrap_or(0.0);
        }
        self.flows.retain(|flow| flow.remaining_bytes > 0.0);
    }

    /// Returns the bytes that each flow sends in `seconds`. The flows must be sorted by completion level.
    ///
    /// Progressive filling: every flow sends its weight times a common fill level, which rises. A flow is frozen when
    /// it completes or one of its links saturates.
    fn allocate_bytes(&self, seconds: f64) -> Vec<Option<f64>> {
        let mut spare_seconds = vec![seconds; self.link_count];
        let mut seconds_per_level = self.compute_link_loads(|flow| flow.weight);
        let mut flows_by_link = vec![Vec::new(); self.link_count];
        for (index, flow) in self.flows.iter().enumerate() {
            for hop in self.get_hops(flow) {
                flows_by_link[hop.link].push(index);
            }
        }
        let mut unfrozen_counts: Vec<usize> = flows_by_link.iter().map(Vec::len).collect();
        // A min-heap of links by saturation level. Bit patterns order positive floats by value.
        let create_entry = |link: usize, level: f64| Reverse((level.to_bits(), link));
        let mut queue: BinaryHeap<_> =
            (0..self.link_count).map(|link| create_entry(link, seconds / seconds_per_level[link])).collect();

        let mut allocations = vec![None; self.flows.len()];
        let mut first_incomplete = 0;
        while let Some(Reverse((level_bits, link))) = queue.pop() {
            if unfrozen_counts[link] == 0 {
                continue;
            }
            // Keys are updated lazily. A saturation level only rises as flows freeze, so a stale key is a lower bound.
            let fill_level = f64::from_bits(level_bits);
            let saturation_level = (spare_seconds[link] / seconds_per_level[link]).max(fill_level);
            let completed_end = self.flows.partition_point(|flow| flow.get_completion_level() <= fill_level);
            let completed_flows = first_incomplete..completed_end.max(first_incomplete);
            first_incomplete = completed_flows.end;
            let is_saturated = completed_flows.is_empty() && saturation_level == fill_level;
            let throttled_flows = if is_saturated { flows_by_link[link].as_slice() } else { &[] };
            for index in completed_flows.chain(throttled_flows.iter().copied()) {
                if allocations[index].is_some() {
                    continue;
                }
                let flow = &self.flows[index];
                let bytes = if is_saturated { fill_level * flow.weight } else { flow.remaining_bytes };
                allocations[index] = Some(bytes);
                for hop in self.get_hops(flow) {
                    spare_seconds[hop.link] -= bytes * hop.seconds_per_byte;
                    seconds_per_level[hop.link] -= flow.weight * hop.seconds_per_byte;
                    unfrozen_counts[hop.link] -= 1;
                }
            }
            if !is_saturated {
                queue.push(create_entry(link, saturation_level));
            }
        }
        allocations
    }
}

#[cfg(test)]
mod tests {
    use gamap_model::traffic::Flow;

    use super::*;
    use crate::{
        Loads,
        test_support::{create_flow, evaluate_identity_placement},
    };

    /// Returns the maximum link load and the simulated completion time.
    fn compute_times(shape: &str, flows: impl IntoIterator<Item = Flow>) -> (f64, Option<f64>) {
        evaluate_identity_placement(shape, flows, |traffic, routes, placement| {
            let max_load = Loads::new(traffic, routes, placement).predict_seconds();
            (max_load, simulate_completion_time(traffic, routes, placement))
        })
    }

    #[test]
    fn throttled_flows_finish_later_than_max_link_load() {
        // Node 1 receives a flow of 4 s from each of nodes 0 and 2. At each sender, three flows of 1 s limit it to a
        // quarter of the bandwidth for 4 s, during which the link of node 1 is half idle. The other 6 s follow.
        let short_flows =
            (1..4).flat_map(|core| [create_flow(core, 12 + core, 1), create_flow(8 + core, 16 + core, 1)]);
        let flows = short_flows.chain([create_flow(0, 4, 4), create_flow(8, 5, 4)]);
        let (max_load, completion_time) = compute_times("tree:4x1x5:1,3,10", flows);
        assert!((max_load - 8.0).abs() < 1e-9, "{max_load}");
        assert!((completion_time.unwrap() - 10.0).abs() < 0.15, "{completion_time:?}");
    }

    #[test]
    fn acknowledgments_slow_bidirectional_exchange() {
        let (_, completion_time) = compute_times("tree:1x1x2:1,3,10", [create_flow(0, 1, 2), create_flow(1, 0, 2)]);
        assert!((completion_time.unwrap() - 2.0 * 1.05).abs() < 1e-9, "{completion_time:?}");
    }

    #[test]
    fn skips_simulation_above_total_route_length_limit() {
        // The diameter is 500, so the limit is 300 flows.
        let simulate_ring =
            |flow_count| compute_times("torus:1000", (0..flow_count).map(|rank| create_flow(rank, rank + 1, 1))).1;
        assert!(simulate_ring(300).is_some());
        assert_eq!(simulate_ring(301), None);
    }
}
