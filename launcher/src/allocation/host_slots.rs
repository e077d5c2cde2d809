//! The allocation type: a validated list of distinct hosts.

use std::{collections::HashMap, fmt, path::PathBuf};

use gamap_host::{HostLookup, get_hostname, get_short_hostname, is_same_host};
use gamap_io::{Error, Result, bail};

/// The limit of a DNS name, in bytes.
const MAX_HOSTNAME_LENGTH: usize = 253;

/// A host and its slot count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct HostSlots {
    /// The name or IP address that is passed to the launcher.
    pub name: String,
    /// The maximum number of ranks, if specified.
    pub slot_count: Option<usize>,
}

/// The origin of a host list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum AllocationSource {
    Hostfile(PathBuf),
    LauncherArguments,
    /// A batch job of the scheduler with this name.
    Scheduler(&'static str),
    Mapping,
    /// The fallback when nothing names a host.
    LocalHost,
}

impl fmt::Display for AllocationSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hostfile(file) => file.display().fmt(f),
            Self::LauncherArguments => f.write_str("the launcher's host list"),
            Self::Scheduler(name) => write!(f, "the {name} allocation"),
            Self::Mapping => f.write_str("the mapping"),
            Self::LocalHost => f.write_str("the local host"),
        }
    }
}

/// The distinct hosts of a job, in input order. Every name is safe to use in a file or a shell command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub(crate) hosts: Vec<HostSlots>,
    pub(crate) source: AllocationSource,
    /// The total number of tasks that the batch job requested, if it specified one.
    pub(crate) task_count: Option<usize>,
}

impl Allocation {
    /// Validates `entries`, and merges those for the same host.
    ///
    /// If any name repeats without a slot count, as in a PBS node file, each entry without a count is one slot.
    pub(crate) fn new(entries: Vec<HostSlots>, source: AllocationSource) -> Result<Self> {
        let mut hosts: Vec<HostSlots> = Vec::new();
        let mut index_by_short_name = HashMap::new();
        let mut has_entry_per_slot = false;
        for entry in entries {
            validate_hostname(&entry.name)?;
            let index = *index_by_short_name.entry(get_short_hostname(&entry.name)).or_insert(hosts.len());
            let Some(host) = hosts.get_mut(index) else {
                hosts.push(entry);
                continue;
            };
            if !is_same_host(&host.name, &entry.name) {
                bail!(
                    Ambiguous,
                    "hosts {} and {} have the same short name, so launchers treat them as one host; \
                     list their IP addresses instead",
                    host.name,
                    entry.name
                );
            }
            has_entry_per_slot |= entry.slot_count.is_none();
            host.slot_count = Some(host.slot_count.unwrap_or(1).saturating_add(entry.slot_count.unwrap_or(1)));
        }
        hosts.retain(|host| host.slot_count != Some(0));
        if hosts.is_empty() {
            bail!(InvalidValue, "the host list has no slots; expected at least one host with at least one slot");
        }
        let mut allocation = Self { hosts, source, task_count: None };
        if has_entry_per_slot {
            allocation.set_default_slot_count(1);
        }
        Ok(allocation)
    }

    /// Returns the local host, with `slot_count` slots.
    pub(crate) fn from_local_host(slot_count: usize) -> Result<Self> {
        let name = get_hostname().map_err(|error| Error::from_io("cannot read the local hostname", error))?;
        Self::new(vec![HostSlots { name, slot_count: Some(slot_count) }], AllocationSource::LocalHost)
    }

    /// Sets the slot count of every host that has none.
    pub(crate) fn set_default_slot_count(&mut self, slot_count: usize) {
        for host in &mut self.hosts {
            host.slot_count.get_or_insert(slot_count);
        }
    }

    /// Returns the total slot count, if every host has one.
    pub(crate) fn slot_count(&self) -> Option<usize> {
        self.hosts.iter().try_fold(0, |sum: usize, host| Some(sum.saturating_add(host.slot_count?)))
    }

    pub(crate) fn create_lookup(&self) -> HostLookup<'_> {
        HostLookup::new(self.hosts.iter().map(|host| &host.name))
    }

    /// Formats one line per host: its name, followed by `separator` and its slot count if it has one.
    pub(crate) fn format_hostfile(&self, separator: &str) -> String {
        let format_line = |HostSlots { name, slot_count }: &HostSlots| match slot_count {
            Some(slot_count) => format!("{name}{separator}{slot_count}\n"),
            None => format!("{name}\n"),
        };
        self.hosts.iter().map(format_line).collect()
    }
}

/// Launchers interpolate hostnames into `ssh` commands, so this rejects shell metacharacters and a leading hyphen.
pub(super) fn validate_hostname(name: &str) -> Result<()> {
    let has_valid_characters = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let has_valid_start = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    if !has_valid_characters || !has_valid_start || name.len() > MAX_HOSTNAME_LENGTH {
        let excerpt: String = name.escape_debug().take(80).collect();
        bail!(
            InvalidValue,
            "invalid hostname `{excerpt}`; expected at most {MAX_HOSTNAME_LENGTH} letters, digits, dots, hyphens and \
             underscores, starting with a letter or digit"
        );
    }
    Ok(())
}
