//! The levels of a machine's hierarchy.

use std::{collections::HashMap, hash::Hash};

use serde::{Deserialize, Serialize};

use super::link::{Link, Uplink, check_distance};
use crate::{Result, bail};

/// One level of the hierarchy. Its members are the groups of the level below, or the units for the first level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// The hardware component that each group represents.
    pub kind: LevelKind,
    /// The distance between two units whose lowest common level this is.
    pub distance: f64,
    /// The latency and bandwidth between two such units, without contention.
    pub link: Link,
    /// How the members of a group are connected.
    #[serde(default)]
    pub wiring: Wiring,
    /// The connection from each group to the next level. Empty if it is never a bottleneck.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uplinks: Vec<Uplink>,
    /// The group of each member. Groups are numbered from 0, without gaps.
    pub groups: Vec<u32>,
}

/// The hardware component that the groups of a level represent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LevelKind {
    /// Units that share a core.
    Core,
    /// Units that share a last-level cache.
    Cache,
    /// Units in one NUMA domain.
    Numa,
    /// Units on one socket.
    Socket,
    /// Units on one host.
    Node,
    /// Units under one switch, at any height of the network.
    Switch,
    /// A cluster that was inferred from a distance matrix, and whose hardware is unknown.
    Group,
}

/// How the members of a group are connected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Wiring {
    /// Through the uplinks of the members and a non-blocking switch.
    #[default]
    Switched,
    /// All-to-all, by one link of the level's bandwidth for each pair of members, as in a dragonfly.
    Direct,
}

impl Level {
    /// Returns the number of groups.
    pub fn group_count(&self) -> usize {
        count_groups(&self.groups)
    }

    /// Returns the number of directed links that routing allocates for this level.
    pub(super) fn count_directed_links(&self) -> usize {
        let uplink_count: usize = self.uplinks.iter().map(|uplink| uplink.link_count as usize).sum();
        let direct_link_count = match self.wiring {
            Wiring::Switched => 0,
            Wiring::Direct => self.groups.len() * count_group_members(&self.groups).into_iter().max().unwrap_or(0),
        };
        2 * uplink_count + direct_link_count
    }

    pub(super) fn check_invariants(&self, member_count: usize) -> Result<()> {
        if self.groups.len() != member_count {
            bail!(Inconsistent, "`groups` has length {}; expected {member_count}, one per member", self.groups.len());
        }
        let group_count = self.group_count();
        // A corrupt group index must not size the allocation. If one is too large, a smaller one is unused.
        let mut is_used = vec![false; group_count.min(member_count + 1)];
        for &group in self.groups.iter().filter(|&&group| group as usize <= member_count) {
            is_used[group as usize] = true;
        }
        if let Some(group) = is_used.iter().position(|is_used| !is_used) {
            bail!(Inconsistent, "group {group} is empty; expected `groups` to be numbered from 0 without gaps");
        }
        if !self.uplinks.is_empty() && self.uplinks.len() != group_count {
            bail!(
                Inconsistent,
                "`uplinks` has length {}; expected 0 or {group_count}, one per group",
                self.uplinks.len()
            );
        }
        for uplink in &self.uplinks {
            uplink.check_ranges()?;
        }
        check_distance(self.distance)?;
        self.link.check_ranges()
    }
}

/// Returns the number of groups, given the group of each member.
pub(super) fn count_groups(groups: &[u32]) -> usize {
    groups.iter().max().map_or(0, |&last_group| last_group as usize + 1)
}

/// Returns the size of each group, given the group of each member.
pub(super) fn count_group_members(groups: &[u32]) -> Vec<usize> {
    let mut sizes = vec![0; count_groups(groups)];
    for &group in groups {
        sizes[group as usize] += 1;
    }
    sizes
}

/// Groups `members` by key, numbering the groups in order of first occurrence.
///
/// Returns the group of each member, and the first member of each group.
pub(super) fn group_by_key<T: Copy, K: Hash + Eq>(
    members: impl Iterator<Item = T>,
    get_key: impl Fn(T) -> K,
) -> (Vec<u32>, Vec<T>) {
    let mut group_of_key = HashMap::new();
    let mut representatives = Vec::new();
    let groups = members.map(|member| {
        *group_of_key.entry(get_key(member)).or_insert_with(|| {
            representatives.push(member);
            representatives.len() as u32 - 1
        })
    });
    (groups.collect(), representatives)
}

/// Builds levels bottom-up.
pub struct LevelBuilder {
    /// The levels so far, innermost first.
    pub levels: Vec<Level>,
    /// One unit of each group of the outermost level so far.
    pub(super) representatives: Vec<usize>,
}

impl LevelBuilder {
    /// Creates a builder in which each unit is its own group.
    pub fn new(unit_count: usize) -> Self {
        Self { levels: Vec::new(), representatives: (0..unit_count).collect() }
    }

    /// Adds a level that merges the groups whose units have equal keys. Returns whether any groups were merged.
    pub fn push_level<K: Hash + Eq>(
        &mut self,
        kind: LevelKind,
        distance: f64,
        link: Link,
        get_unit_key: impl Fn(usize) -> K,
    ) -> bool {
        let (groups, representatives) = group_by_key(self.representatives.iter().copied(), get_unit_key);
        let has_merged = representatives.len() < groups.len();
        self.representatives = representatives;
        self.levels.push(Level { kind, distance, link, wiring: Wiring::Switched, uplinks: Vec::new(), groups });
        has_merged
    }
}
