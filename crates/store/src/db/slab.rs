//! Memory for entries, addressed by 32-bit handles.
//!
//! Chunks of 2 MiB come from the kernel, and are cut into pages of 64 KiB. A page holds blocks
//! of one size, a multiple of 8 bytes, so a block carries no overhead and little rounding.

#![allow(unsafe_code)]

mod compact;

use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::chunk::{CHUNK, Chunk};

pub(super) const MAX_BLOCK: usize = 1024;
const UNIT: usize = 8;
const PAGE: usize = 64 << 10;
const UNITS_PER_PAGE: usize = PAGE / UNIT;
const PAGES_PER_CHUNK: usize = CHUNK / PAGE;
/// Empty pages kept for reuse; further ones go back to the kernel.
const SPARE_PAGES: usize = 16;
const NO_PAGE: u32 = u32::MAX;
const NO_BLOCK: u16 = u16::MAX;

/// The most that the pages of one database on one shard can take, since handles reach no further.
pub const MAX_PAGE_BYTES: usize = UNIT << u32::BITS;

/// A block's offset into the slab's chunks, in units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Handle(u32);

impl Handle {
    pub(crate) fn page(self) -> u32 {
        self.0 / UNITS_PER_PAGE as u32
    }
}

/// A time in which one slab frees nothing, so that its handles keep their meaning.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Era {
    slab: NonZeroU64,
    frees: u64,
}

impl Default for Era {
    /// The first of a new slab.
    fn default() -> Self {
        static SLABS: AtomicU64 = AtomicU64::new(0);
        Self { slab: NonZeroU64::MIN.saturating_add(SLABS.fetch_add(1, Relaxed)), frees: 0 }
    }
}

#[derive(Clone, Copy, Default)]
struct Page {
    /// The size of its blocks, in units.
    class: u16,
    live: u16,
    /// A freed block, which holds the offset of the next.
    freed: u16,
    /// Where the part that was never used begins.
    fresh: u16,
    /// Its neighbours in the list of its class's pages that have room.
    previous: u32,
    next: u32,
}

impl Page {
    fn is_full(&self) -> bool {
        self.freed == NO_BLOCK && usize::from(self.fresh + self.class) > UNITS_PER_PAGE
    }
}

#[derive(Default)]
pub(super) struct Slab {
    chunks: Vec<Chunk>,
    pages: Vec<Page>,
    /// For each class, the first page that has room.
    open: Vec<u32>,
    /// Empty pages, still resident.
    spare: Vec<u32>,
    /// Empty pages that went back to the kernel.
    released: Vec<u32>,
    used_bytes: usize,
    era: Era,
}

impl Slab {
    /// The size of the block that holds `size` bytes.
    #[inline]
    pub(super) const fn block_size(size: usize) -> usize {
        size.next_multiple_of(UNIT)
    }

    pub(super) fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    #[inline]
    pub(super) fn era(&self) -> Era {
        self.era
    }

    /// The size of the pages that hold a block.
    #[inline]
    pub(super) fn page_bytes(&self) -> usize {
        (self.pages.len() - self.spare.len() - self.released.len()) * PAGE
    }

    /// Where a block starts; it is aligned to 8 bytes.
    #[inline]
    pub(super) fn address(&self, handle: Handle) -> NonNull<u8> {
        let offset = handle.0 as usize * UNIT;
        // SAFETY: the offset is inside the chunk.
        unsafe { self.chunks[offset / CHUNK].start().add(offset % CHUNK) }
    }

    /// A block of `size` bytes, at most [`MAX_BLOCK`], with any contents.
    #[inline]
    pub(super) fn allocate(&mut self, size: usize) -> Handle {
        let class = size.div_ceil(UNIT);
        let index = match self.open.get(class) {
            Some(&index) if index != NO_PAGE => index,
            _ => self.open_page(class),
        };
        let mut page = self.pages[index as usize];
        let offset = if page.freed == NO_BLOCK { page.fresh } else { page.freed };
        let handle = Handle(index * UNITS_PER_PAGE as u32 + u32::from(offset));
        if page.freed == NO_BLOCK {
            page.fresh += page.class;
        } else {
            // SAFETY: `free` wrote the link at the start of this block.
            page.freed = unsafe { self.address(handle).cast::<u16>().read() };
        }
        page.live += 1;
        self.pages[index as usize] = page;
        if page.is_full() {
            self.unlink(index);
        }
        self.used_bytes += class * UNIT;
        handle
    }

    /// Gives back a block that [`Self::allocate`] gave, and that nothing refers to any more.
    #[inline]
    pub(super) fn free(&mut self, handle: Handle) {
        self.era.frees += 1;
        let index = handle.page();
        if self.pages[index as usize].is_full() {
            self.link(index);
        }
        let block = self.address(handle);
        let page = &mut self.pages[index as usize];
        // SAFETY: the block is at least one aligned unit, and no longer in use.
        unsafe { block.cast::<u16>().write(page.freed) };
        page.freed = (handle.0 % UNITS_PER_PAGE as u32) as u16;
        page.live -= 1;
        self.used_bytes -= usize::from(page.class) * UNIT;
        if page.live == 0 {
            self.retire(index);
        }
    }

    #[cold]
    fn open_page(&mut self, class: usize) -> u32 {
        assert!((1..=MAX_BLOCK / UNIT).contains(&class));
        if self.open.len() <= class {
            self.open.resize(class + 1, NO_PAGE);
        }
        let reused = self.spare.pop().or_else(|| self.released.pop());
        let index = reused.unwrap_or_else(|| self.add_page());
        self.pages[index as usize] =
            Page { class: class as u16, freed: NO_BLOCK, ..Page::default() };
        self.link(index);
        index
    }

    fn add_page(&mut self) -> u32 {
        let index = self.pages.len();
        assert!(
            index * PAGE < MAX_PAGE_BYTES,
            "one database has 32 GiB of keys and short values on one shard; raise `shards`"
        );
        if index.is_multiple_of(PAGES_PER_CHUNK) {
            let chunk = Chunk::new();
            // A small database should not pay for a huge page.
            chunk.use_huge_pages(index > 0);
            self.chunks.push(chunk);
        }
        self.pages.push(Page::default());
        index as u32
    }

    #[cold]
    fn retire(&mut self, index: u32) {
        self.unlink(index);
        if self.spare.len() < SPARE_PAGES {
            return self.spare.push(index);
        }
        self.release(index);
    }

    /// Gives the kernel an empty page that is in no list.
    fn release(&mut self, index: u32) {
        // Or the kernel would soon fill the hole again to make a huge page.
        self.chunks[index as usize / PAGES_PER_CHUNK].use_huge_pages(false);
        let start = self.address(Handle(index * UNITS_PER_PAGE as u32));
        // SAFETY: the page is inside a chunk, and holds no live block.
        unsafe { libc::madvise(start.as_ptr().cast(), PAGE, libc::MADV_DONTNEED) };
        self.released.push(index);
    }

    fn link(&mut self, index: u32) {
        let page = &mut self.pages[index as usize];
        let next = std::mem::replace(&mut self.open[usize::from(page.class)], index);
        (page.previous, page.next) = (NO_PAGE, next);
        if next != NO_PAGE {
            self.pages[next as usize].previous = index;
        }
    }

    fn unlink(&mut self, index: u32) {
        let Page { class, previous, next, .. } = self.pages[index as usize];
        match previous {
            NO_PAGE => self.open[usize::from(class)] = next,
            _ => self.pages[previous as usize].next = next,
        }
        if next != NO_PAGE {
            self.pages[next as usize].previous = previous;
        }
    }
}
