//! The 24 bits in which an entry records its use.

use crate::UnixMillis;

const MASK: u32 = (1 << 24) - 1;

/// The bits for an entry that is used at `now`: the time in seconds, wrapping around.
#[inline]
pub(crate) fn used_at(now: UnixMillis) -> u32 {
    (now.0 / 1000) as u32 & MASK
}

pub(crate) fn idle_seconds(usage: u32, now: UnixMillis) -> u32 {
    used_at(now).wrapping_sub(usage) & MASK
}
