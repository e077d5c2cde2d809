//! The output of Open MPI's monitoring component: a directory with one `PREFIX.RANK.prof` file for each rank.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use gamap_io::{Scanner, check_rank_count, files::parse_lossy_text_file, quote_text, scan_text, to_zero_based_index};
use gamap_model::{
    Error, ErrorKind, RankId, Result, Traffic, bail,
    traffic::{Flow, FlowKind, MAX_RANKS},
};

/// The contents of one rank's file.
#[derive(Debug, Default)]
pub struct Profile {
    /// The rank's point-to-point sends, the messages of its collectives, and its one-sided operations.
    pub flows: Vec<Flow>,
    /// A lower bound on the rank count of the run.
    pub rank_count: usize,
}

impl Profile {
    fn add_flow(&mut self, flow: Flow) {
        self.rank_count = self.rank_count.max(flow.sender.max(flow.receiver).to_usize() + 1);
        self.flows.push(flow);
    }
}

/// The profile files of a directory, by prefix and then by rank. Each prefix is one run.
pub(super) type ProfileFiles = BTreeMap<String, BTreeMap<RankId, PathBuf>>;

pub(super) fn find_runs(directory: &Path) -> Result<ProfileFiles> {
    let convert_error = |error| Error::from_io("cannot list the directory", error);
    let mut runs = ProfileFiles::new();
    for entry in fs::read_dir(directory).map_err(convert_error)? {
        let entry = entry.map_err(convert_error)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // An archive from macOS has an AppleDouble file, `._NAME`, for each file.
        if !name.starts_with("._")
            && let Some(stem) = name.strip_suffix(".prof")
            && let Some((prefix, rank)) = stem.rsplit_once('.')
            && let Ok(rank) = rank.parse()
        {
            runs.entry(prefix.to_owned()).or_default().insert(RankId::new(rank), entry.path());
        }
    }
    Ok(runs)
}

/// Reads the run whose prefix is `run_name`. Without a name, there must be exactly one run.
pub(super) fn read_run(runs: &ProfileFiles, run_name: Option<&str>) -> Result<Traffic> {
    let mut matching_runs = runs.iter().filter(|(prefix, _)| run_name.is_none_or(|name| name == *prefix));
    let (Some((prefix, files)), None) = (matching_runs.next(), matching_runs.next()) else {
        let (kind, problem) = match run_name {
            Some(name) => (ErrorKind::NotFound, format!("no monitoring run has the prefix {}", quote_text(name))),
            None => (ErrorKind::Ambiguous, format!("the directory contains {} monitoring runs", runs.len())),
        };
        let prefixes: Vec<String> = runs.keys().map(|prefix| quote_text(prefix).to_string()).collect();
        return Err(Error::new(kind, format_args!("{problem}; select one with --run: {}", prefixes.join(", "))));
    };
    let (mut rank_count, mut flows) = (0, Vec::new());
    for (rank, file) in files {
        let profile = parse_lossy_text_file(file, parse_profile)?;
        rank_count = profile.rank_count.max(rank_count).max(rank.to_usize() + 1);
        flows.extend(profile.flows);
    }
    if let Some(rank) = (0..rank_count).find(|&rank| !files.contains_key(&RankId::from_usize(rank))) {
        bail!(
            NotFound,
            "{prefix}.{rank}.prof is missing: found the files of {} of {rank_count} ranks; copy them here from every host",
            files.len()
        );
    }
    Traffic::new(rank_count, flows)
}

/// Parses one rank's file.
pub fn parse_profile(text: &str) -> Result<Profile> {
    scan_text(text, |scanner| {
        let mut profile = Profile::default();
        let mut has_last_section = false;
        while scanner.seek_token() {
            match scanner.expect_token("a row type")? {
                "E" => profile.add_flow(parse_flow(scanner, FlowKind::P2p)?),
                "I" => profile.add_flow(parse_flow(scanner, FlowKind::Collective)?),
                "S" => profile.add_flow(parse_flow(scanner, FlowKind::Rma)?),
                // A one-sided read: the data moves from the peer to this rank.
                "R" => {
                    let flow = parse_flow(scanner, FlowKind::Rma)?;
                    profile.add_flow(Flow { sender: flow.receiver, receiver: flow.sender, ..flow });
                }
                "#" => has_last_section |= scanner.next_token() == Some("COLLECTIVES"),
                "D" if scanner.next_token() == Some("MPI_COMM_WORLD") && scanner.next_token() == Some("procs:") => {
                    let world_size = scanner.next_token().map_or(1, |ranks| ranks.split(',').count());
                    profile.rank_count = profile.rank_count.max(check_rank_count(world_size as u64)?);
                }
                // These rows count collective calls, whose messages are already in the `I` rows.
                "C" | "D" | "O2A" | "A2O" | "A2A" => {}
                token if token.starts_with('#') => {}
                token => bail!(
                    Syntax,
                    "the row type is {}; expected one of Open MPI monitoring's E, I, S, R, C, D, O2A, A2O or A2A",
                    quote_text(token)
                ),
            }
            scanner.finish_line();
        }
        if !has_last_section {
            bail!(Syntax, "unexpected end of file; expected a `# COLLECTIVES` section (the file may be truncated)");
        }
        Ok(profile)
    })
}

/// Parses `SENDER RECEIVER N bytes N msgs`.
fn parse_flow(scanner: &mut Scanner, kind: FlowKind) -> Result<Flow> {
    Ok(Flow {
        sender: parse_rank(scanner, "the sender")?,
        receiver: parse_rank(scanner, "the receiver")?,
        kind,
        bytes: parse_count(scanner, "the byte count", "bytes")?,
        messages: parse_count(scanner, "the message count", "msgs")?,
    })
}

fn parse_rank(scanner: &mut Scanner, name: &str) -> Result<RankId> {
    to_zero_based_index(0, MAX_RANKS, scanner.expect_integer(name)?, name).map(RankId::new)
}

/// Parses an integer that is followed by `unit`.
fn parse_count(scanner: &mut Scanner, name: &str, unit: &str) -> Result<u64> {
    let count = scanner.expect_integer(name)?;
    let token = scanner.next_token().unwrap_or_default();
    if token != unit {
        bail!(Syntax, "the unit of {name} is {}; expected `{unit}`", quote_text(token));
    }
    Ok(count)
}
