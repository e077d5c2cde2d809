//! One invocation of a launcher, with its environment and the files that it reads.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fmt, fs,
    path::{Path, PathBuf},
    process::Command,
};

use gamap_io::{Error, Result};

use super::{LauncherOption, OptionRole, Segment};
use crate::shell::quote_shell_words;

/// A launcher's command line. Until it is modified, it reproduces the words that it was parsed from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LaunchCommand {
    pub executable: OsString,
    /// At least one program. The options of the first also apply to the whole launch.
    pub segments: Vec<Segment>,
    /// The variables to set, or to remove if the value is `None`.
    environment: BTreeMap<OsString, Option<OsString>>,
    /// The contents of the files that the command refers to.
    pub files: BTreeMap<PathBuf, String>,
}

impl LaunchCommand {
    pub fn new(executable: impl Into<OsString>, segments: Vec<Segment>) -> Self {
        Self { executable: executable.into(), segments, environment: BTreeMap::new(), files: BTreeMap::new() }
    }

    /// Creates a command whose arguments are not interpreted.
    pub fn from_words(executable: impl Into<OsString>, arguments: &[OsString]) -> Self {
        Self::new(executable, vec![Segment { options: Vec::new(), argv: arguments.to_vec() }])
    }

    pub fn iter_options(&self) -> impl Iterator<Item = &LauncherOption> {
        self.segments.iter().flat_map(|segment| &segment.options)
    }

    pub fn find_option(&self, roles: &[OptionRole]) -> Option<&LauncherOption> {
        self.iter_options().find(|option| roles.contains(&option.role))
    }

    /// Removes the options that `predicate` selects, and the files that they name.
    pub fn remove_options(&mut self, predicate: impl Fn(&LauncherOption) -> bool) {
        for segment in &mut self.segments {
            for option in segment.options.extract_if(.., |option| predicate(option)) {
                self.files.remove(Path::new(&option.value));
            }
        }
    }

    pub fn remove_roles(&mut self, roles: &[OptionRole]) {
        self.remove_options(|option| roles.contains(&option.role));
    }

    /// Adds a global option. It goes first, because Hydra requires global options to precede the others.
    pub fn add_option<S: AsRef<OsStr>>(&mut self, role: OptionRole, words: impl IntoIterator<Item = S>) {
        self.segments[0].options.insert(0, LauncherOption::new(role, words));
    }

    /// Adds a file, and an option whose value is its path.
    pub fn add_file_option(&mut self, role: OptionRole, option: &str, path: &Path, contents: String) {
        self.add_option(role, [option.as_ref(), path]);
        self.files.insert(path.to_owned(), contents);
    }

    /// States the rank count of each program whose options do not.
    pub fn add_rank_counts(&mut self, rank_counts: &[usize]) {
        for (segment, rank_count) in self.segments.iter_mut().zip(rank_counts) {
            if segment.options.iter().all(|option| option.role != OptionRole::RankCount) {
                let option = LauncherOption::new(OptionRole::RankCount, ["-n", &rank_count.to_string()]);
                let end = segment.options.iter().position(|option| option.words == ["--"]);
                segment.options.insert(end.unwrap_or(segment.options.len()), option);
            }
        }
    }

    pub fn set_variable(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.environment.insert(name.into(), Some(value.into()));
    }

    pub fn remove_variable(&mut self, name: &str) {
        if env::var_os(name).is_some() {
            self.environment.insert(name.into(), None);
        } else {
            self.environment.remove(OsStr::new(name));
        }
    }

    /// Moves the files in `directory` to paths that start with `file_stem`, and updates the references to them.
    pub fn relocate_files(&mut self, directory: &Path, file_stem: &Path) {
        let find_new_path = |path: &Path| Some(file_stem.with_added_extension(path.strip_prefix(directory).ok()?));
        let options = self.segments.iter_mut().flat_map(|segment| &mut segment.options);
        for word in options.flat_map(|option| &mut option.words).chain(self.environment.values_mut().flatten()) {
            if let Some(path) = find_new_path(word.as_ref()) {
                *word = path.into();
            }
        }
        let files = std::mem::take(&mut self.files).into_iter();
        self.files = files.map(|(path, contents)| (find_new_path(&path).unwrap_or(path), contents)).collect();
    }

    fn list_arguments(&self) -> Vec<&OsStr> {
        let mut arguments = Vec::new();
        for (index, segment) in self.segments.iter().enumerate() {
            arguments.extend((index > 0).then_some(OsStr::new(":")));
            let words = segment.options.iter().flat_map(|option| &option.words).chain(&segment.argv);
            arguments.extend(words.map(OsString::as_os_str));
        }
        arguments
    }

    /// Writes the files, and returns the command.
    pub fn prepare_command(&self) -> Result<Command> {
        for (path, contents) in &self.files {
            fs::write(path, contents).map_err(|error| Error::from_io("cannot write the file", error).in_file(path))?;
        }
        let mut command = Command::new(&self.executable);
        command.args(self.list_arguments());
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(command)
    }

    /// Formats the command for a shell.
    pub fn format_command_line(&self) -> String {
        let mut words: Vec<OsString> = Vec::from_iter((!self.environment.is_empty()).then(|| "env".into()));
        for (name, _) in self.environment.iter().filter(|(_, value)| value.is_none()) {
            words.extend(["-u".into(), name.clone()]);
        }
        for (name, value) in &self.environment {
            words.extend(value.as_ref().map(|value| [name.as_os_str(), value].join(OsStr::new("="))));
        }
        words.push(self.executable.clone());
        quote_shell_words(words.iter().map(OsString::as_os_str).chain(self.list_arguments()))
    }
}

/// The output of a dry run: the command line, and then each file.
impl fmt::Display for LaunchCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.format_command_line())?;
        for (path, contents) in &self.files {
            writeln!(f, "\n# {}", path.display())?;
            for line in contents.lines() {
                writeln!(f, "{}", line.trim_end())?;
            }
        }
        Ok(())
    }
}
