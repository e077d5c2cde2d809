//! The CPU affinity that the process had when it was executed.
//!
//! GNU OpenMP binds the initial thread in its constructor, and the loader runs a preloaded library's constructor after
//! those of the program's libraries. But the loader relocates every library before it runs any constructor, so the
//! affinity is saved by the resolver of an indirect function (IFUNC). `-z initfirst` is no alternative: only one
//! library can have that flag, and before glibc 2.34 libpthread has it.

pub use platform::get_initial_affinity;

#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
mod platform {
    use std::{
        arch::global_asm,
        sync::atomic::{AtomicU64, Ordering::Relaxed},
    };

    use gamap_host::CpuSet;

    /// Linux supports at most 8,192 CPUs.
    const WORD_COUNT: usize = 8192 / u64::BITS as usize;

    /// The affinity mask. It stays empty if the system call fails.
    static MASK: [AtomicU64; WORD_COUNT] = [const { AtomicU64::new(0) }; _];

    // The resolver makes the system call itself, because no library is initialized yet. It returns the address of an
    // empty function. The `.init_array` entry is the relocation that makes the loader call the resolver.
    global_asm!(
        ".pushsection .text.commtrace_save_affinity, \"ax\", @progbits",
        ".type commtrace_save_affinity, @gnu_indirect_function",
        "commtrace_save_affinity:",
        "    endbr64",
        "    mov eax, {sched_getaffinity}",
        "    xor edi, edi",
        "    mov esi, {mask_bytes}",
        "    lea rdx, [rip + {mask}]",
        "    syscall",
        "    lea rax, [rip + 2f]",
        "    ret",
        "2:  endbr64",
        "    ret",
        ".popsection",
        ".pushsection .init_array, \"aw\", @init_array",
        ".balign 8",
        ".quad commtrace_save_affinity",
        ".popsection",
        sched_getaffinity = const libc::SYS_sched_getaffinity,
        mask_bytes = const WORD_COUNT * size_of::<u64>(),
        mask = sym MASK,
    );

    /// Returns the affinity before any constructor ran, or `None` if it is unknown.
    pub fn get_initial_affinity() -> Option<CpuSet> {
        let is_set = |cpu: &u32| MASK[(cpu / u64::BITS) as usize].load(Relaxed) >> (cpu % u64::BITS) & 1 == 1;
        let cpus: CpuSet = (0..WORD_COUNT as u32 * u64::BITS).filter(is_set).collect();
        (!cpus.is_empty()).then_some(cpus)
    }
}

#[cfg(not(all(target_arch = "x86_64", target_env = "gnu")))]
mod platform {
    /// Returns `None`, because this platform has no resolver.
    pub fn get_initial_affinity() -> Option<gamap_host::CpuSet> {
        None
    }
}
