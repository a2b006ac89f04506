//! What allocations really cost, and the one-word pointers that values are made of.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::{fmt, slice};

/// jemalloc's page where the kernel's is the usual one, and the largest size that has a class.
const PAGE: usize = 4096;
const MAX_CLASS: usize = 8 * PAGE;

/// The bytes that the allocator sets aside for a request of `size`: jemalloc's classes are 8,
/// the multiples of 16 up to 128, and then four to each doubling. Beyond them it takes whole pages.
#[inline]
pub const fn alloc_size(size: usize) -> usize {
    match size {
        0 => 0,
        1..=8 => 8,
        9..=128 => size.next_multiple_of(16),
        129..=MAX_CLASS => size.next_multiple_of(1 << ((size - 1).ilog2() - 2)),
        _ => size.next_multiple_of(PAGE),
    }
}

/// Asks the CPU to start loading `address`, which need not be valid.
#[inline]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults, and changes no state.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
}

/// A `Box` that is aligned to four bytes, as the other pointers in a collection are. An enum of
/// them then takes twelve bytes, and a [`crate::Value`] sixteen.
#[repr(C, packed(4))]
#[derive(Default)]
pub(crate) struct PackedBox<T>(Box<T>);

impl<T> PackedBox<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Box::new(value))
    }
}

#[expect(clippy::explicit_auto_deref, reason = "the box itself is not aligned")]
impl<T> Deref for PackedBox<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &*self.0
    }
}

#[expect(clippy::explicit_auto_deref, reason = "the box itself is not aligned")]
impl<T> DerefMut for PackedBox<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut *self.0
    }
}

impl<T: Clone> Clone for PackedBox<T> {
    fn clone(&self) -> Self {
        Self::new(T::clone(self))
    }
}

impl<T: fmt::Debug> fmt::Debug for PackedBox<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, out)
    }
}

/// Like `Box<[u8]>`, but with the length inside the allocation, so that a table of them is half
/// the size. The length takes one byte, or nine from 255 on.
#[repr(C, packed(4))]
pub struct ThinBytes(NonNull<u8>);

// SAFETY: it owns its allocation, as a `Box<[u8]>` does.
unsafe impl Send for ThinBytes {}
// SAFETY: shared references only read.
unsafe impl Sync for ThinBytes {}

const LONG: u8 = u8::MAX;

const fn prefix_len(len: usize) -> usize {
    if len < LONG as usize { 1 } else { 1 + size_of::<usize>() }
}

fn layout(len: usize) -> Layout {
    Layout::array::<u8>(prefix_len(len) + len).expect("the bytes exist, so their size is valid")
}

impl ThinBytes {
    pub fn new(bytes: &[u8]) -> Self {
        Self::concat(&[bytes])
    }

    /// The parts, one after the other.
    #[inline]
    pub fn concat(parts: &[&[u8]]) -> Self {
        Self::assemble(parts, 0, &[])
    }

    /// A copy in which `len` zeros stand in the place of `range`.
    #[inline]
    pub fn with_gap(&self, range: Range<usize>, len: usize) -> Self {
        Self::assemble(&[&self[..range.start]], len, &self[range.end..])
    }

    /// The parts, then so many zeros, then `tail`.
    #[inline]
    fn assemble(parts: &[&[u8]], zeros: usize, tail: &[u8]) -> Self {
        let len = parts.iter().fold(zeros.strict_add(tail.len()), |len, part| len + part.len());
        let layout = layout(len);
        // SAFETY: the layout is not empty, and has room for the prefix and all `len` bytes.
        unsafe {
            let Some(start) = NonNull::new(alloc::alloc(layout)) else {
                alloc::handle_alloc_error(layout)
            };
            start.write(len.min(LONG.into()) as u8);
            if prefix_len(len) > 1 {
                start.add(1).cast::<usize>().write_unaligned(len);
            }
            let mut end = start.add(prefix_len(len));
            for part in parts {
                end.as_ptr().copy_from_nonoverlapping(part.as_ptr(), part.len());
                end = end.add(part.len());
            }
            end.write_bytes(0, zeros);
            end.add(zeros).as_ptr().copy_from_nonoverlapping(tail.as_ptr(), tail.len());
            Self(start)
        }
    }

    #[inline]
    fn contents(&self) -> (*mut u8, usize) {
        // SAFETY: `assemble` wrote the prefix that this reads.
        unsafe {
            let len = match self.0.read() {
                LONG => self.0.add(1).cast::<usize>().read_unaligned(),
                short => short.into(),
            };
            (self.0.add(prefix_len(len)).as_ptr(), len)
        }
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        alloc_size(prefix_len(self.len()) + self.len())
    }
}

impl Deref for ThinBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let (start, len) = self.contents();
        // SAFETY: `assemble` initialised these bytes, and `self` owns them.
        unsafe { slice::from_raw_parts(start, len) }
    }
}

impl DerefMut for ThinBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        let (start, len) = self.contents();
        // SAFETY: as in `deref`; the prefix is not part of the slice.
        unsafe { slice::from_raw_parts_mut(start, len) }
    }
}

impl Drop for ThinBytes {
    fn drop(&mut self) {
        // SAFETY: `assemble` allocated it with the layout for this length.
        unsafe { alloc::dealloc(self.0.as_ptr(), layout(self.len())) }
    }
}

impl Clone for ThinBytes {
    fn clone(&self) -> Self {
        Self::new(self)
    }
}

impl fmt::Debug for ThinBytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", self.escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_up_to_their_class() {
        let sizes = [0, 5, 9, 128, 129, 256, 257, 5136].map(alloc_size);
        assert_eq!(sizes, [0, 8, 16, 128, 160, 256, 320, 6144]);
        assert_eq!([16_385, 32_769, 100_000].map(alloc_size), [20_480, 36_864, 102_400]);
    }

    #[test]
    fn thin_bytes_keep_any_length() {
        for len in [0, 1, 253, 254, 255, 70_000] {
            let bytes = ThinBytes::concat(&[b"k", &vec![7; len]]);
            assert_eq!(*bytes.clone(), [&b"k"[..], &vec![7; len]].concat());
        }
    }
}
