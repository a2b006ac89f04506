//! The limit on open files.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Descriptors that are not clients': for listeners and files, and for each shard's rings.
const RESERVED: u64 = 32;
const RESERVED_PER_SHARD: u64 = 8;

/// Raises the limit so that `clients` fit, as far as it can be. Returns how many do.
pub(crate) fn make_room_for(clients: usize, shards: usize) -> usize {
    let reserved = RESERVED + RESERVED_PER_SHARD * shards as u64;
    let needed = clients as u64 + reserved;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (current, maximum) = (current.unwrap_or(u64::MAX), maximum.unwrap_or(u64::MAX));
    let raise = |limit: &u64| {
        let limits = Rlimit { current: Some(*limit), maximum: Some(maximum.max(*limit)) };
        *limit <= current || setrlimit(Resource::Nofile, limits).is_ok()
    };
    let limit = [needed, maximum.min(needed)].into_iter().find(raise).unwrap_or(current);
    limit.saturating_sub(reserved) as usize
}
