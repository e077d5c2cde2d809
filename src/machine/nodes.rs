//! `--nodes` and `--topology`: which nodes a machine has, and which switches connect them.

use gamap_formats::slurm::{SlurmTopology, expand_host_list};
use gamap_host::Host;
use gamap_model::{Machine, NodeId, Result, bail};

use crate::options::MachineOptions;

/// Expands the value of `--nodes`: a host list, or a list of indices and ranges.
pub(super) fn expand_node_list(list: &str) -> Result<Vec<String>> {
    let is_numeric = list.chars().all(|character| character.is_ascii_digit() || ",- ".contains(character));
    let host_list = if is_numeric { format!("[{list}]") } else { list.to_owned() };
    expand_host_list(&host_list).map_err(|error| error.with_context(format_args!("--nodes {list}")))
}

/// Restricts `machine` to the nodes that `--nodes` lists, if it is set.
pub(super) fn select_listed_nodes(options: &MachineOptions, machine: Machine) -> Result<Machine> {
    let Some(list) = &options.nodes else { return Ok(machine) };
    let names = expand_node_list(list)?;
    let nodes = match names.iter().map(|name| name.parse().map(NodeId::new)).collect() {
        Ok(nodes) => Ok(nodes),
        Err(_) if machine.hosts.is_empty() => {
            bail!(NotFound, "--nodes is `{list}`, but the machine has no host names; expected indices such as 0-3,17")
        }
        Err(_) => machine.find_nodes_by_name(names.iter().map(String::as_str)),
    };
    nodes
        .and_then(|nodes| machine.select_nodes(&nodes))
        .map_err(|error| error.with_context(format_args!("--nodes {list}")))
}

/// Sets the switches of each host from `--topology`, if it is set.
pub(super) fn apply_topology(options: &MachineOptions, hosts: &mut [Host]) -> Result<()> {
    let Some(source) = &options.topology else { return Ok(()) };
    let topology = if source.as_os_str() == "scontrol" {
        let Some(topology) = SlurmTopology::from_scontrol()? else {
            bail!(
                NotFound,
                "--topology scontrol: scontrol is not installed or reports no topology; \
                 pass a topology.conf or topology.yaml instead"
            );
        };
        topology
    } else {
        SlurmTopology::read_file(source)?
    };
    topology.assign_switches(hosts).map_err(|error| error.in_file(source))
}
