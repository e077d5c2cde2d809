//! CPU sets and thread affinity.

use std::{fmt, fs, io, ops::RangeInclusive, str::FromStr, thread};

use serde::{Deserialize, Serialize};

/// The exclusive upper bound of a CPU index. Linux supports at most 8,192 CPUs, and `cpu_set_t` only 1,024.
const MAX_CPUS: u32 = 16_384;
const WORD_BITS: u32 = libc::c_ulong::BITS;
type AffinityMask = [libc::c_ulong; (MAX_CPUS / WORD_BITS) as usize];

/// A set of CPUs by OS index. Its text form is the kernel's list format: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CpuSet(Vec<u32>);

/// The error for text that is not a valid CPU list.
#[derive(Debug, thiserror::Error)]
#[error("invalid CPU list `{0}`; expected indices or ascending ranges below {MAX_CPUS}, such as 0-3,8")]
pub struct CpuListError(String);

impl CpuSet {
    /// Returns the CPU indices in ascending order.
    pub fn as_slice(&self) -> &[u32] {
        &self.0
    }

    /// Iterates over the CPU indices in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    /// Returns the number of CPUs.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns whether the set has no CPUs.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether `cpu` is in the set.
    pub fn contains(&self, cpu: u32) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }

    /// Returns whether every CPU of the set is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.iter().all(|cpu| other.contains(cpu))
    }

    /// Returns the CPU affinity of the calling thread.
    pub fn get_thread_affinity() -> io::Result<Self> {
        let mut mask: AffinityMask = [0; _];
        // SAFETY: the kernel writes at most `size_of::<AffinityMask>()` bytes to `mask`.
        if unsafe { libc::sched_getaffinity(0, size_of::<AffinityMask>(), mask.as_mut_ptr().cast()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok((0..MAX_CPUS).filter(|cpu| mask[(cpu / WORD_BITS) as usize] >> (cpu % WORD_BITS) & 1 == 1).collect())
    }

    /// Sets the CPU affinity of the calling thread.
    ///
    /// The kernel silently drops CPUs outside the cpuset, so verify the result with [`Self::get_thread_affinity`].
    pub fn set_thread_affinity(&self) -> io::Result<()> {
        let mut mask: AffinityMask = [0; _];
        for cpu in self.iter().filter(|&cpu| cpu < MAX_CPUS) {
            mask[(cpu / WORD_BITS) as usize] |= 1 << (cpu % WORD_BITS);
        }
        // SAFETY: the kernel reads at most `size_of::<AffinityMask>()` bytes from `mask`.
        match unsafe { libc::sched_setaffinity(0, size_of::<AffinityMask>(), mask.as_ptr().cast()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Returns the CPUs that this process may bind to: its cpuset, without the isolated CPUs that are outside its
    /// current affinity.
    pub fn get_allowed_cpus() -> io::Result<Self> {
        // The kernel intersects a full mask with the cpuset, under cgroups v1 and v2. A separate thread makes the
        // request, so that the caller's affinity never changes.
        let query_cpuset = || {
            Self((0..MAX_CPUS).collect()).set_thread_affinity()?;
            Self::get_thread_affinity()
        };
        let query_thread = thread::Builder::new().spawn(query_cpuset)?;
        let cpuset = query_thread.join().map_err(|_| io::Error::other("the cpuset query thread panicked"))??;
        let isolated_list = fs::read_to_string("/sys/devices/system/cpu/isolated").unwrap_or_default();
        let isolated_cpus: Self = isolated_list.parse().unwrap_or_default();
        let affinity = Self::get_thread_affinity()?;
        Ok(cpuset.iter().filter(|&cpu| !isolated_cpus.contains(cpu) || affinity.contains(cpu)).collect())
    }
}

impl FromIterator<u32> for CpuSet {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut cpus: Vec<u32> = cpus.into_iter().collect();
        cpus.sort_unstable();
        cpus.dedup();
        Self(cpus)
    }
}

impl FromStr for CpuSet {
    type Err = CpuListError;

    fn from_str(list: &str) -> Result<Self, CpuListError> {
        let list = list.trim();
        let ranges: Option<Vec<_>> = list.split_terminator(',').map(parse_cpu_range).collect();
        Ok(ranges.ok_or_else(|| CpuListError(list.to_owned()))?.into_iter().flatten().collect())
    }
}

fn parse_cpu_range(text: &str) -> Option<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
    (first <= last && last < MAX_CPUS).then_some(first..=last)
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, range) in self.0.chunk_by(|a, b| a + 1 == *b).enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, range[0])?;
            if let [_, .., last] = range {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

impl From<CpuSet> for String {
    fn from(cpu_set: CpuSet) -> Self {
        cpu_set.to_string()
    }
}

impl TryFrom<String> for CpuSet {
    type Error = CpuListError;

    fn try_from(list: String) -> Result<Self, CpuListError> {
        list.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_and_formats_kernel_list_format() {
        let cpu_set: CpuSet = "8,0-3,2,10-11\n".parse().unwrap();
        assert_eq!(cpu_set.as_slice(), [0, 1, 2, 3, 8, 10, 11]);
        assert_eq!(cpu_set.to_string(), "0-3,8,10-11");
    }

    #[test]
    fn rejects_invalid_cpu_list() {
        for list in ["3-1", "a", "1,,2", "0-99999999"] {
            let message = list.parse::<CpuSet>().unwrap_err().to_string();
            assert!(message.starts_with(&format!("invalid CPU list `{list}`; expected")), "{message}");
        }
    }
}
