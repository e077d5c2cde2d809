//! Slurm's host lists, such as `login,rack[1-2]n[08-10,15]`.

use gamap_model::{Error, ErrorKind, Result, bail};

/// The maximum number of names in one host list.
const MAX_HOSTS: usize = 1 << 20;

/// The maximum number of names in all the host lists of one file.
const MAX_HOSTS_PER_FILE: usize = 4 * MAX_HOSTS;

/// The maximum length of a DNS name.
const MAX_NAME_LENGTH: usize = 255;

/// The number of decimal digits of `u64::MAX`.
const MAX_NUMBER_WIDTH: usize = 20;

/// Returns the names in a host list, in order and with duplicates.
pub fn expand_host_list(list: &str) -> Result<Vec<String>> {
    let mut is_in_brackets = false;
    let is_separator = |character: char| {
        is_in_brackets = character == '[' || (is_in_brackets && character != ']');
        !is_in_brackets && (character == ',' || character.is_whitespace())
    };
    let mut names = Vec::new();
    for pattern in list.split(is_separator).filter(|pattern| !pattern.is_empty()) {
        let expanded = expand_pattern(pattern, MAX_HOSTS - names.len())
            .map_err(|error| error.with_context(format_args!("invalid host list `{pattern:.80}`")))?;
        names.extend(expanded);
    }
    Ok(names)
}

/// Returns the Cartesian product of the bracket groups of `pattern`, if it has at most `max_count` names.
fn expand_pattern(pattern: &str, max_count: usize) -> Result<Vec<String>> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while !rest.is_empty() {
        let (literal, ranges, after_group) = split_bracket_group(rest)?;
        let max_suffix_count = max_count / names.len();
        let suffixes = match ranges {
            Some(ranges) => expand_ranges(ranges, max_suffix_count)?,
            None if max_suffix_count == 0 => return Err(create_host_count_error()),
            None => vec![String::new()],
        };
        let name_length = names[0].len() + literal.len() + suffixes.iter().map(String::len).max().unwrap_or(0);
        if name_length > MAX_NAME_LENGTH {
            bail!(LimitExceeded, "a name has {name_length} or more characters; expected at most {MAX_NAME_LENGTH}");
        }
        names = names
            .iter()
            .flat_map(|prefix| suffixes.iter().map(move |suffix| [prefix, literal, suffix].concat()))
            .collect();
        rest = after_group;
    }
    Ok(names)
}

/// Splits `a[1-2]b` into `a`, `1-2` and `b`.
fn split_bracket_group(pattern: &str) -> Result<(&str, Option<&str>, &str)> {
    let (literal, group) = pattern.split_at(pattern.find('[').unwrap_or(pattern.len()));
    if literal.contains(']') {
        bail!(Syntax, "unbalanced brackets; expected `[` before `]`");
    }
    let Some(group) = group.strip_prefix('[') else { return Ok((literal, None, "")) };
    let Some((ranges, rest)) = group.split_once(']') else {
        bail!(Syntax, "unbalanced brackets; expected `]` after `[`");
    };
    Ok((literal, Some(ranges), rest))
}

/// Expands `08-10,15`. Each number is zero-padded to the width of its range's lower bound.
fn expand_ranges(ranges: &str, max_count: usize) -> Result<Vec<String>> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = first.trim().len();
        let (first, last) = match (first.trim().parse::<u64>(), last.trim().parse::<u64>()) {
            (Ok(first), Ok(last)) if first <= last && width <= MAX_NUMBER_WIDTH => (first, last),
            _ => bail!(Syntax, "the range is `{range:.80}`; expected an integer or an ascending range such as 08-10"),
        };
        if last - first >= (max_count - numbers.len()) as u64 {
            return Err(create_host_count_error());
        }
        numbers.extend((first..=last).map(|number| format!("{number:0width$}")));
    }
    Ok(numbers)
}

fn create_host_count_error() -> Error {
    Error::new(ErrorKind::LimitExceeded, format_args!("the list expands to more than {MAX_HOSTS} names, the limit"))
}

/// Expands the host lists of one file, and limits their total size.
#[derive(Default)]
pub(super) struct HostListExpander {
    name_count: usize,
}

impl HostListExpander {
    pub fn expand_list(&mut self, list: &str) -> Result<Vec<String>> {
        let names = expand_host_list(list)?;
        self.name_count += names.len();
        if self.name_count > MAX_HOSTS_PER_FILE {
            bail!(
                LimitExceeded,
                "the file's host lists expand to {} or more names; expected at most {MAX_HOSTS_PER_FILE}",
                self.name_count
            );
        }
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_in_order_with_zero_padding_and_duplicates() {
        let names = expand_host_list("login, r[1-2]n[09-10,5]x,login").unwrap();
        assert_eq!(names.join(" "), "login r1n09x r1n10x r1n5x r2n09x r2n10x r2n5x login");
    }

    #[test]
    fn rejects_malformed_and_oversized_lists() {
        for (kind, lists) in [
            (ErrorKind::Syntax, &["n[1-", "n1]", "n[3-1]", "n[]", "n[a]", "n[[1]]"][..]),
            (ErrorKind::LimitExceeded, &["n[0-99999999999]", "n[0-9999][0-9999]"]),
        ] {
            for list in lists {
                let error = expand_host_list(list).unwrap_err();
                assert_eq!(error.get_kind(), kind, "{error}");
                assert!(error.to_string().contains(list), "{error}");
            }
        }
    }
}
