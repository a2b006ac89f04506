//! Memory straight from the kernel, in pieces the size of a huge page.

#![allow(unsafe_code)]

use std::alloc::{Layout, handle_alloc_error};
use std::ptr::{self, NonNull};

pub(crate) const CHUNK: usize = 2 << 20;

pub(crate) struct Chunk(NonNull<u8>);

// SAFETY: a chunk owns its mapping.
unsafe impl Send for Chunk {}

impl Chunk {
    /// Maps a chunk, aligned so that it can be one huge page.
    pub(crate) fn new() -> Self {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: this maps fresh memory, and unmaps only the ends of that mapping. Keeping the
        // highest aligned part lets the kernel join it to the chunk mapped before.
        unsafe {
            let mapping = libc::mmap(ptr::null_mut(), 2 * CHUNK, access, flags, -1, 0);
            if mapping == libc::MAP_FAILED {
                handle_alloc_error(Layout::new::<[u8; CHUNK]>());
            }
            let before = CHUNK - mapping.addr() % CHUNK;
            libc::munmap(mapping, before);
            if before < CHUNK {
                libc::munmap(mapping.byte_add(before + CHUNK), CHUNK - before);
            }
            Self(NonNull::new_unchecked(mapping.byte_add(before).cast()))
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.0
    }

    pub(crate) fn use_huge_pages(&self, huge: bool) {
        let advice = if huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: this advice changes no contents.
        unsafe { libc::madvise(self.0.as_ptr().cast(), CHUNK, advice) };
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the mapping is this chunk's own.
        unsafe { libc::munmap(self.0.as_ptr().cast(), CHUNK) };
    }
}
