//! A member of a large sorted set and its score, in one allocation behind a thin pointer.
//!
//! The dict and the skiplist share each node, so it counts its handles, like an `Rc`. The layout is
//! the score, the count, one byte of length and the member: a member of up to 22 bytes fits in 32.
//! A longer length than the byte can hold follows it as a `usize`.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::slice;

use crate::{alloc_size, prefetch};

const HANDLES_AT: usize = size_of::<f64>();
const LENGTH_AT: usize = HANDLES_AT + 1;
const HEADER: usize = LENGTH_AT + 1;
/// In place of the length: the real one follows.
const LONG: u8 = u8::MAX;

/// A counted handle. It is neither `Send` nor `Sync`: all of a node's handles stay in one set.
pub struct Node(NonNull<u8>);

impl Node {
    pub fn new(member: &[u8], score: f64) -> Self {
        let layout = layout(member.len());
        // SAFETY: the layout is never empty.
        let Some(base) = NonNull::new(unsafe { alloc::alloc(layout) }) else {
            alloc::handle_alloc_error(layout)
        };
        let short_len = u8::try_from(member.len()).unwrap_or(LONG);
        // SAFETY: the layout is aligned for the score, and has room for the header, the long length
        // if there is one, and the member, which ends it.
        unsafe {
            base.cast::<f64>().write(score);
            base.add(HANDLES_AT).write(1);
            base.add(LENGTH_AT).write(short_len);
            if short_len == LONG {
                base.add(HEADER).cast::<usize>().write_unaligned(member.len());
            }
            let bytes = base.add(layout.size() - member.len());
            bytes.as_ptr().copy_from_nonoverlapping(member.as_ptr(), member.len());
        }
        Self(base)
    }

    #[inline]
    pub fn member(&self) -> &[u8] {
        // SAFETY: this reads what `new` wrote. Those bytes never change and outlive every handle.
        unsafe {
            let rest = self.0.add(HEADER);
            match self.0.add(LENGTH_AT).read() {
                LONG => slice::from_raw_parts(
                    rest.add(size_of::<usize>()).as_ptr(),
                    rest.cast::<usize>().read_unaligned(),
                ),
                len => slice::from_raw_parts(rest.as_ptr(), len.into()),
            }
        }
    }

    #[inline]
    pub fn score(&self) -> f64 {
        // SAFETY: the allocation is live and starts with an aligned score.
        unsafe { self.0.cast::<f64>().read() }
    }

    pub fn set_score(&self, score: f64) {
        // SAFETY: as in `score`. No reference to the score exists, and no other thread has a handle.
        unsafe { self.0.cast::<f64>().write(score) }
    }

    /// Whether both handles lead to one node. Reads neither.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    pub fn heap_bytes(&self) -> usize {
        alloc_size(layout(self.member().len()).size())
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.0.as_ptr());
    }

    /// Replaces the count of handles, and returns the new one.
    fn recount_handles(&self, change: impl FnOnce(u8) -> u8) -> u8 {
        // SAFETY: the count lies in the live allocation; as with the score, nothing else can see it.
        unsafe {
            let handles = self.0.add(HANDLES_AT);
            handles.write(change(handles.read()));
            handles.read()
        }
    }
}

impl Clone for Node {
    fn clone(&self) -> Self {
        self.recount_handles(|n| n.checked_add(1).expect("a node has only a few handles"));
        Self(self.0)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.recount_handles(|n| n - 1) == 0 {
            let layout = layout(self.member().len());
            // SAFETY: this was the last handle, and `new` allocated with the same layout.
            unsafe { alloc::dealloc(self.0.as_ptr(), layout) }
        }
    }
}

// SAFETY: every handle to a node is owned by the `Indexed` that made it, and none leaves the sorted
// set. A copy of the set makes new nodes. So the handles change threads together.
unsafe impl Send for super::indexed::Indexed {}

fn layout(member_len: usize) -> Layout {
    let long_len = if member_len < LONG.into() { 0 } else { size_of::<usize>() };
    Layout::from_size_align(HEADER + long_len + member_len, align_of::<f64>())
        .expect("a member is far smaller than the address space")
}
