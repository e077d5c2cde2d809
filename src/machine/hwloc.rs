//! Builds a machine from hwloc XML files.

use std::{collections::HashSet, path::Path};

use gamap_formats::{hwloc::read_hwloc, slurm::expand_host_list};
use gamap_host::{Host, HostLookup};
use gamap_model::{Machine, Result, bail};

use super::nodes::{apply_topology, expand_node_list};
use crate::options::MachineOptions;

/// Builds the machine that `files` describe. Each file may come with the list of hosts that it applies to.
pub(super) fn build_hwloc_machine<'a>(
    options: &MachineOptions,
    files: impl IntoIterator<Item = (Option<&'a str>, &'a Path)>,
) -> Result<Machine> {
    let mut hosts = read_hosts(options.nodes.as_deref(), files)?;
    if let [host] = &mut hosts[..]
        && host.name.is_empty()
    {
        host.name = "localhost".to_owned();
    }
    check_host_names(&hosts)?;
    apply_topology(options, &mut hosts)?;
    let count_units = |host: &Host| match options.ranks_per_node {
        Some(unit_count) => usize::from(unit_count),
        None => host.topology.count_cores(&host.allowed_cpus),
    };
    let unit_counts: Vec<usize> = hosts.iter().map(count_units).collect();
    Machine::from_hosts(&hosts, &unit_counts, &options.get_link_speeds())
}

/// Returns the hosts in `node_list`, or without a list every host that `files` describe.
fn read_hosts<'a>(
    node_list: Option<&str>,
    files: impl IntoIterator<Item = (Option<&'a str>, &'a Path)>,
) -> Result<Vec<Host>> {
    let (mut hosts, mut unlisted) = (Vec::new(), Vec::new());
    for (host_list, file) in files {
        let host = read_hwloc(file)?;
        match host_list {
            Some(list) => hosts.extend(expand_host_list(list)?.into_iter().map(|name| Host { name, ..host.clone() })),
            None => unlisted.push((file, host)),
        }
    }
    // A single file without a host list is the template for all other hosts. Each of several such files describes
    // the host that it names.
    let has_template = unlisted.len() == 1 && (node_list.is_some() || !hosts.is_empty());
    let template = unlisted.pop_if(|_| has_template);
    hosts.extend(unlisted.into_iter().map(|(_, host)| host));

    let Some(node_list) = node_list else {
        if let Some((file, _)) = template {
            bail!(Ambiguous, "--hwloc {} has no HOSTS= prefix; add --nodes to list its hosts", file.display());
        }
        return Ok(hosts);
    };
    let lookup = HostLookup::new(hosts.iter().map(|host| &host.name));
    let create_host = |name: String| match (lookup.find_host(&name), &template) {
        (Some(index), _) => Ok(Host { name, ..hosts[index].clone() }),
        (None, Some((_, template))) => Ok(Host { name, ..template.clone() }),
        (None, None) => bail!(NotFound, "no --hwloc file describes {name}, a host in --nodes; add --hwloc {name}=FILE"),
    };
    expand_node_list(node_list)?.into_iter().map(create_host).collect()
}

fn check_host_names(hosts: &[Host]) -> Result<()> {
    let mut names = HashSet::new();
    for Host { name, .. } in hosts {
        if name.is_empty() {
            bail!(Ambiguous, "an hwloc file has no host name; pass each file as --hwloc HOSTS=FILE");
        }
        if !names.insert(name) {
            bail!(Inconsistent, "duplicate host `{name}`; list each host once, and pass files as --hwloc HOSTS=FILE");
        }
    }
    Ok(())
}
