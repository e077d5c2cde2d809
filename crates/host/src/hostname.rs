//! Hostname comparison. Some tools report fully qualified names, and others omit the domain.

use std::{collections::HashMap, fs, io, net::IpAddr};

/// Returns the kernel's hostname.
pub fn get_hostname() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/hostname")?.trim_end().to_owned())
}

/// Returns whether two names are equal, ignoring case and any domain suffix that one of them omits.
pub fn is_same_host(a: &str, b: &str) -> bool {
    if is_ip_address(a) || is_ip_address(b) {
        return a.eq_ignore_ascii_case(b);
    }
    a.split('.').zip(b.split('.')).all(|(a, b)| a.eq_ignore_ascii_case(b))
}

/// Returns the name in lowercase, without its domain. An IP address is not truncated.
pub fn get_short_hostname(name: &str) -> String {
    let short_name = match name.split_once('.') {
        Some((first_label, _)) if !is_ip_address(name) => first_label,
        _ => name,
    };
    short_name.to_ascii_lowercase()
}

fn is_ip_address(name: &str) -> bool {
    name.parse::<IpAddr>().is_ok()
}

/// A lookup table from short or fully qualified hostnames to indices in a list.
pub struct HostLookup<'a> {
    entries_by_short_name: HashMap<String, Vec<(usize, &'a str)>>,
}

impl<'a> HostLookup<'a> {
    /// Builds the table for `names`.
    pub fn new<S: AsRef<str> + ?Sized + 'a>(names: impl IntoIterator<Item = &'a S>) -> Self {
        let mut entries_by_short_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, name) in names.into_iter().map(S::as_ref).enumerate() {
            entries_by_short_name.entry(get_short_hostname(name)).or_default().push((index, name));
        }
        Self { entries_by_short_name }
    }

    /// Returns the index of `name`, or `None` if it is absent or abbreviates several entries.
    pub fn find_host(&self, name: &str) -> Option<usize> {
        let entries = self.entries_by_short_name.get(&get_short_hostname(name))?;
        if let Some(&(index, _)) = entries.iter().find(|(_, entry)| entry.eq_ignore_ascii_case(name)) {
            return Some(index);
        }
        let mut matches = entries.iter().filter(|(_, entry)| is_same_host(entry, name));
        match (matches.next(), matches.next()) {
            (Some(&(index, _)), None) => Some(index),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_name_matches_fully_qualified_name() {
        assert!(is_same_host("n1", "N1.hpc.example.org"));
        assert!(is_same_host("n1.hpc.example.org.", "n1.hpc"));
        assert!(!is_same_host("n1", "n10"));
        assert!(!is_same_host("n1.a.org", "n1.b.org"));
        assert!(!is_same_host("10", "10.0.0.1"));
    }

    #[test]
    fn lookup_rejects_ambiguous_short_name() {
        let lookup = HostLookup::new(["n1.a", "n1.b", "n2.a", "10.0.0.1", "10.0.0.2"]);
        let indices = ["n1", "n1.b", "N2", "10.0.0.2", "n3"].map(|name| lookup.find_host(name));
        assert_eq!(indices, [None, Some(1), Some(2), Some(4), None]);
    }
}
