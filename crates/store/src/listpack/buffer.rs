//! An exact-size allocation behind a one-word pointer.
//!
//! Invariant: the pointer owns `len` initialised bytes from the global allocator, aligned to one,
//! and the first four are `len` itself, little-endian. No safe method can write to those four.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::slice;

/// The bytes at the front that hold the length.
pub(super) const PREFIX: usize = size_of::<u32>();

#[repr(C, packed(4))]
pub(super) struct Buffer(NonNull<u8>);

// SAFETY: a buffer is the only owner of plain bytes, as a `Box<[u8]>` is.
unsafe impl Send for Buffer {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Buffer {}

fn layout(len: usize) -> Layout {
    assert!((PREFIX..=u32::MAX as usize).contains(&len), "a listpack of {len} bytes");
    Layout::array::<u8>(len).expect("a length that fits in 32 bits")
}

impl Buffer {
    /// A length prefix followed by `parts`.
    pub(super) fn concat(parts: &[&[u8]]) -> Self {
        let len = parts.iter().fold(PREFIX, |len, part| len.strict_add(part.len()));
        let mut bytes = Vec::with_capacity(layout(len).size());
        bytes.extend_from_slice(&(len as u32).to_le_bytes());
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        Self(NonNull::from(Box::leak(bytes.into_boxed_slice())).cast())
    }

    #[inline]
    fn len(&self) -> usize {
        // SAFETY: the allocation starts with four initialised bytes.
        u32::from_le_bytes(unsafe { self.0.cast().read() }) as usize
    }

    /// All the bytes, the prefix included.
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the pointer owns `len` initialised bytes.
        unsafe { slice::from_raw_parts(self.0.as_ptr(), self.len()) }
    }

    /// The bytes from offset `start` on, which lies past the prefix.
    #[inline]
    pub(super) fn tail_mut(&mut self, start: usize) -> &mut [u8] {
        assert!(start >= PREFIX);
        // SAFETY: the pointer owns `len` initialised bytes, and `self` is borrowed exclusively.
        let bytes = unsafe { slice::from_raw_parts_mut(self.0.as_ptr(), self.len()) };
        &mut bytes[start..]
    }

    /// Replaces `range` with `len` bytes of no particular value, and returns them to be filled.
    #[inline]
    pub(super) fn splice(&mut self, range: Range<usize>, len: usize) -> &mut [u8] {
        let (old, removed) = (self.len(), self.bytes()[range.clone()].len());
        if len != removed {
            let new = old - removed + len;
            if new > old {
                self.resize(new);
            }
            self.tail_mut(range.start).copy_within(removed..old - range.start, len);
            if new < old {
                self.resize(new);
            }
        }
        &mut self.tail_mut(range.start)[..len]
    }

    fn resize(&mut self, new: usize) {
        let (old, new_layout) = (self.len(), layout(new));
        // SAFETY: the pointer was allocated with the layout of `old`, and `new` is a valid size.
        let moved = unsafe { alloc::realloc(self.0.as_ptr(), layout(old), new) };
        self.0 = NonNull::new(moved).unwrap_or_else(|| alloc::handle_alloc_error(new_layout));
        // SAFETY: both writes fall within the `new` bytes now owned, and restore the invariant.
        unsafe {
            self.0.cast().write((new as u32).to_le_bytes());
            if new > old {
                self.0.add(old).write_bytes(0, new - old);
            }
        }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::concat(&[&self.bytes()[PREFIX..]])
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the pointer was allocated with this layout, and is not used again.
        unsafe { alloc::dealloc(self.0.as_ptr(), layout(self.len())) }
    }
}
