//! The user's cache directory. On a cluster it is normally in a home directory that the compute nodes share.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
};

use gamap_io::{Error, Result, bail};

/// Creates the cache subdirectory `category`, and returns the path of the entry for `key` in it.
pub(crate) fn prepare_entry_path(category: &str, key: &impl Hash) -> Result<PathBuf> {
    let configured_root = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|root| root.is_absolute());
    let Some(root) = configured_root.or_else(|| Some(env::home_dir()?.join(".cache"))) else {
        bail!(NotFound, "no home directory was found for the cache; set XDG_CACHE_HOME to an absolute path");
    };
    let directory = root.join("gamap").join(category);
    fs::create_dir_all(&directory).map_err(|error| {
        let message = "cannot create the cache directory (set XDG_CACHE_HOME to a directory that all hosts share)";
        Error::from_io(message, error).in_file(&directory)
    })?;
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    Ok(directory.join(format!("{:016x}", hasher.finish())))
}
