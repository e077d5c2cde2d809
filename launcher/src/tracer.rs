//! The path of libcommtrace.so, and the environment of a traced run.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{self, Path, PathBuf},
};

use gamap_io::{Error, Result, bail, files::write_atomically};

use crate::{cache, process::get_executable_path};

const LIBRARY_NAME: &str = "libcommtrace.so";
const DUMP_DIRECTORY_VARIABLE: &str = "COMMTRACE_DIR";

/// Returns the path of the library that is installed with this executable, or else extracts `embedded_library`.
pub(crate) fn locate_library(embedded_library: &[u8]) -> Result<PathBuf> {
    let executable = get_executable_path()?;
    let candidates = ["", "../lib"].map(|directory| executable.with_file_name(directory).join(LIBRARY_NAME));
    match candidates.iter().filter_map(|file| file.canonicalize().ok()).find(|file| is_preloadable(file)) {
        Some(installed_library) => Ok(installed_library),
        None if embedded_library.is_empty() => bail!(
            NotFound,
            "{LIBRARY_NAME} is not next to {}, and a development build does not embed it; run `cargo build`",
            executable.display()
        ),
        // The path is content-addressed, so that an upgrade never replaces the library of a running job.
        None => extract_library(embedded_library, &cache::prepare_entry_path("tracers", &embedded_library)?),
    }
}

/// The loader splits `LD_PRELOAD` at spaces and colons, and supports no quoting.
fn is_preloadable(file: &Path) -> bool {
    !file.to_string_lossy().contains([' ', ':'])
}

fn extract_library(embedded_library: &[u8], directory: &Path) -> Result<PathBuf> {
    let file = directory.join(LIBRARY_NAME);
    if !is_preloadable(&file) {
        bail!(
            InvalidValue,
            "the tracer path `{}` contains a space or a colon, which LD_PRELOAD does not support; \
             set XDG_CACHE_HOME to another directory",
            file.display()
        );
    }
    if !fs::read(&file).is_ok_and(|contents| contents == embedded_library) {
        fs::create_dir_all(directory)
            .map_err(|error| Error::from_io("cannot create the directory", error).in_file(directory))?;
        write_atomically(&file, |writer| writer.write_all(embedded_library))?;
    }
    Ok(file)
}

/// Returns the tracer's variables. The wrapper sets them, because not every launcher forwards the environment.
pub(crate) fn collect_environment() -> Result<Vec<(OsString, OsString)>> {
    let directory = env::var_os(DUMP_DIRECTORY_VARIABLE).filter(|value| !value.is_empty()).unwrap_or("dumps".into());
    let directory = path::absolute(&directory)
        .map_err(|error| Error::from_io(format!("cannot resolve the dump directory {}", directory.display()), error))?;
    let other_variables = env::vars_os()
        .filter(|(name, _)| name != DUMP_DIRECTORY_VARIABLE && name.as_encoded_bytes().starts_with(b"COMMTRACE_"));
    Ok(other_variables.chain([(DUMP_DIRECTORY_VARIABLE.into(), directory.into())]).collect())
}

#[cfg(test)]
mod tests {
    use gamap_io::ErrorKind;

    use super::*;

    #[test]
    fn extraction_replaces_truncated_library() {
        let cache = tempfile::tempdir().unwrap();
        let directory = cache.path().join("entry");
        let file = extract_library(b"library", &directory).unwrap();
        fs::write(&file, "lib").unwrap();
        assert_eq!(extract_library(b"library", &directory).unwrap(), file);
        assert_eq!(fs::read(file).unwrap(), b"library");
    }

    #[test]
    fn extraction_rejects_path_with_space() {
        let cache = tempfile::tempdir().unwrap();
        let error = extract_library(b"library", &cache.path().join("my home")).unwrap_err();
        assert_eq!(error.get_kind(), ErrorKind::InvalidValue);
        assert!(error.to_string().contains("my home/libcommtrace.so` contains a space"), "{error}");
    }
}
