//! The parser for the hostfile and host list formats of Open MPI, Hydra, Intel MPI, Slurm, PBS and LSF.

use std::path::Path;

use gamap_formats::slurm::expand_host_list;
use gamap_io::{Error, ErrorKind, MAX_RANKS, Result, bail, files::parse_text_file};

use super::host_slots::{Allocation, AllocationSource, HostSlots, validate_hostname};

const SLOT_KEYS: [&str; 5] = ["slots", "slot", "count", "cpu", "np"];
const MAX_SLOT_KEYS: [&str; 4] = ["max_slots", "max-slots", "slots_max", "slots-max"];
/// These keys describe CPUs, which gamap discovers and binds itself.
const IGNORED_KEYS: [&str; 6] = ["binding", "boards", "sockets", "sockets_per_board", "cores", "cores_per_socket"];

impl Allocation {
    /// Reads a hostfile.
    pub fn from_hostfile(file: &Path) -> Result<Self> {
        parse_text_file(file, |text| Self::new(parse_host_entries(text)?, AllocationSource::Hostfile(file.to_owned())))
    }

    /// Parses a host list from the launcher's arguments, such as `n0:4,n1:4` or `n[0-3]`.
    pub(crate) fn from_host_list(list: &str) -> Result<Self> {
        parse_line(list)
            .and_then(|entries| Self::new(entries, AllocationSource::LauncherArguments))
            .map_err(|error| error.with_context(AllocationSource::LauncherArguments))
    }
}

/// Parses the text of a hostfile. A host may have several entries.
pub(crate) fn parse_host_entries(text: &str) -> Result<Vec<HostSlots>> {
    let mut entries = Vec::new();
    for (line, line_number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        entries.extend(parse_line(line).map_err(|error| error.at_line(line_number))?);
        if entries.len() > MAX_RANKS {
            let message = format!("the file has {} or more host entries; expected at most {MAX_RANKS}", entries.len());
            return Err(Error::new(ErrorKind::LimitExceeded, message).at_line(line_number));
        }
    }
    Ok(entries)
}

pub(crate) fn parse_slot_count(text: &str) -> Result<usize> {
    match text.parse() {
        Ok(slot_count) if slot_count <= MAX_RANKS => Ok(slot_count),
        _ => bail!(InvalidValue, "slot count is `{}`; expected an integer from 0 to {MAX_RANKS}", text.escape_debug()),
    }
}

/// Parses a host list, followed by attributes that apply to each of its hosts.
fn parse_line(line: &str) -> Result<Vec<HostSlots>> {
    let line = normalize_whitespace(line.split('#').next().unwrap_or_default());
    let mut tokens = line.split_whitespace();
    let mut entries = parse_host_list(tokens.next().unwrap_or_default())?;
    let (mut slot_count, mut max_slot_count) = (None, None);
    for token in tokens {
        let (key, value) = token.split_once('=').unwrap_or(("", token));
        match key.to_ascii_lowercase().as_str() {
            key if SLOT_KEYS.contains(&key) => slot_count = Some(parse_slot_count(value)?),
            key if MAX_SLOT_KEYS.contains(&key) => max_slot_count = Some(parse_slot_count(value)?),
            key if IGNORED_KEYS.contains(&key) => {}
            "" if slot_count.is_none()
                && let Ok(count) = parse_slot_count(value) =>
            {
                slot_count = Some(count)
            }
            "user" | "username" | "port" => {
                bail!(Unsupported, "the attribute `{key}` is not forwarded to the launcher; set it in ~/.ssh/config")
            }
            _ => bail!(
                Syntax,
                "unknown attribute `{}`; expected a host and its slot count, as `n0 slots=4` or `n0:4`, \
                 or a comment that starts with `#`",
                token.escape_debug()
            ),
        }
    }
    for entry in &mut entries {
        if let (Some(first), Some(second)) = (entry.slot_count, slot_count)
            && first != second
        {
            bail!(Inconsistent, "host {} has the slot counts {first} and {second}; expected one value", entry.name);
        }
        entry.slot_count = entry.slot_count.or(slot_count).or(max_slot_count);
    }
    Ok(entries)
}

/// Parses a list such as `a:2,b*4,n[0-3]`.
fn parse_host_list(list: &str) -> Result<Vec<HostSlots>> {
    let mut entries: Vec<HostSlots> = Vec::new();
    for item in split_outside_brackets(list) {
        // A spreadsheet exports two columns as `n0,4`.
        if let Some(previous @ HostSlots { slot_count: None, .. }) = entries.last_mut()
            && let Ok(slot_count) = parse_slot_count(item)
        {
            previous.slot_count = Some(slot_count);
            continue;
        }
        let (pattern, slot_count) = match item.split_once([':', '*']) {
            Some((pattern, count)) => (pattern, Some(parse_slot_count(count)?)),
            None => (item, None),
        };
        let names = if pattern.contains('[') { expand_host_list(pattern)? } else { vec![pattern.to_owned()] };
        for name in names {
            validate_hostname(&name)?;
            entries.push(HostSlots { name, slot_count });
        }
    }
    Ok(entries)
}

/// Removes the whitespace around separators.
fn normalize_whitespace(line: &str) -> String {
    const SEPARATORS: [char; 5] = ['=', ':', '*', ',', ';'];
    let mut normalized = String::with_capacity(line.len());
    for token in line.split_whitespace() {
        if !normalized.ends_with(SEPARATORS) && !token.starts_with(SEPARATORS) {
            normalized.push(' ');
        }
        normalized.push_str(token);
    }
    normalized
}

/// Splits `list` at the commas and semicolons outside brackets.
fn split_outside_brackets(list: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    let is_separator = move |character| {
        is_in_brackets = character == '[' || is_in_brackets && character != ']';
        !is_in_brackets && matches!(character, ',' | ';')
    };
    list.split(is_separator).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normalize_hostfile(text: &str) -> Result<String> {
        Ok(Allocation::new(parse_host_entries(text)?, AllocationSource::LauncherArguments)?.format_hostfile(":"))
    }

    #[test]
    fn all_formats_yield_same_hosts() {
        for text in [
            "a slots=2\nb slots=1\n",
            "# two hosts\r\n\r\n  a\tSLOTS = 2  max_slots=8 # big\r\nb max-slots=1",
            "a:2 binding=user:0,4\rb : 1\r",
            "a\nb\na\n",
            "a slots=1\nb slots=1\nA.example.org slots=1\nhead slots=0",
            "a 2\nb 1",
            "a,2\nb;1\n,\n",
            "a*2, b*1",
        ] {
            assert_eq!(normalize_hostfile(text).unwrap(), "a:2\nb:1\n", "{text:?}");
        }
    }

    #[test]
    fn name_without_count_leaves_slots_unspecified() {
        assert_eq!(normalize_hostfile("n[1,3]\n10.0.0.1:4\n10.0.0.2").unwrap(), "n1\nn3\n10.0.0.1:4\n10.0.0.2\n");
    }

    #[test]
    fn errors_report_kind_line_and_value() {
        use ErrorKind::*;
        for (text, expected_kind, expected_prefix) in [
            ("a\nb slots=two", InvalidValue, "line 2: slot count is `two`; expected an integer"),
            ("a slots=99999999999999", InvalidValue, "line 1: slot count is `99999999999999`"),
            ("a slost=2", Syntax, "line 1: unknown attribute `slost=2`"),
            ("a port=22", Unsupported, "line 1: the attribute `port` is not forwarded"),
            ("a:2 slots=3", Inconsistent, "line 1: host a has the slot counts 2 and 3"),
            ("a\n\n$(id)", InvalidValue, "line 3: invalid hostname `$(id)`"),
            ("-oProxyCommand", InvalidValue, "line 1: invalid hostname `-oProxyCommand`"),
            ("n1.a.org\nn1.b.org", Ambiguous, "hosts n1.a.org and n1.b.org have the same short name"),
            ("# nothing", InvalidValue, "the host list has no slots"),
        ] {
            let error = normalize_hostfile(text).unwrap_err();
            assert_eq!(error.get_kind(), expected_kind, "{text:?}");
            assert!(error.to_string().starts_with(expected_prefix), "{text:?}: {error}");
        }
    }
}
