//! Open MPI's `mca_base_env_list`: the variables that its launcher forwards to other hosts.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use crate::runtime::settings;

const ENV_LIST_PARAMETER: &str = "mca_base_env_list";

/// A list of variables to forward, and the location where the launcher will read it.
pub struct EnvList {
    /// The tracer's entries, followed by the user's.
    pub value: OsString,
    /// The index of the argument to replace, if the user gave a list on the command line.
    pub argument_index: Option<usize>,
    /// The environment variable to set otherwise.
    pub variable: String,
}

/// Merges the tracer's variables with the user's list, which may be in `arguments`, the environment or a file.
pub fn build_env_list(is_version_4: bool, arguments: &[&OsStr]) -> EnvList {
    let files = list_parameter_files(arguments);
    let get_parameter = |name: &str| {
        get_explicit_parameter(arguments, name).or_else(|| files.iter().find_map(|file| read_parameter(file, name)))
    };
    let public_list = get_parameter(ENV_LIST_PARAMETER);
    // Open MPI 4 rejects the public list in combination with `-x`, and in combination with the internal list.
    let (suffix, user_list, delimiter) = if is_version_4 && public_list.is_none() {
        ("_internal", Some(read_tune_file_variables(arguments)), None)
    } else {
        ("", public_list, get_parameter(&format!("{ENV_LIST_PARAMETER}_delimiter")))
    };
    let names = settings::VARIABLES.into_iter().chain(["LD_PRELOAD"]).filter(|name| env::var_os(name).is_some());
    // The user's entries come last, so that they take precedence.
    let entries: Vec<_> = names.map(OsString::from).chain(user_list.filter(|list| !list.is_empty())).collect();
    EnvList {
        value: entries.join(&delimiter.unwrap_or(";".into())),
        argument_index: find_value_index(arguments, ENV_LIST_PARAMETER),
        variable: format!("OMPI_MCA_{ENV_LIST_PARAMETER}{suffix}"),
    }
}

/// Returns the index of `VALUE` in `--mca NAME VALUE`.
fn find_value_index(arguments: &[&OsStr], name: &str) -> Option<usize> {
    let is_mca_option = |option: &[u8]| option.starts_with(b"-") && option.ends_with(b"mca");
    let option_index =
        arguments.array_windows().position(|[option, key, _]| is_mca_option(option.as_bytes()) && *key == name)?;
    Some(option_index + 2)
}

/// Returns the value of an MCA parameter from the command line, or else from the environment.
fn get_explicit_parameter(arguments: &[&OsStr], name: &str) -> Option<OsString> {
    match find_value_index(arguments, name) {
        Some(index) => Some(arguments[index].to_owned()),
        None => env::var_os(format!("OMPI_MCA_{name}")),
    }
}

/// Returns the last value that `file` assigns to an MCA parameter.
fn read_parameter(file: &Path, name: &str) -> Option<OsString> {
    let text = fs::read_to_string(file).ok()?;
    let (_, value) = text.lines().filter_map(|line| line.split_once('=')).rfind(|(key, _)| key.trim() == name)?;
    Some(value.trim().trim_matches('"').into())
}

/// Returns the `-x` entries of Open MPI 4's `-tune` files. Open MPI stores them in the internal list, which the
/// tracer overrides.
fn read_tune_file_variables(arguments: &[&OsStr]) -> OsString {
    let mut entries = Vec::new();
    for file in list_option_files(["-tune", "--tune"], arguments) {
        let Ok(text) = fs::read_to_string(file) else { continue };
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let line_entries = line.split("-x ").skip(1).filter_map(|remainder| remainder.split(" -").next());
            entries.extend(line_entries.map(|entry| entry.trim().replace('"', "")));
        }
    }
    entries.join(";").into()
}

/// Returns the files in the comma-separated values of an option that has two `aliases`.
fn list_option_files(aliases: [&str; 2], arguments: &[&OsStr]) -> Vec<PathBuf> {
    let occurrences = arguments.array_windows().filter(|[option, _]| aliases.iter().any(|alias| option == alias));
    occurrences.filter_map(|[_, value]| value.to_str()).flat_map(|value| value.split(',')).map(PathBuf::from).collect()
}

/// Returns Open MPI's parameter files, in descending order of precedence.
fn list_parameter_files(arguments: &[&OsStr]) -> Vec<PathBuf> {
    let mut files = list_option_files(["-am", "--am"], arguments);
    match get_explicit_parameter(arguments, "mca_base_param_files") {
        Some(list) => files.extend(list.to_string_lossy().split([',', ':']).map(PathBuf::from)),
        None => files.extend(list_default_parameter_files()),
    }
    files
}

fn list_default_parameter_files() -> impl Iterator<Item = PathBuf> {
    let program = env::current_exe().unwrap_or_default();
    let system_directories = [
        Some(program.with_file_name("../etc")),
        // The configuration directories of Debian and Red Hat.
        program.starts_with("/usr/bin").then(|| "/etc/openmpi".into()),
        env::var_os("MPI_SYSCONFIG").map(PathBuf::from),
    ];
    let system_files = system_directories.into_iter().flatten().map(|path| path.join("openmpi-mca-params.conf"));
    env::home_dir().map(|home| home.join(".openmpi/mca-params.conf")).into_iter().chain(system_files)
}
