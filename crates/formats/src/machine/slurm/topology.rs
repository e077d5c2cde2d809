//! The switch tree of a cluster, built from Slurm's switch or block definitions.

use std::{
    collections::{HashMap, HashSet},
    fmt, iter,
};

use gamap_host::{Host, HostLookup};
use gamap_model::{Error, ErrorKind, Result, bail};

/// The maximum number of switch levels above a node.
const MAX_TREE_HEIGHT: usize = 16;

/// An error names at most this many missing hosts.
const MAX_LISTED_HOSTS: usize = 5;

/// The switches or blocks above each node of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SlurmTopology {
    switches: Vec<Switch>,
    /// Each node's name, and the index of its switch.
    nodes: Vec<(String, usize)>,
}

#[derive(Clone, Debug, PartialEq)]
struct Switch {
    name: String,
    parent: Option<usize>,
}

/// A switch or block as the file defines it, with its host lists expanded.
pub(super) struct SwitchDefinition {
    pub name: String,
    pub nodes: Vec<String>,
    pub children: Vec<String>,
    pub line: Option<usize>,
}

impl SwitchDefinition {
    /// Returns an error whose message is the switch's name followed by `predicate`.
    fn create_error(&self, kind: ErrorKind, predicate: impl fmt::Display) -> Error {
        let error = Error::new(kind, format_args!("switch or block `{}` {predicate}", self.name));
        match self.line {
            Some(line) => error.at_line(line),
            None => error,
        }
    }
}

impl SlurmTopology {
    /// Iterates over the node names: those under the lowest switches first, and otherwise in file order.
    pub fn iter_node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().map(|(name, _)| name.as_str())
    }

    /// Sets the `switches` of each host, outermost first. Fails if a host is not in the topology.
    pub fn assign_switches(&self, hosts: &mut [Host]) -> Result<()> {
        let node_lookup = HostLookup::new(self.iter_node_names());
        let (mut leaf_switches, mut missing_hosts) = (Vec::new(), Vec::new());
        for host in &*hosts {
            match node_lookup.find_host(&host.name) {
                Some(node_index) => leaf_switches.push(self.nodes[node_index].1),
                None => missing_hosts.push(host.name.as_str()),
            }
        }
        if !missing_hosts.is_empty() {
            let (listed, omitted) = missing_hosts.split_at(missing_hosts.len().min(MAX_LISTED_HOSTS));
            let suffix = if omitted.is_empty() { String::new() } else { format!(" and {} more", omitted.len()) };
            bail!(
                NotFound,
                "no switch or block contains {}{suffix}; add each host to the topology, or measure the network with \
                 gamap-probe",
                listed.join(", ")
            );
        }
        for (host, leaf_switch) in hosts.iter_mut().zip(leaf_switches) {
            let ancestors = iter::successors(Some(leaf_switch), |&index| self.switches[index].parent);
            host.switches = ancestors.map(|index| self.switches[index].name.clone()).collect();
            host.switches.reverse();
        }
        Ok(())
    }

    /// Builds the tree. A node or switch with several parents, as in a fat tree, gets the first of the lowest ones.
    pub(super) fn from_switches(definitions: &[SwitchDefinition]) -> Result<Self> {
        let children = resolve_children(definitions)?;
        let heights = compute_heights(&children);
        if let Some(index) = heights.iter().position(|&height| height >= MAX_TREE_HEIGHT) {
            return Err(definitions[index].create_error(
                ErrorKind::LimitExceeded,
                format_args!(
                    "is above a cycle or too many switches; expected a tree of at most {MAX_TREE_HEIGHT} levels"
                ),
            ));
        }

        let mut bottom_up_order: Vec<usize> = (0..definitions.len()).collect();
        bottom_up_order.sort_by_key(|&index| heights[index]);
        let mut switches: Vec<Switch> =
            definitions.iter().map(|definition| Switch { name: definition.name.clone(), parent: None }).collect();
        let (mut nodes, mut assigned_nodes) = (Vec::new(), HashSet::new());
        for index in bottom_up_order {
            for &child in &children[index] {
                switches[child].parent.get_or_insert(index);
            }
            for node in &definitions[index].nodes {
                if assigned_nodes.insert(node) {
                    nodes.push((node.clone(), index));
                }
            }
        }
        if nodes.is_empty() {
            bail!(InvalidValue, "the topology has no nodes; expected at least one switch or block with a node list");
        }
        Ok(Self { switches, nodes })
    }

    /// Builds a tree in which adjacent blocks are aggregated to each of `block_sizes`, or in pairs if that is empty.
    pub(super) fn from_blocks(mut definitions: Vec<SwitchDefinition>, block_sizes: &[usize]) -> Result<Self> {
        let mut ratios = Vec::new();
        for &[smaller, larger] in block_sizes.array_windows() {
            if larger <= smaller || !larger.is_multiple_of(smaller) {
                bail!(InvalidValue, "block size {larger} follows {smaller}; expected a larger multiple of {smaller}");
            }
            ratios.push(larger / smaller);
        }
        if block_sizes.is_empty() {
            ratios = vec![2; MAX_TREE_HEIGHT];
        }
        let mut top_level = 0..definitions.len();
        for (height, ratio) in (1..MAX_TREE_HEIGHT).zip(ratios) {
            if top_level.len() <= 1 {
                break;
            }
            let create_aggregate = |(index, blocks): (usize, &[SwitchDefinition])| SwitchDefinition {
                name: format!("aggregate {height}.{index}"),
                nodes: Vec::new(),
                children: blocks.iter().map(|block| block.name.clone()).collect(),
                line: None,
            };
            let aggregates: Vec<_> =
                definitions[top_level.clone()].chunks(ratio).enumerate().map(create_aggregate).collect();
            definitions.extend(aggregates);
            top_level = top_level.end..definitions.len();
        }
        Self::from_switches(&definitions)
    }
}

/// Returns the indices of each switch's children.
fn resolve_children(definitions: &[SwitchDefinition]) -> Result<Vec<Vec<usize>>> {
    let mut indices = HashMap::new();
    for (index, definition) in definitions.iter().enumerate() {
        if indices.insert(&definition.name, index).is_some() {
            return Err(definition.create_error(ErrorKind::Inconsistent, "is defined twice; expected unique names"));
        }
    }
    let mut children = vec![Vec::new(); definitions.len()];
    for (definition, child_indices) in definitions.iter().zip(&mut children) {
        for child in &definition.children {
            let Some(&index) = indices.get(child) else {
                let predicate = format_args!("has the child switch `{child}`, which is not defined");
                return Err(definition.create_error(ErrorKind::NotFound, predicate));
            };
            child_indices.push(index);
        }
    }
    Ok(children)
}

/// Returns each switch's height above the leaf switches, capped at [`MAX_TREE_HEIGHT`]. A cycle reaches the cap.
fn compute_heights(children: &[Vec<usize>]) -> Vec<usize> {
    let mut heights = vec![0; children.len()];
    for _ in 0..MAX_TREE_HEIGHT {
        let get_height = |children: &Vec<usize>| children.iter().map(|&child| heights[child] + 1).max().unwrap_or(0);
        heights = children.iter().map(get_height).collect();
    }
    heights
}
