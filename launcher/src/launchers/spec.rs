//! The options, environment and files of one launcher invocation.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::wrapper::WrapperSettings;

/// The configuration that one launch passes to the launcher and the wrappers.
#[derive(Debug)]
pub(crate) struct LaunchSpec {
    /// The launcher's options, excluding the rank count.
    pub options: Vec<OsString>,
    /// Changes to the launcher's environment. `None` removes the variable.
    pub environment: Vec<(&'static str, Option<OsString>)>,
    /// The path and contents of each file that the options and variables refer to.
    pub files: Vec<(PathBuf, String)>,
    pub wrapper_settings: WrapperSettings,
    /// Whether several programs can be passed to the launcher separately, so that `MPI_APPNUM` distinguishes them.
    pub supports_mpmd: bool,
    /// Whether the launcher forwards its standard input to rank 0.
    pub forwards_stdin_to_rank_0: bool,
    /// The path of each file, without its extension.
    pub path_stem: PathBuf,
}

impl LaunchSpec {
    pub(super) fn new(options: &[String], rank_variable: &str, supports_mpmd: bool, path_stem: &Path) -> Self {
        Self {
            options: options.iter().map(OsString::from).collect(),
            environment: Vec::new(),
            files: Vec::new(),
            wrapper_settings: WrapperSettings::from_rank_variable(rank_variable),
            supports_mpmd,
            forwards_stdin_to_rank_0: true,
            path_stem: path_stem.to_owned(),
        }
    }

    pub fn add_options<S: Into<OsString>>(&mut self, options: impl IntoIterator<Item = S>) {
        self.options.extend(options.into_iter().map(Into::into));
    }

    pub(super) fn set_variable(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.environment.push((name, Some(value.into())));
    }

    pub(super) fn remove_variable(&mut self, name: &'static str) {
        self.environment.push((name, None));
    }

    /// Adds a file, and returns its path.
    pub(super) fn add_file(&mut self, extension: &str, contents: String) -> PathBuf {
        let path = self.path_stem.with_extension(extension);
        self.files.push((path.clone(), contents));
        path
    }

    /// Adds a hostfile, and `option` followed by its path.
    pub(super) fn add_hostfile_option(&mut self, option: &str, contents: String) {
        let path = self.add_file("hosts", contents);
        self.add_options([option.as_ref(), path.as_os_str()]);
    }
}
