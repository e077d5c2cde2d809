//! The terminal summary of a machine.

use std::fmt::{self, Formatter};

use gamap_io::quantity::{format_bytes, format_noun_count, format_number, format_seconds};

use super::{
    definition::Machine,
    fabric::Fabric,
    level::{LevelKind, count_group_members},
};

/// The heading and width of each column of the level table.
const COLUMNS: [(&str, usize); 7] = [
    ("level", 7),
    ("groups", 7),
    ("units per group", 17),
    ("distance", 10),
    ("latency", 11),
    ("bandwidth", 12),
    ("uplink", 26),
];
const COLUMN_COUNT_WITHOUT_SPEEDS: usize = 4;

const MAX_LISTED_SWITCHES: usize = 12;
const MAX_LISTED_HOSTS_PER_SWITCH: usize = 12;

impl Machine {
    /// Formats a table of the levels, the fabric, the hosts under each leaf switch, and the goodness of fit.
    pub fn format_summary(&self) -> String {
        self.format_summary_columns(COLUMNS.len())
    }

    /// Like [`Machine::format_summary`], for a hierarchy that was fitted to a distance matrix and so has no speeds.
    pub fn format_summary_without_speeds(&self) -> String {
        self.format_summary_columns(COLUMN_COUNT_WITHOUT_SPEEDS)
    }

    fn format_summary_columns(&self, column_count: usize) -> String {
        let summary = fmt::from_fn(|f| {
            self.write_level_table(f, column_count)?;
            self.write_fabric(f)?;
            self.write_leaf_switches(f)?;
            match &self.fit {
                Some(fit) => writeln!(f, "{fit}"),
                None => Ok(()),
            }
        });
        summary.to_string()
    }

    fn write_level_table(&self, f: &mut Formatter<'_>, column_count: usize) -> fmt::Result {
        if self.levels.is_empty() {
            return Ok(());
        }
        write_row(f, &COLUMNS.map(|(heading, _)| heading)[..column_count])?;
        for (index, level) in self.levels.iter().enumerate() {
            let kind = format!("{:?}", level.kind).to_lowercase();
            let group_sizes = count_group_members(&self.get_groups_at_depth(index + 1));
            let size_range = format_range(group_sizes.iter().map(|&size| size as f64), |size| size.to_string());
            let uplink_bandwidths = level.uplinks.iter().map(|uplink| f64::from(uplink.link_count) * uplink.bandwidth);
            let uplink_range = format_range(uplink_bandwidths, format_bandwidth);
            // A level that merges no groups is never the lowest common level, so its speed is unused.
            let [distance, latency, bandwidth] = if group_sizes.len() < level.groups.len() {
                let link = level.link;
                [format_number(level.distance), format_seconds(link.latency), format_bandwidth(link.bandwidth)]
            } else {
                Default::default()
            };
            let group_count = group_sizes.len().to_string();
            let cells = [&*kind, &group_count, &size_range, &distance, &latency, &bandwidth, &uplink_range];
            write_row(f, &cells[..column_count])?;
        }
        Ok(())
    }

    fn write_fabric(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.fabric {
            Some(Fabric::Torus(torus)) => {
                let sizes: Vec<String> = torus.sizes.iter().map(u32::to_string).collect();
                writeln!(
                    f,
                    "{} of a {} torus",
                    format_noun_count(torus.positions.len(), "node", "nodes"),
                    sizes.join("x")
                )
            }
            Some(Fabric::Matrix { size, .. }) => {
                writeln!(f, "network with no hierarchy: a {size} x {size} matrix of distances")
            }
            None => Ok(()),
        }
    }

    fn write_leaf_switches(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let leaf_level = self.levels.iter().position(|level| level.kind == LevelKind::Switch);
        let Some(leaf_level) = leaf_level.filter(|_| !self.hosts.is_empty()) else { return Ok(()) };
        let mut switch_of_host = vec![None; self.hosts.len()];
        for (binding, switch) in self.bindings.iter().zip(self.get_groups_at_depth(leaf_level + 1)) {
            switch_of_host[binding.host.to_usize()] = Some(switch as usize);
        }
        let switch_count = self.levels[leaf_level].group_count();
        for switch in 0..switch_count.min(MAX_LISTED_SWITCHES) {
            let hosts = (0..self.hosts.len()).filter(|&host| switch_of_host[host] == Some(switch));
            let names: Vec<&str> = hosts.map(|host| self.hosts[host].as_str()).collect();
            let (listed_names, omitted_names) = names.split_at(names.len().min(MAX_LISTED_HOSTS_PER_SWITCH));
            write!(f, "switch {switch}: {}", listed_names.join(" "))?;
            if !omitted_names.is_empty() {
                write!(f, " and {} more", omitted_names.len())?;
            }
            writeln!(f)?;
        }
        if switch_count > MAX_LISTED_SWITCHES {
            writeln!(
                f,
                "and {}",
                format_noun_count(switch_count - MAX_LISTED_SWITCHES, "more switch", "more switches")
            )?;
        }
        Ok(())
    }
}

fn write_row(f: &mut Formatter<'_>, cells: &[&str]) -> fmt::Result {
    let mut line = String::new();
    for (cell, (_, width)) in cells.iter().zip(COLUMNS) {
        line += &if line.is_empty() { format!("{cell:<width$}") } else { format!("{cell:>width$}") };
    }
    writeln!(f, "{}", line.trim_end())
}

/// Formats `MIN to MAX`, or one value if both format equally, or nothing if `values` is empty.
fn format_range(values: impl Iterator<Item = f64> + Clone, format_value: impl Fn(f64) -> String) -> String {
    let bounds = [values.clone().reduce(f64::min), values.reduce(f64::max)];
    let mut bounds: Vec<String> = bounds.into_iter().flatten().map(format_value).collect();
    bounds.dedup();
    bounds.join(" to ")
}

/// Formats bytes per second to three significant digits: `12.5 GB/s`.
pub fn format_bandwidth(bandwidth: f64) -> String {
    format_bytes(bandwidth) + "/s"
}
