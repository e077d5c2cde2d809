//! The GPUs that a process can use.

use std::{env, fs};

/// The variables that restrict a process to some GPUs, under CUDA, ROCm and Level Zero.
pub const GPU_VARIABLES: [&str; 5] =
    ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"];

/// Counts the GPUs that this process sees, without initializing a GPU runtime.
pub fn count_visible_gpus() -> u32 {
    // Slurm sets every vendor's variable, and a wrapper script then narrows only its own vendor's.
    let listed_counts = GPU_VARIABLES.iter().filter_map(|name| Some(count_listed_gpus(&env::var(name).ok()?)));
    listed_counts.min().unwrap_or_else(count_installed_gpus)
}

/// An empty list, a negative index and Slurm's `NoDevFiles` all hide every GPU.
fn count_listed_gpus(list: &str) -> u32 {
    let is_device = |entry: &&str| !entry.is_empty() && !entry.starts_with('-') && *entry != "NoDevFiles";
    list.split(',').map(str::trim).take_while(is_device).count() as u32
}

fn count_installed_gpus() -> u32 {
    let list_directory = |path| fs::read_dir(path).into_iter().flatten().flatten();
    let nvidia_count = list_directory("/dev")
        .filter(|entry| {
            let name = entry.file_name();
            name.to_str().and_then(|name| name.strip_prefix("nvidia")).is_some_and(|index| index.parse::<u32>().is_ok())
        })
        .count();
    // The topology of AMD's kernel driver also lists CPUs, with a GPU ID of 0.
    let amd_count = list_directory("/sys/class/kfd/kfd/topology/nodes")
        .filter(|entry| fs::read_to_string(entry.path().join("gpu_id")).is_ok_and(|id| id.trim() != "0"))
        .count();
    nvidia_count.max(amd_count) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_indices_and_uuids_up_to_first_invalid_entry() {
        for (list, expected) in
            [("0,1, 2", 3), ("GPU-8932f937,MIG-1c", 2), ("0.0,0.1", 2), ("0,-1,2", 1), ("", 0), ("NoDevFiles", 0)]
        {
            assert_eq!(count_listed_gpus(list), expected, "{list}");
        }
    }
}
