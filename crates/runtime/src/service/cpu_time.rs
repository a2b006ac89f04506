//! How long each serving thread has had a CPU. Any thread can ask.

#![expect(unsafe_code, reason = "the C library has the threads' clocks")]

use std::sync::OnceLock;
use std::time::Duration;

use slotwise_config::MAX_SHARDS;
use slotwise_store::ShardId;

static CLOCKS: [OnceLock<libc::clockid_t>; MAX_SHARDS] = [const { OnceLock::new() }; _];

/// Says that the calling thread is this core's, for as long as the process lives.
pub(crate) fn register(core: ShardId) {
    let mut clock = 0;
    // SAFETY: the calling thread is alive, and `clock` may be written.
    if unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) } == 0 {
        CLOCKS[core.index()].get_or_init(|| clock);
    }
}

pub(crate) fn of(core: ShardId) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    if let Some(clock) = CLOCKS[core.index()].get() {
        // SAFETY: `time` may be written. If the call fails, it stays as it is.
        unsafe { libc::clock_gettime(*clock, &mut time) };
    }
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
