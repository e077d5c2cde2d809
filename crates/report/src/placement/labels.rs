//! Display names of levels and nodes.

use gamap_io::quantity::format_noun_count;
use gamap_model::{Machine, NodeId, UnitId, machine::LevelKind};

use crate::page::truncate_text;

/// Returns the noun for one group of a level.
pub(super) fn get_group_noun(kind: LevelKind) -> &'static str {
    match kind {
        LevelKind::Core => "core",
        LevelKind::Cache => "cache",
        LevelKind::Numa => "NUMA domain",
        LevelKind::Socket => "socket",
        LevelKind::Node => "node",
        LevelKind::Switch => "switch",
        LevelKind::Group => "group",
    }
}

/// Returns a label such as `within one socket` for each level, or `None` if each of its groups has one member.
pub(super) fn format_level_labels(machine: &Machine) -> Vec<Option<String>> {
    let format_label = |index: usize| {
        let level = &machine.levels[index];
        if level.group_count() >= level.groups.len() {
            return None;
        }
        let count_same_kind =
            |end: usize| machine.levels[..end].iter().filter(|other| other.kind == level.kind).count();
        let preposition = if level.kind == LevelKind::Switch { "under" } else { "within" };
        let noun = get_group_noun(level.kind);
        Some(if count_same_kind(machine.levels.len()) > 1 {
            format!("{preposition} one level-{} {noun}", count_same_kind(index + 1))
        } else {
            format!("{preposition} one {noun}")
        })
    };
    (0..machine.levels.len()).map(format_label).collect()
}

/// Maps units to their nodes and node names.
pub(super) struct NodeLookup<'a> {
    machine: &'a Machine,
    node_of_unit: Vec<NodeId>,
}

impl<'a> NodeLookup<'a> {
    /// Returns `None` if the machine has no node level.
    pub fn new(machine: &'a Machine) -> Option<Self> {
        let node_of_unit = NodeId::from_raw_vec(machine.get_groups_at_depth(machine.get_node_depth()?));
        Some(Self { machine, node_of_unit })
    }

    pub fn node_count(&self) -> usize {
        self.node_of_unit.iter().max().map_or(0, |node| node.to_usize() + 1)
    }

    pub fn get_node(&self, unit: UnitId) -> NodeId {
        self.node_of_unit[unit.to_usize()]
    }

    /// Returns the name of `node`, by a linear search for its first unit.
    pub fn format_node_name(&self, node: NodeId) -> String {
        let first_unit = self.node_of_unit.iter().position(|&other| other == node).unwrap_or(0);
        self.format_host_name(UnitId::from_usize(first_unit))
    }

    /// Returns a label suffix that names the nodes of `units`: ` on n1`, or ` on n1 and 3 more nodes`.
    pub fn format_location(&self, units: impl IntoIterator<Item = UnitId>) -> String {
        let mut units: Vec<UnitId> = units.into_iter().collect();
        units.sort_by_key(|&unit| self.get_node(unit));
        units.dedup_by_key(|unit| self.get_node(*unit));
        match units[..] {
            [] => String::new(),
            [unit] => format!(" on {}", self.format_host_name(unit)),
            [first, second] => format!(" on {} and {}", self.format_host_name(first), self.format_host_name(second)),
            [first, ..] => format!(
                " on {} and {}",
                self.format_host_name(first),
                format_noun_count(units.len() - 1, "more node", "more nodes")
            ),
        }
    }

    /// Returns the host name of `unit`, or its node index if the machine has no host names.
    fn format_host_name(&self, unit: UnitId) -> String {
        match self.machine.bindings.get(unit.to_usize()) {
            Some(binding) => truncate_text(&self.machine.hosts[binding.host.to_usize()], 64),
            None => format!("node {}", self.get_node(unit)),
        }
    }
}
