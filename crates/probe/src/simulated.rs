//! A timer that simulates a machine with noise and link contention, to test and benchmark the probe at any size.

use std::{collections::HashMap, mem, time::Duration};

use gamap_hierarchy::{Group, Hierarchy, ItemId};
use gamap_model::{
    Machine, Result, UnitId, bail,
    machine::{Connection, Fabric, LevelKind, Link, LinkSpeeds, Uplink},
};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::SliceRandom};

use crate::timer::{Timer, UnitPair};

/// The level index and group index of an uplink.
type UplinkKey = (usize, u32);

/// The deviation of simulated times from the machine's nominal ones.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// Each pair is consistently faster or slower than its level, by up to this fraction.
    pub max_bias: f64,
    /// Each time is increased by an exponentially distributed fraction with this mean.
    pub mean_jitter: f64,
    /// The probability that a time is multiplied by 2 to 10.
    pub spike_probability: f64,
}

impl Default for Noise {
    fn default() -> Self {
        Self { max_bias: 0.05, mean_jitter: 0.05, spike_probability: 0.02 }
    }
}

/// A simulated machine. The pairs of a round divide each uplink on their routes equally.
pub struct SimulatedTimer {
    machine: Machine,
    noise: Noise,
    rng: SmallRng,
    /// The factor by which every time of a unit is multiplied.
    pub slowdown_factors: HashMap<UnitId, f64>,
    /// The simulated time: the sum over rounds of the longest time in each.
    pub elapsed_seconds: f64,
}

impl SimulatedTimer {
    /// Creates a timer for a tree or torus `machine`.
    pub fn new(machine: Machine, noise: Noise, seed: u64) -> Self {
        let rng = SmallRng::seed_from_u64(seed);
        Self { machine, noise, rng, slowdown_factors: HashMap::new(), elapsed_seconds: 0.0 }
    }

    /// Returns the effective link of each pair while all of them send.
    fn compute_contended_links(&self, pairs: &[UnitPair]) -> Result<Vec<Link>> {
        let mut is_busy = vec![false; self.machine.unit_count];
        let mut flow_counts: HashMap<UplinkKey, f64> = HashMap::new();
        for &(a, b) in pairs {
            for unit in [a, b] {
                if mem::replace(&mut is_busy[unit.to_usize()], true) {
                    bail!(Inconsistent, "unit {unit} occurs twice in one round; expected disjoint pairs");
                }
            }
            for (uplink, _) in self.iter_route((a, b)) {
                *flow_counts.entry(uplink).or_default() += 1.0;
            }
        }
        let compute_link = |&pair: &UnitPair| {
            let nominal = self.get_nominal_link(pair)?;
            let fair_rates = self.iter_route(pair).map(|(uplink, capacity)| capacity / flow_counts[&uplink]);
            let bandwidth = fair_rates.fold(nominal.bandwidth, f64::min);
            let slowdown = self.compute_pair_slowdown(pair);
            Ok(Link { latency: nominal.latency * slowdown, bandwidth: bandwidth / slowdown })
        };
        pairs.iter().map(compute_link).collect()
    }

    fn get_nominal_link(&self, (a, b): UnitPair) -> Result<Link> {
        match (self.machine.find_connection(a, b), &self.machine.fabric) {
            (Connection::Level(level), _) => Ok(self.machine.levels[level].link),
            (Connection::Fabric { from, to }, Some(Fabric::Torus(torus))) => {
                let hop_count = torus.count_hops(torus.positions[from as usize], torus.positions[to as usize]);
                Ok(Link { latency: torus.link.latency * f64::from(hop_count + 2), ..torus.link })
            }
            _ => bail!(Unsupported, "cannot simulate the path between units {a} and {b}; expected a tree or a torus"),
        }
    }

    /// Returns the constant slowdown of a pair: that of its slower unit, times a bias seeded by the two indices.
    fn compute_pair_slowdown(&self, (a, b): UnitPair) -> f64 {
        let mut pair_rng = SmallRng::seed_from_u64(u64::from(a.min(b).to_u32()) << 32 | u64::from(a.max(b).to_u32()));
        let unit_slowdown =
            [a, b].iter().filter_map(|unit| self.slowdown_factors.get(unit)).copied().fold(1.0, f64::max);
        unit_slowdown * (1.0 + self.noise.max_bias * pair_rng.random_range(-1.0..1.0))
    }

    /// Iterates over the uplinks between two units, each with its capacity.
    fn iter_route(&self, (a, b): UnitPair) -> impl Iterator<Item = (UplinkKey, f64)> {
        let levels = self.machine.levels.iter().enumerate();
        let uplinks_by_level = levels.scan([a.to_u32(), b.to_u32()], |groups, (level_index, level)| {
            *groups = groups.map(|child| level.groups[child as usize]);
            let get_uplink = move |group: u32| {
                let uplink = level.uplinks.get(group as usize)?;
                Some(((level_index, group), f64::from(uplink.link_count) * uplink.bandwidth))
            };
            (groups[0] != groups[1]).then(|| groups.map(get_uplink))
        });
        uplinks_by_level.flatten().flatten()
    }

    fn sample_jitter_factor(&mut self) -> f64 {
        1.0 - self.noise.mean_jitter * (1.0 - self.rng.random::<f64>()).ln()
    }
}

impl Timer for SimulatedTimer {
    fn measure_ping_pong(&mut self, pairs: &[UnitPair], message_bytes: usize) -> Result<Vec<f64>> {
        let mut times = Vec::with_capacity(pairs.len());
        for link in self.compute_contended_links(pairs)? {
            let has_spike = self.rng.random_bool(self.noise.spike_probability);
            let spike_factor = if has_spike { self.rng.random_range(2.0..10.0) } else { 1.0 };
            let nominal_time = link.latency + message_bytes as f64 / link.bandwidth;
            times.push(nominal_time * spike_factor * self.sample_jitter_factor());
        }
        self.elapsed_seconds += times.iter().copied().fold(0.0, f64::max);
        Ok(times)
    }

    fn measure_stream(&mut self, pairs: &[UnitPair], _message_bytes: usize, duration: Duration) -> Result<Vec<f64>> {
        self.elapsed_seconds += duration.as_secs_f64();
        let links = self.compute_contended_links(pairs)?;
        Ok(links.into_iter().map(|link| link.bandwidth / self.sample_jitter_factor()).collect())
    }
}

/// Generates a tree of single-unit nodes in random order, with the default speeds and 4:1 oversubscription.
///
/// `fan_outs` has the mean child count of each switch level below the top, innermost first. A switch has 0.5 to 1.5
/// times that many children, except that the last switch of a level takes the remainder.
pub fn generate_irregular_tree(node_count: usize, fan_outs: &[usize], seed: u64) -> Result<Machine> {
    let mut rng = SmallRng::seed_from_u64(seed);
    let mut children: Vec<Group> = ItemId::iter_range(node_count).map(|node| vec![node]).collect();
    children.shuffle(&mut rng);
    let mut hierarchy = Hierarchy::with_single_group(node_count);
    for (level, &fan_out) in fan_outs.iter().enumerate() {
        let mut groups = Vec::new();
        while !children.is_empty() {
            let child_count = rng.random_range(fan_out.div_ceil(2)..=fan_out * 3 / 2);
            groups.push(children.split_off(children.len().saturating_sub(child_count)).concat());
        }
        hierarchy.insert_level(level, &groups);
        children = groups;
    }
    let link = LinkSpeeds::default().network_link;
    let distances_and_links =
        (1..).map(|height| (f64::from(height), Link { latency: link.latency * f64::from(2 * height), ..link }));
    let mut machine = Machine::from_shape(&format!("tree:1x{node_count}"))?;
    machine.levels.truncate(1);
    machine.levels.extend(hierarchy.build_machine_levels(LevelKind::Switch, distances_and_links));
    let create_uplink =
        |group: &Group| Uplink { link_count: 1, bandwidth: link.bandwidth * (group.len() / 4).max(1) as f64 };
    for level in 0..fan_outs.len() {
        machine.levels[level + 1].uplinks = hierarchy.get_groups(level).iter().map(create_uplink).collect();
    }
    Ok(machine)
}
