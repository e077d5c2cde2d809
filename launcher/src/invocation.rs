//! A complete launcher command with its files, which can be printed, spawned or executed.

use std::{
    convert::Infallible,
    ffi::{OsStr, OsString},
    fmt, fs,
    os::unix::{fs::FileTypeExt, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use gamap_io::{Error, Result};

use crate::{
    allocation::Allocation,
    launchers::{LaunchSpec, ResolvedLauncher},
    layout::RankLayout,
    logging::log_message,
    process::{InternalMode, create_launcher_error},
    program::{RankCommand, count_ranks},
    shell::quote_shell_words,
    wrapper::JobFile,
};

/// One invocation of a launcher, which starts a wrapper for each rank.
pub(crate) struct Invocation {
    executable: PathBuf,
    spec: LaunchSpec,
    job: JobFile,
    job_path: PathBuf,
}

impl Invocation {
    /// Creates an invocation that binds each rank as in `layout`. Its file paths are `path_stem` plus an extension.
    pub fn with_layout(
        launcher: &ResolvedLauncher,
        layout: RankLayout,
        command: RankCommand,
        path_stem: &Path,
    ) -> Result<Self> {
        let spec = launcher.create_placed_spec(layout, command.programs.len() > 1, path_stem);
        let mut invocation = Self::new(launcher, spec, command)?;
        let rank_table = invocation.job.build_rank_table(layout);
        invocation.spec.files.push((JobFile::get_table_path(&invocation.job_path), rank_table));
        Ok(invocation)
    }

    /// Creates an invocation with the launcher's own placement, on `hosts` if given.
    pub fn with_default_placement(
        launcher: &ResolvedLauncher,
        hosts: Option<&Allocation>,
        command: RankCommand,
        path_stem: &Path,
    ) -> Result<Self> {
        Self::new(launcher, launcher.create_default_spec(hosts, command.programs.len() > 1, path_stem), command)
    }

    fn new(launcher: &ResolvedLauncher, mut spec: LaunchSpec, command: RankCommand) -> Result<Self> {
        let job_path = spec.path_stem.with_extension("json");
        let wrapper_command = InternalMode::Wrapper.build_command_line(&job_path)?;
        let mut rank_counts: Vec<usize> = command.programs.iter().map(|program| program.rank_count).collect();
        if rank_counts.len() > 1 && !spec.supports_mpmd {
            log_message!(
                "the {} programs start as one application, so all have the same MPI_APPNUM",
                rank_counts.len()
            );
            rank_counts = vec![count_ranks(&command.programs)];
        }
        for (index, rank_count) in rank_counts.iter().enumerate() {
            if index > 0 {
                spec.add_options([":"]);
            }
            spec.add_options(["-n", &rank_count.to_string()]);
            spec.add_options(&wrapper_command);
        }
        let job = JobFile::new(spec.wrapper_settings.clone(), command);
        Ok(Self { executable: launcher.executable.clone(), spec, job, job_path })
    }

    /// Returns whether standard input is a file or pipe that the launcher would forward to a rank other than 0.
    pub fn is_stdin_misdirected(&self) -> bool {
        let has_input = fs::metadata("/dev/stdin").is_ok_and(|metadata| !metadata.file_type().is_char_device());
        has_input && !self.spec.forwards_stdin_to_rank_0
    }

    /// Writes the files, and returns the launcher command.
    pub fn prepare_command(&self) -> Result<Command> {
        let job_json = serde_json::to_string(&self.job)
            .map_err(|error| Error::from_io("cannot serialize the job file", error.into()).in_file(&self.job_path))?;
        for (path, contents) in self.spec.files.iter().chain([&(self.job_path.clone(), job_json)]) {
            fs::write(path, contents).map_err(|error| Error::from_io("cannot write the file", error).in_file(path))?;
        }
        let mut command = Command::new(&self.executable);
        command.args(&self.spec.options);
        for (name, value) in &self.spec.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }

    /// Replaces this process with the launcher. Returns only on failure.
    pub fn execute_launcher(&self) -> Result<Infallible> {
        let mut command = self.prepare_command()?;
        let error = command.exec();
        Err(create_launcher_error(&command, error))
    }

    /// Returns the launcher's command line, prefixed with `env` if it changes the environment.
    fn format_command_line(&self) -> String {
        let environment = &self.spec.environment;
        let mut arguments: Vec<OsString> = Vec::new();
        if !environment.is_empty() {
            arguments.push("env".into());
        }
        // `env` requires its options before the assignments.
        for (name, _) in environment.iter().filter(|(_, value)| value.is_none()) {
            arguments.extend(["-u".into(), name.into()]);
        }
        arguments.extend(environment.iter().filter_map(|(name, value)| Some(format_assignment(name, value.as_ref()?))));
        arguments.push(self.executable.clone().into());
        quote_shell_words(arguments.iter().chain(&self.spec.options))
    }
}

fn format_assignment(name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> OsString {
    [name.as_ref(), value.as_ref()].join("=".as_ref())
}

/// The output of `--dry-run`: the launcher command, the command of each program's ranks, and the files.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.format_command_line())?;

        let RankCommand { programs, environment, preload_library } = &self.job.command;
        let preload = preload_library.iter().map(|library| format_assignment("LD_PRELOAD", library));
        let assignments: Vec<_> =
            preload.chain(environment.iter().map(|(name, value)| format_assignment(name, value))).collect();
        writeln!(f, "# {}", self.job_path.display())?;
        for program in programs {
            writeln!(
                f,
                "{} ranks run: {}",
                program.rank_count,
                quote_shell_words(assignments.iter().chain(&program.argv))
            )?;
        }
        for (path, contents) in &self.spec.files {
            writeln!(f, "\n# {}", path.display())?;
            for line in contents.lines() {
                writeln!(f, "{}", line.trim_end())?;
            }
        }
        Ok(())
    }
}
