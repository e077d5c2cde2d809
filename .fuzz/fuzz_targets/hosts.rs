//! Fuzzes the parsers for hostfiles, Slurm host lists and CPU lists.
#![no_main]

use gamap_launcher::Allocation;

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = gamap_fuzz::with_file("hosts", text.as_bytes(), Allocation::from_hostfile);
    _ = gamap_formats::slurm::expand_host_list(text);
    _ = text.parse::<gamap_host::CpuSet>();
});
