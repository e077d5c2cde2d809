//! Whether a command line starts a job, or is a program to start once per rank.

use std::{ffi::OsString, fs::File, io::Read, path::Path};

use crate::{
    launchers::is_launcher_name,
    program::{MpiProgram, find_executable},
};

/// A longer script is read only up to this length.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// The shell words that can precede a command.
const COMMAND_PREFIXES: [&str; 8] = ["exec", "time", "env", "if", "then", "else", "do", "!"];

/// Returns whether `words` start a job themselves, so that they must not be started once per rank.
pub(super) fn is_launch_command(words: &[OsString], mpi_program: Option<&MpiProgram>) -> bool {
    /// Commands that run a program once, and have an option `-n` of their own.
    const PROCESS_WRAPPERS: [&str; 6] = ["nice", "ionice", "env", "timeout", "taskset", "numactl"];
    let is_mpi_program = |word: &OsString| {
        mpi_program.is_some_and(|program| program.executable.ends_with(word.to_string_lossy().trim_start_matches("./")))
    };
    let prefix = &words[..words.iter().position(is_mpi_program).unwrap_or(words.len())];
    let Some(first_word) = prefix.first() else { return false };
    let is_installed_launcher = |word: &OsString| is_launcher_name(word) && find_executable(word).is_some();
    // An unknown command that takes a rank count and then an MPI program is a site's own launcher.
    let takes_rank_count = prefix.len() < words.len()
        && !prefix.iter().any(|word| PROCESS_WRAPPERS.iter().any(|name| Path::new(word).ends_with(name)))
        && prefix.array_windows().any(|[option, value]| {
            ["-n", "-np", "--np", "--ntasks"].iter().any(|name| option == name)
                && value.to_str().is_some_and(|value| value.parse::<usize>().is_ok())
        });
    let is_launch_script = |word: &OsString| read_script(word).is_some_and(|script| runs_launcher(&script));
    let has_inline_launch =
        prefix.array_windows().any(|[option, script]| option == "-c" && runs_launcher(&script.to_string_lossy()));
    is_launcher_name(first_word)
        || prefix.iter().any(is_installed_launcher)
        || takes_rank_count
        || is_launch_script(first_word)
        || has_inline_launch
}

fn read_script(name: &OsString) -> Option<String> {
    let mut bytes = Vec::new();
    File::open(find_executable(name)?).ok()?.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes).ok()?;
    bytes.starts_with(b"#!").then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns whether a shell script has a launcher, or a variable such as `$MPIRUN`, in the position of a command.
fn runs_launcher(script: &str) -> bool {
    let is_launcher_command = |words: &[String]| {
        let mut words = words.iter().filter(|word| !word.contains('=') && !COMMAND_PREFIXES.contains(&word.as_str()));
        words.next().is_some_and(|word| is_launcher_name(word.to_lowercase().trim_matches(['$', '{', '}']).as_ref()))
    };
    script.lines().any(|line| {
        // The iterator ends at a comment, and at a quote or backslash that continues on the next line.
        let words: Vec<String> = shlex::Shlex::new(line).collect();
        words.split_inclusive(|word| word.ends_with([';', '&', '|'])).any(is_launcher_command)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launcher_counts_only_in_command_position() {
        for script in [
            "#!/bin/sh\nexec srun --mpi=pmix \"$@\"",
            "cd case; A=1 /usr/bin/mpirun.openmpi -n 4 \\\n ./solver",
            "module load mpi && time \"${MPIEXEC}\" ./solver",
        ] {
            assert!(runs_launcher(script), "{script}");
        }
        for script in ["# Start this with srun.\nexec \"$@\"", "echo 'no rank; mpirun is required'", "MPIRUN=srun"] {
            assert!(!runs_launcher(script), "{script}");
        }
    }
}
