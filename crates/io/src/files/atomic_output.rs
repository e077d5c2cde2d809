//! Replaces output files atomically, and checks their paths before the work starts.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Result, bail};

pub(super) const WRITE_BUFFER_BYTES: usize = 1 << 16;

/// How an output path is written.
enum Destination {
    /// A regular file, which is replaced by renaming `temporary_file` to `path`.
    Replace { temporary_file: NamedTempFile, path: PathBuf },
    /// A device, pipe or open descriptor, which a rename would destroy.
    Append,
}

/// Writes `file` so that a concurrent reader sees either the old or the complete new contents.
pub fn write_atomically(file: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let write_buffered = |output: &File| {
        let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, output);
        write(&mut writer)?;
        writer.flush()
    };
    let result = prepare_destination(file).and_then(|destination| match destination {
        Destination::Append => write_buffered(&File::options().append(true).open(file)?),
        Destination::Replace { temporary_file, path } => {
            write_buffered(temporary_file.as_file())?;
            temporary_file.persist(path)?;
            Ok(())
        }
    });
    result.map_err(|source| create_write_error(file, source))
}

/// Fails if [`write_atomically`] could not create `file`, so that a long search does not end in that error.
pub fn check_writable(file: &Path) -> Result<()> {
    prepare_destination(file).map_err(|source| create_write_error(file, source))?;
    Ok(())
}

/// Fails if an output would overwrite an input or another output.
pub fn check_output_paths(
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    let mut used_paths: Vec<PathBuf> = inputs.into_iter().filter_map(|file| resolve_path(file.as_ref()).ok()).collect();
    for output in outputs {
        let output = output.as_ref();
        // Several outputs may go to one device or pipe.
        if output.exists() && !output.is_file() {
            continue;
        }
        let path = resolve_path(output).map_err(|source| create_write_error(output, source))?;
        if used_paths.contains(&path) {
            bail!(
                Inconsistent,
                "output file {} is also an input or another output, and would be overwritten; choose a different path",
                output.display()
            );
        }
        used_paths.push(path);
    }
    Ok(())
}

fn resolve_path(file: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(file).or_else(|_| std::path::absolute(file))
}

fn prepare_destination(file: &Path) -> io::Result<Destination> {
    match fs::metadata(file) {
        Ok(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(metadata) if !metadata.is_file() || is_descriptor_path(file) => return Ok(Destination::Append),
        _ => {}
    }
    let path = resolve_path(file)?;
    // Unlike `tempfile_in`, this gives the usual mode (0666 less the umask), and keeps the random name out of errors.
    let temporary_file = tempfile::Builder::new()
        .prefix(".gamap")
        .make_in(path.parent().unwrap_or(&path), |temporary_path| File::create_new(temporary_path))?;
    Ok(Destination::Replace { temporary_file, path })
}

/// Whether `file` names an open file descriptor, which the shell may have opened in append mode.
fn is_descriptor_path(file: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|prefix| file.starts_with(prefix))
}

fn create_write_error(file: &Path, source: io::Error) -> Error {
    let message = match source.kind() {
        io::ErrorKind::NotFound => "cannot be written: its directory does not exist",
        _ => "cannot be written",
    };
    Error::from_io(message, source).in_file(file)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn failed_write_keeps_old_contents_and_removes_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("output");
        write_atomically(&file, |writer| writer.write_all(b"old")).unwrap();
        let result = write_atomically(&file, |writer| {
            writer.write_all(b"new")?;
            writer.flush()?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_eq!(result.unwrap_err().get_kind(), ErrorKind::Io);
        assert_eq!(fs::read_to_string(&file).unwrap(), "old");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }

    #[test]
    fn missing_directory_error_names_output_file_only() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("missing/output");
        let cause = "cannot be written: its directory does not exist: No such file or directory (os error 2)";
        assert_eq!(check_writable(&file).unwrap_err().to_string(), format!("{}: {cause}", file.display()));
    }
}
