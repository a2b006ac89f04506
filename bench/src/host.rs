//! What the benchmarks need of the machine: CPUs to pin to, CPU clocks and resident memory.

use std::time::Duration;

use anyhow::{Context, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::ClockId;
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Where a server and its load run.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// slotwise gets one shard for each.
    pub server_cpus: Vec<usize>,
    pub load_cpus: Vec<usize>,
    pub load_threads: usize,
    /// A load with a CPU to itself polls, so that the server does not pay for waking it.
    pub load_spins: bool,
}

impl Placement {
    /// The server on one CPU, and the load on another.
    pub fn apart() -> Result<Self> {
        let cpus = first_cpus(2)?;
        let (server_cpus, load_cpus) = (vec![cpus[0]], vec![cpus[1]]);
        Ok(Self { server_cpus, load_cpus, load_threads: 1, load_spins: true })
    }

    /// The server and the load on the same `count` CPUs.
    pub fn sharing(count: usize) -> Result<Self> {
        let cpus = first_cpus(count)?;
        let load_threads = count.div_ceil(2);
        Ok(Self { server_cpus: cpus.clone(), load_cpus: cpus, load_threads, load_spins: false })
    }

    /// A load's connections are for each two CPUs, so that a larger host is as busy. One stays one.
    pub fn connections(&self, usual: usize) -> usize {
        if usual == 1 { 1 } else { usual * self.load_cpus.len().max(2) / 2 }
    }

    /// The word that names this placement in a row's name.
    pub fn label(&self) -> String {
        format!("{}-shard", self.server_cpus.len())
    }
}

pub fn allowed_cpus() -> Result<Vec<usize>> {
    let set = sched_getaffinity(THIS_THREAD)?;
    Ok((0..CpuSet::count()).filter(|&cpu| set.is_set(cpu) == Ok(true)).collect())
}

fn first_cpus(count: usize) -> Result<Vec<usize>> {
    let cpus = allowed_cpus()?;
    let first = cpus.get(..count).with_context(|| format!("needs {count} CPUs, but has {cpus:?}"));
    Ok(first?.to_vec())
}

/// Confines the calling thread, and what it starts, to `cpus`.
pub fn pin(cpus: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
    sched_setaffinity(THIS_THREAD, &set).with_context(|| format!("pinning to CPUs {cpus:?}"))
}

/// Runs `work` confined to `cpus`.
pub fn pinned<T>(cpus: &[usize], work: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = allowed_cpus()?;
    pin(cpus)?;
    let result = work();
    pin(&before)?;
    result
}

pub fn thread_cpu_time() -> Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}

/// User and system time of all the threads of a process.
pub fn process_cpu_time(pid: u32) -> Result<Duration> {
    Ok(ClockId::pid_cpu_clock_id(Pid::from_raw(pid.try_into()?))?.now()?.into())
}

pub fn resident_bytes(pid: u32) -> Result<f64> {
    // The figure in `status` is an estimate; this one walks the page tables.
    rollup_bytes(pid, "Rss:")
}

/// The memory of a process and its children, with each shared page counted once in all (PSS).
pub fn proportional_bytes(pid: u32) -> Result<f64> {
    let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"))?;
    let own = rollup_bytes(pid, "Pss:")?;
    let others = children.split_whitespace().map(|child| rollup_bytes(child.parse()?, "Pss:"));
    // A child may have ended since it was listed.
    Ok(own + others.flatten().sum::<f64>())
}

/// The most that has been resident.
pub fn peak_bytes(pid: u32) -> Result<f64> {
    Ok(proc_field(pid, "status", "VmHWM:")? * 1024.0)
}

/// How often the threads of a process have gone to sleep: their voluntary context switches.
pub fn sleeps(pid: u32) -> Result<f64> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))?.flatten();
    let files = threads.map(|thread| format!("task/{}/status", thread.file_name().display()));
    files.map(|file| proc_field(pid, &file, "voluntary_ctxt_switches:")).sum()
}

fn rollup_bytes(pid: u32, field: &str) -> Result<f64> {
    Ok(proc_field(pid, "smaps_rollup", field)? * 1024.0)
}

/// The number after `field` in one of the kernel's files about a process.
pub fn proc_field(pid: u32, file: &str, field: &str) -> Result<f64> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let number = text.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next());
    Ok(number.with_context(|| format!("{file} has no {field}"))?.parse()?)
}

pub fn raise_descriptor_limit() -> Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}
