//! The switches above the local host, from the variables of Slurm's topology plugin.

use std::env;

/// Returns the switches in `SLURM_TOPOLOGY_ADDR`, root first. The result is empty if the variable is not set.
pub fn get_local_switch_path() -> Vec<String> {
    let get_variable = |name| env::var(name).unwrap_or_default();
    parse_switch_path(&get_variable("SLURM_TOPOLOGY_ADDR"), &get_variable("SLURM_TOPOLOGY_ADDR_PATTERN"))
}

fn parse_switch_path(address: &str, pattern: &str) -> Vec<String> {
    // The node name may contain dots, so the pattern determines where it starts.
    let component_count = if pattern.is_empty() { address } else { pattern }.split('.').count();
    address.split('.').take(component_count - 1).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_switches_from_slurm_topology_address() {
        assert_eq!(parse_switch_path("top.leaf1.n7", "switch.switch.node"), ["top", "leaf1"]);
        assert_eq!(parse_switch_path("s[4-5]..s0.n7.hpc", "switch.switch.switch.node"), ["s[4-5]", "s0"]);
        assert!(parse_switch_path("n7.hpc", "node").is_empty());
        assert!(parse_switch_path("", "").is_empty());
    }
}
