//! jemalloc's options and controls. The binary makes it the global allocator.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use slotwise_engine::Usage;
use tikv_jemalloc_ctl::{epoch, stats};
use tikv_jemalloc_sys::{mallctl, malloc_stats_print};

/// jemalloc reads this as it starts. Pages go back to the kernel once they have been free for a
/// second. Large allocations are not shifted by a random offset, which costs each a page.
#[unsafe(export_name = "_rjem_malloc_conf")]
static OPTIONS: &u8 = &b"max_background_threads:1,dirty_decay_ms:1000,\
    muzzy_decay_ms:0,cache_oblivious:false\0"[0];

/// The allocator's part of [`Usage`].
pub(crate) fn usage() -> Usage {
    // The statistics are a copy, which this refreshes.
    let _ = epoch::advance();
    Usage {
        allocated: stats::allocated::read().unwrap_or(0),
        active: stats::active::read().unwrap_or(0),
        held: stats::resident::read().unwrap_or(0),
        ..Usage::default()
    }
}

/// Runs a control that takes a flag, a number or nothing. It fails only where there is nothing to do.
fn control<T: Copy>(name: &CStr, mut given: Option<T>) {
    let (value, len) = given.as_mut().map_or((null_mut(), 0), |it| (it as *mut T, size_of::<T>()));
    // SAFETY: `value` is null or has `len` bytes, which jemalloc checks against the control's type.
    unsafe { mallctl(name.as_ptr(), null_mut(), null_mut(), value.cast(), len) };
}

/// Starts the thread that returns free pages, so an idle server shrinks and no core waits for the
/// kernel. It runs on the CPUs that the caller may use.
pub(crate) fn start_purging() {
    control(c"background_thread", Some(true));
}

/// Turns the calling thread's cache on or off.
pub(crate) fn set_cache(is_on: bool) {
    control(c"thread.tcache.enabled", Some(is_on));
}

/// Makes the calling thread allocate from the first arena. Each has one of its own otherwise, and
/// then the room that eviction makes in one shard's values is of no use to another's.
pub(crate) fn use_common_arena() {
    control(c"thread.arena", Some(0_u32));
}

/// Empties the calling thread's cache, each item of which keeps its pages in use.
pub(crate) fn flush_cache() {
    control::<()>(c"thread.tcache.flush", None);
}

pub(crate) fn purge() {
    flush_cache();
    // 4096 is MALLCTL_ARENAS_ALL.
    control::<()>(c"arena.4096.purge", None);
}

pub(crate) fn report() -> Vec<u8> {
    unsafe extern "C" fn append(report: *mut c_void, text: *const c_char) {
        // SAFETY: jemalloc passes the pointer that it was given below, and a C string.
        unsafe { (*report.cast::<Vec<u8>>()).extend(CStr::from_ptr(text).to_bytes()) }
    }
    let mut report = Vec::new();
    // SAFETY: `report` outlives the call. `a` leaves out the single arenas, which may be hundreds.
    unsafe { malloc_stats_print(Some(append), (&raw mut report).cast(), c"a".as_ptr()) };
    report
}
