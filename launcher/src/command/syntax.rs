//! The grammar of a launcher's arguments: `OPTIONS PROGRAM ARGS [: OPTIONS PROGRAM ARGS]...`.

use std::ffi::{OsStr, OsString};

use gamap_io::{Result, bail};

use crate::program::find_executable;

/// The effect of an option on a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OptionRole {
    RankCount,
    Hostfile,
    HostList,
    /// Distributes or binds ranks in a way that the launcher's option for an explicit placement replaces.
    Placement,
    /// Binds ranks, and is compatible with an explicit placement.
    Binding,
    /// Gives each rank GPUs of its own, which a device cgroup may enforce.
    GpuBinding,
    /// Applies only to the program that follows it.
    ProgramSetting,
    /// Writes files or runs commands, so it is left out of the discovery runs.
    SideEffect,
    /// Changes how the program is found or started, so the program cannot be replaced by an agent.
    Unsupported,
    Other,
}

/// The options of one launcher.
pub(crate) struct OptionSyntax {
    /// A role, a number of values, and the space-separated names of such options, without their hyphens.
    pub groups: &'static [(OptionRole, usize, &'static str)],
    /// Whether a single hyphen starts one-letter options, as in `-lN2`. Otherwise `-np` and `--np` are one option.
    pub is_getopt_style: bool,
}

/// One option with its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LauncherOption {
    pub role: OptionRole,
    /// The name without hyphens.
    pub name: String,
    /// The first value, or empty.
    pub value: String,
    /// The option and its values as typed.
    pub words: Vec<OsString>,
}

impl LauncherOption {
    /// Creates an option from its name, with hyphens, and its values.
    pub fn new<S: AsRef<OsStr>>(role: OptionRole, words: impl IntoIterator<Item = S>) -> Self {
        let words: Vec<OsString> = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
        let get_text = |index: usize| words.get(index).map(|word| word.to_string_lossy()).unwrap_or_default();
        Self { role, name: get_text(0).trim_start_matches('-').to_owned(), value: get_text(1).into_owned(), words }
    }
}

/// One program of a launch, with the options in front of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Segment {
    pub options: Vec<LauncherOption>,
    /// The program and its arguments.
    pub argv: Vec<OsString>,
}

impl OptionSyntax {
    /// Parses all arguments of a launcher.
    pub fn parse_segments(&self, words: &[OsString]) -> Result<Vec<Segment>> {
        let parse_segment = |words: &[OsString]| {
            let (options, argv) = self.parse_options(words)?;
            if argv.is_empty() {
                bail!(Syntax, "the launcher's arguments name no program");
            }
            Ok(Segment { options, argv: argv.to_vec() })
        };
        words.split(|word| word == ":").map(parse_segment).collect()
    }

    /// Parses `--launcher-args`. It has no program, so any other word is a value of an unknown option.
    pub fn parse_option_list(&self, mut words: &[OsString]) -> Result<Vec<LauncherOption>> {
        let mut options = Vec::new();
        while let [word, tail @ ..] = words {
            let option = self.parse_known_option(words)?;
            words = option.as_ref().map_or(tail, |option| &words[option.words.len()..]);
            options.push(option.unwrap_or_else(|| LauncherOption::new(OptionRole::Other, [word])));
        }
        Ok(options)
    }

    /// Returns the leading options of `words`, and the remaining words.
    fn parse_options<'w>(&self, mut words: &'w [OsString]) -> Result<(Vec<LauncherOption>, &'w [OsString])> {
        let mut options = Vec::new();
        while let [word, tail @ ..] = words
            && is_option(word)
        {
            if word == "--" {
                options.push(LauncherOption::new(OptionRole::Other, [word]));
                return Ok((options, tail));
            }
            let option = match (self.parse_known_option(words)?, tail.first()) {
                (Some(option), _) => option,
                // Taking the program for a value would make the discovery run it, so a value is never assumed.
                (None, Some(next)) if !is_option(next) && find_executable(next).is_none() => bail!(
                    Ambiguous,
                    "the launcher option {} is unknown, so `{}` may be its value or the program",
                    word.display(),
                    next.display()
                ),
                (None, _) => LauncherOption::new(OptionRole::Other, [word]),
            };
            words = &words[option.words.len()..];
            options.push(option);
        }
        Ok((options, words))
    }

    fn parse_known_option(&self, words: &[OsString]) -> Result<Option<LauncherOption>> {
        let word = words[0].to_string_lossy();
        let Some((name, attached_value)) = self.split_option(&word) else { return Ok(None) };
        let Some((role, value_count)) = self.find_option(name) else { return Ok(None) };
        let word_count = if attached_value.is_some() { value_count.max(1) } else { 1 + value_count };
        // Hydra's `-env NAME VALUE` may also be written `-env NAME=VALUE`.
        let is_assignment =
            value_count == 2 && words.get(1).is_some_and(|word| word.as_encoded_bytes().contains(&b'='));
        let Some(words) = words.get(..word_count - usize::from(is_assignment && attached_value.is_none())) else {
            bail!(Syntax, "the launcher option {word} has {} values; expected {value_count}", words.len() - 1);
        };
        let option = LauncherOption::new(role, words);
        Ok(Some(LauncherOption {
            name: name.to_owned(),
            value: attached_value.map_or(option.value, str::to_owned),
            ..option
        }))
    }

    /// Returns the name in `word`, and the value if the word includes it.
    fn split_option<'w>(&self, word: &'w str) -> Option<(&'w str, Option<&'w str>)> {
        let mut text = word.strip_prefix('-')?;
        if !self.is_getopt_style || text.starts_with('-') {
            text = text.trim_start_matches('-');
            return Some(text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))));
        }
        // In a cluster of letters, only the last can have a value.
        loop {
            let (letter, remainder) = text.split_at_checked(1)?;
            let is_plain_flag = self.find_option(letter) == Some((OptionRole::Other, 0));
            if !is_plain_flag || !remainder.starts_with(|next: char| next.is_ascii_alphabetic()) {
                return Some((letter, Some(remainder).filter(|value| !value.is_empty())));
            }
            text = remainder;
        }
    }

    fn find_option(&self, name: &str) -> Option<(OptionRole, usize)> {
        let group = self.groups.iter().find(|(.., names)| names.split_whitespace().any(|known| known == name))?;
        Some((group.0, group.1))
    }
}

fn is_option(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

#[cfg(test)]
mod tests {
    use super::{OptionRole::*, *};

    const GROUPS: &[(OptionRole, usize, &str)] =
        &[(RankCount, 1, "n ntasks"), (Binding, 1, "c"), (ProgramSetting, 2, "env"), (Other, 0, "l u label")];

    /// Formats each program as `NAME=VALUE ... > ARGV`, and checks that no word is lost or changed.
    fn parse_line(is_getopt_style: bool, line: &str) -> Result<String> {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let segments = OptionSyntax { groups: GROUPS, is_getopt_style }.parse_segments(&words)?;
        let list_words = |segment: &Segment| {
            Vec::from_iter(segment.options.iter().flat_map(|option| &option.words).chain(&segment.argv).cloned())
        };
        assert_eq!(Vec::from_iter(segments.iter().map(list_words)).join(&OsString::from(":")), words);
        let format_segment = |segment: &Segment| {
            let options = segment.options.iter().map(|option| format!("{}={} ", option.name, option.value));
            format!("{}> {}", options.collect::<String>(), segment.argv.join(OsStr::new(" ")).display())
        };
        Ok(Vec::from_iter(segments.iter().map(format_segment)).join(" : "))
    }

    #[test]
    fn separates_options_from_programs() {
        for (is_getopt_style, line, expected) in [
            (true, "-lun4 -c 7 ./solver -n 2", "n=4 c=7 > ./solver -n 2"),
            (true, "--ntasks=4 --label --new=1 -l ./solver", "ntasks=4 label= new=1= l= > ./solver"),
            (false, "-ntasks 4 ./ocean a : --n 2 ./ice", "ntasks=4 > ./ocean a : n=2 > ./ice"),
            (false, "-env A 1 -env B=2 ./solver", "env=A env=B=2 > ./solver"),
            (false, "--new /bin/sh -n 2", "new= > /bin/sh -n 2"),
            (false, "-n 2 -- -solver", "n=2 = > -solver"),
        ] {
            assert_eq!(parse_line(is_getopt_style, line).unwrap(), expected);
        }
    }

    #[test]
    fn rejects_incomplete_or_ambiguous_arguments() {
        for (line, expected) in [
            ("-n", "has 0 values; expected 1"),
            ("-n 2 ./ocean :", "name no program"),
            ("--new 3 /bin/sh", "`3` may be its value or the program"),
        ] {
            let message = parse_line(false, line).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
