//! The command that the ranks execute, which may name several programs (MPMD).

use std::{
    ffi::{OsStr, OsString},
    path::{self, Path, PathBuf},
};

use gamap_io::{Result, bail};
use serde::{Deserialize, Serialize};

/// One program of a job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Program {
    pub rank_count: usize,
    /// The absolute path to execute, if it is not to be searched for on each host.
    pub executable: Option<OsString>,
    /// The program name as typed, followed by its arguments.
    pub argv: Vec<OsString>,
}

impl Program {
    /// Resolves the executable on the local host, so that hosts with a different `PATH` execute the same file.
    pub fn resolve_executable(&mut self) -> Result<()> {
        let name = self.argv.first().cloned().unwrap_or_default();
        let Some(executable) = find_executable(&name) else {
            bail!(
                NotFound,
                "program `{}` was not found; expected an executable file on the PATH or in the current directory",
                name.display()
            );
        };
        self.executable = Some(executable.into());
        Ok(())
    }
}

/// Parses `command` into at least one program.
///
/// The first program has `first_rank_count` ranks, or by default the remainder of `total_rank_count`.
pub(crate) fn parse_programs(
    command: &[OsString],
    first_rank_count: Option<usize>,
    total_rank_count: usize,
) -> Vec<Program> {
    let mut programs = split_command(command);
    let remainder = total_rank_count.saturating_sub(count_ranks(&programs));
    programs[0].rank_count = first_rank_count.unwrap_or(remainder.max(1));
    programs
}

/// Returns the sum of the programs' rank counts.
fn count_ranks(programs: &[Program]) -> usize {
    programs.iter().fold(0, |sum, program| sum.saturating_add(program.rank_count))
}

/// Splits `command` at each `: -n RANKS`, as `mpirun` does. Any other colon is an argument.
fn split_command(command: &[OsString]) -> Vec<Program> {
    let mut programs = vec![Program::default()];
    let mut remaining = command;
    while let [argument, tail @ ..] = remaining {
        remaining = tail;
        if let [option, count, next_command @ ..] = tail
            && argument == ":"
            && (option == "-n" || option == "-np")
            && !next_command.is_empty()
            && let Some(rank_count) = count.to_str().and_then(|count| count.parse().ok())
        {
            programs.push(Program { rank_count, ..Program::default() });
            remaining = next_command;
        } else if let Some(program) = programs.last_mut() {
            program.argv.push(argument.clone());
        }
    }
    programs
}

/// Searches the `PATH` and then, as launchers do, the current directory.
pub(crate) fn find_executable(name: &OsStr) -> Option<PathBuf> {
    let file = which::which(name).or_else(|_| which::which(Path::new(".").join(name))).ok()?;
    path::absolute(file).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_only_at_colon_followed_by_rank_count() {
        let command: Vec<OsString> = "a : x : -n 3 b -n 4 :".split(' ').map(OsString::from).collect();
        let programs = parse_programs(&command, None, 5);
        let actual: Vec<_> =
            programs.iter().map(|program| (program.rank_count, program.argv.join(" ".as_ref()))).collect();
        assert_eq!(actual, [(2, "a : x".into()), (3, "b -n 4 :".into())]);
    }
}
