//! Slurm.

use std::{env, iter, process::Command};

use gamap_formats::slurm::{SlurmTopology, expand_host_list};
use gamap_io::{Result, bail};

use super::scheduler::{Scheduler, get_variable, parse_count_variable, parse_variable};
use crate::{
    allocation::{Allocation, HostSlots, parse_slot_count},
    process::query_command,
};

const NODE_LIST_VARIABLES: [&str; 2] = ["SLURM_JOB_NODELIST", "SLURM_NODELIST"];

pub(super) struct Slurm;

impl Scheduler for Slurm {
    fn get_name(&self) -> &'static str {
        "Slurm"
    }

    fn get_job_id(&self) -> Option<String> {
        get_variable(&["SLURM_JOB_ID"])
    }

    fn read_allocation(&self) -> Result<Option<Allocation>> {
        let Some(names) = parse_variable(&NODE_LIST_VARIABLES, expand_host_list)? else { return Ok(None) };
        let task_count = parse_count_variable(&["SLURM_NTASKS", "SLURM_NPROCS"])?;
        // If the job requested only nodes, SLURM_TASKS_PER_NODE is Slurm's estimate and not a limit.
        let slot_counts = if task_count.is_some() || get_variable(&["SLURM_NTASKS_PER_NODE"]).is_some() {
            parse_variable(&["SLURM_TASKS_PER_NODE"], |list| expand_task_counts(list, names.len()))?
        } else {
            None
        };
        let entries = names.into_iter().enumerate().map(|(index, name)| HostSlots {
            name,
            slot_count: slot_counts.as_ref().map(|slot_counts| slot_counts[index]),
        });
        let allocation =
            self.create_allocation(entries.collect()).map_err(|error| error.with_context(NODE_LIST_VARIABLES[0]))?;
        Ok(Some(Allocation { task_count, ..allocation }))
    }

    fn query_topology(&self) -> Option<SlurmTopology> {
        let output = query_command(Command::new("scontrol").args(["show", "topology"]))?;
        SlurmTopology::parse(&output).ok()
    }
}

/// Expands a run-length encoded list such as `72(x2),36`.
fn expand_task_counts(list: &str, node_count: usize) -> Result<Vec<usize>> {
    let mut task_counts = Vec::new();
    for item in list.split(',') {
        let (count, repetitions) = item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        // One excess element is enough to detect a mismatch, and bounds the memory.
        let max_length = node_count + 1 - task_counts.len();
        task_counts.extend(iter::repeat_n(parse_slot_count(count)?, parse_slot_count(repetitions)?.min(max_length)));
    }
    if task_counts.len() != node_count {
        bail!(Inconsistent, "the value is `{list}`; expected one task count for each of the job's {node_count} nodes");
    }
    Ok(task_counts)
}

pub(crate) fn is_inside_job() -> bool {
    env::var_os("SLURM_JOB_ID").is_some()
}

/// Returns the number of components of the enclosing job, if it is heterogeneous.
pub(crate) fn count_heterogeneous_components() -> Option<usize> {
    get_variable(&["SLURM_HET_SIZE", "SLURM_PACK_SIZE"])?.parse().ok().filter(|&count| count > 1)
}

/// Returns the memory that the job requested on this node. Without `has_node_variables`, those that differ between
/// nodes are another node's.
pub(crate) fn get_node_memory_bytes(has_node_variables: bool) -> Option<u64> {
    let get_number = |name| env::var(name).ok()?.parse::<u64>().ok().filter(|&number| number > 0);
    let cpu_count = get_number("SLURM_CPUS_ON_NODE").filter(|_| has_node_variables);
    let mebibytes =
        get_number("SLURM_MEM_PER_NODE").or_else(|| get_number("SLURM_MEM_PER_CPU")?.checked_mul(cpu_count?));
    mebibytes?.checked_mul(1 << 20)
}

/// Returns whether `SLURMD_NODENAME` names the host `hostname`.
pub(crate) fn is_node_name(hostname: &str) -> bool {
    env::var("SLURMD_NODENAME").is_ok_and(|node_name| gamap_host::is_same_host(&node_name, hostname))
}

/// Returns the PMI plugin that srun uses without `--mpi`, if the environment or the site selects one.
pub(crate) fn get_default_mpi_plugin() -> Option<String> {
    get_variable(&["SLURM_MPI_TYPE"]).or_else(|| {
        let config = query_command(Command::new("scontrol").args(["show", "config"]))?;
        let (_, plugin) = config.lines().find_map(|line| line.strip_prefix("MpiDefault")?.split_once('='))?;
        Some(plugin.trim().to_owned()).filter(|plugin| !matches!(plugin.as_str(), "none" | "(null)" | ""))
    })
}

#[cfg(test)]
mod tests {
    use gamap_io::ErrorKind;

    use super::*;

    #[test]
    fn expands_run_length_encoded_task_counts() {
        assert_eq!(expand_task_counts("72(x2),36", 3).unwrap(), [72, 72, 36]);
        for list in ["72(x2)", "72(x9),36"] {
            assert_eq!(expand_task_counts(list, 3).unwrap_err().get_kind(), ErrorKind::Inconsistent, "{list}");
        }
    }
}
