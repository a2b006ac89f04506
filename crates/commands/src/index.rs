//! Indices into lists and sorted sets, which count from the end if negative.

use std::ops::Range;

/// The elements from `start` to `stop`, both included, that exist.
pub(crate) fn resolve_range(start: i64, stop: i64, len: usize) -> Range<usize> {
    let len = len as i64;
    let absolute = |index: i64| if index < 0 { index + len } else { index };
    let start = absolute(start).clamp(0, len);
    start as usize..absolute(stop).saturating_add(1).clamp(start, len) as usize
}
