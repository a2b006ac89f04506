//! How many shards there are, and on which CPUs they run.

use std::num::NonZero;

use glommio::Placement;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use slotwise_config::{MAX_SHARDS, Settings};

use crate::StartError;

/// Confines the process to `server-cpulist`, and gives each shard's placement. Threads are pinned
/// only when there is one for each CPU: fewer would collide with those of other servers.
pub(crate) fn place_shards(settings: &Settings) -> Result<Vec<Placement>, StartError> {
    let listed = settings.server_cpulist.cpus();
    if !listed.is_empty() {
        let mut set = CpuSet::new();
        listed.iter().filter(|cpu| **cpu < CpuSet::MAX_CPU).for_each(|cpu| set.set(*cpu));
        sched_setaffinity(None, &set).map_err(|error| {
            format!(
                "cannot run on the CPUs of `server-cpulist`: {error}; list ones that it may use"
            )
        })?;
    }
    let allowed = sched_getaffinity(None).unwrap_or_default();
    let cpus: Vec<usize> = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu)).collect();
    let shards = match settings.shards {
        // This follows the affinity mask and the cgroup's quota.
        0 => std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_SHARDS),
        shards => shards,
    };
    Ok(match shards == cpus.len() {
        true => cpus.into_iter().map(Placement::Fixed).collect(),
        false => vec![Placement::Unbound; shards],
    })
}
