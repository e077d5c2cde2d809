//! Classification of `--launcher-args` into the options that a placed launch keeps and those that it replaces.

use std::path::PathBuf;

use gamap_io::{Result, bail};

/// The options of one launcher that affect placement. Each list is space-separated, without leading dashes.
pub(super) struct OptionSyntax {
    pub rank_count_options: &'static str,
    pub hostfile_options: &'static str,
    pub host_list_options: &'static str,
    /// Placement and binding options that take a value.
    pub placement_options: &'static str,
    /// Placement and binding options that take no value.
    pub placement_flags: &'static str,
    /// Whether the launcher follows getopt: `-N2` is `-N 2`, and the last of repeated options wins.
    pub is_getopt_style: bool,
}

#[derive(Clone, Copy)]
enum OptionKind {
    RankCount,
    Hostfile,
    HostList,
    Placement,
    PlacementFlag,
}

impl OptionSyntax {
    /// Returns the kind of the option `argument`, and its value if that is part of the same argument.
    fn classify_option<'a>(&self, argument: &'a str) -> Option<(OptionKind, Option<&'a str>)> {
        let option = argument.strip_prefix('-')?;
        let (name, value) = match option.split_at_checked(1) {
            Some((letter, value)) if self.is_getopt_style && letter != "-" => {
                (letter, Some(value).filter(|value| !value.is_empty()))
            }
            _ => option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value))),
        };
        let name = name.trim_start_matches('-');
        [
            (OptionKind::RankCount, self.rank_count_options),
            (OptionKind::Hostfile, self.hostfile_options),
            (OptionKind::HostList, self.host_list_options),
            (OptionKind::Placement, self.placement_options),
            (OptionKind::PlacementFlag, self.placement_flags),
        ]
        .into_iter()
        .find(|(_, names)| names.split(' ').any(|candidate| candidate == name))
        .map(|(kind, _)| (kind, value))
    }
}

/// The user's launcher arguments, classified.
#[derive(Clone, Debug, Default)]
pub(crate) struct LauncherArguments {
    /// All arguments except the rank count.
    pub without_rank_count: Vec<String>,
    /// The arguments that do not affect placement.
    pub retained: Vec<String>,
    /// The arguments that place or bind ranks.
    pub replaced: Vec<String>,
    pub rank_count: Option<usize>,
    pub hostfile: Option<PathBuf>,
    pub host_list: Option<String>,
}

impl LauncherArguments {
    pub(super) fn parse_arguments(arguments: &[String], syntax: &OptionSyntax) -> Result<Self> {
        let mut parsed = Self::default();
        let mut remaining = arguments;
        while let [argument, tail @ ..] = remaining {
            let (kind, attached_value) = syntax.classify_option(argument).unzip();
            let (value, argument_count) = match (kind, attached_value.flatten(), tail.first()) {
                (None | Some(OptionKind::PlacementFlag), ..) => ("", 1),
                (_, Some(value), _) => (value, 1),
                (_, None, Some(value)) => (value.as_str(), 2),
                (_, None, None) => bail!(Syntax, "--launcher-args ends with {argument}; expected a value after it"),
            };
            let option;
            (option, remaining) = remaining.split_at(argument_count);
            match kind {
                None => parsed.retained.extend_from_slice(option),
                Some(OptionKind::Placement | OptionKind::PlacementFlag) => parsed.replaced.extend_from_slice(option),
                Some(OptionKind::Hostfile) => parsed.hostfile = Some(value.into()),
                Some(OptionKind::HostList) => {
                    parsed.host_list = Some(match parsed.host_list {
                        Some(previous_list) if !syntax.is_getopt_style => format!("{previous_list},{value}"),
                        _ => value.to_owned(),
                    });
                }
                Some(OptionKind::RankCount) => {
                    let Ok(rank_count) = value.parse() else {
                        bail!(InvalidValue, "the rank count in --launcher-args is `{value}`; expected an integer >= 0");
                    };
                    parsed.rank_count = Some(rank_count);
                    continue;
                }
            }
            parsed.without_rank_count.extend_from_slice(option);
        }
        Ok(parsed)
    }

    /// Returns whether the user allows more ranks than slots on a host.
    pub fn allows_oversubscription(&self) -> bool {
        let mut names = self.retained.iter().map(|argument| argument.trim_start_matches('-'));
        names.any(|name| matches!(name, "oversubscribe" | "overcommit" | "O"))
    }
}

#[cfg(test)]
mod tests {
    use gamap_io::ErrorKind;

    use super::*;
    use crate::launchers::{open_mpi, srun};

    fn parse_line(line: &str, syntax: &OptionSyntax) -> Result<LauncherArguments> {
        LauncherArguments::parse_arguments(&line.split(' ').map(str::to_owned).collect::<Vec<_>>(), syntax)
    }

    #[test]
    fn classifies_srun_options() {
        let line = "-N2 --mpi=pmix -n 8 -c 4 --cpu-bind=cores --exact -w x -w n[0-1]";
        let arguments = parse_line(line, &srun::OPTION_SYNTAX).unwrap();
        assert_eq!(arguments.retained, ["--mpi=pmix", "-c", "4"]);
        assert_eq!(arguments.replaced, ["-N2", "--cpu-bind=cores", "--exact"]);
        assert_eq!((arguments.rank_count, arguments.host_list.as_deref()), (Some(8), Some("n[0-1]")));
    }

    #[test]
    fn classifies_open_mpi_options() {
        let line = "-x A=1 -np 4 --map-by node -hostfile h --mca btl self";
        let arguments = parse_line(line, &open_mpi::OPTION_SYNTAX).unwrap();
        assert_eq!(arguments.retained.join(" "), "-x A=1 --mca btl self");
        assert_eq!(arguments.without_rank_count.join(" "), "-x A=1 --map-by node -hostfile h --mca btl self");
        assert_eq!((arguments.rank_count, arguments.hostfile), (Some(4), Some("h".into())));
    }

    #[test]
    fn rejects_missing_or_invalid_rank_count() {
        for (line, expected_kind) in [("-np", ErrorKind::Syntax), ("-np four", ErrorKind::InvalidValue)] {
            assert_eq!(parse_line(line, &open_mpi::OPTION_SYNTAX).unwrap_err().get_kind(), expected_kind, "{line}");
        }
    }
}
