//! Memory on huge pages, for the tables of large dicts.
//!
//! A lookup in millions of keys spends more time finding the page of its bucket than reading it.
//! The allocator's memory stays on small pages, since it frees in pieces that would pin huge ones.
//! Tables come in very few sizes, and hundreds of insertions apart, so one locked pool serves all.

#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard};

use allocator_api2::alloc::{AllocError, Allocator, Global, Layout};

use crate::alloc_size;
use crate::chunk::{CHUNK, Chunk};

const CACHE_LINE: usize = 64;

/// Where a table's memory comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pages {
    Ordinary,
    Huge,
}

impl Pages {
    /// The bytes that are set aside for a request of `size`.
    pub(crate) fn cost(self, size: usize) -> usize {
        match self {
            Self::Ordinary => alloc_size(size),
            Self::Huge => size.next_multiple_of(CACHE_LINE),
        }
    }
}

// SAFETY: a block is as large and as aligned as its layout asks, and is neither handed out again
// nor unmapped until it is given back. Copies of a `Pages` use the same allocator.
unsafe impl Allocator for Pages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let size = self.cost(layout.size());
        match self {
            Self::Ordinary => Global.allocate(layout),
            Self::Huge if !(1..=CHUNK).contains(&size) || layout.align() > CACHE_LINE => {
                Err(AllocError)
            }
            Self::Huge => Ok(NonNull::slice_from_raw_parts(pool().take(size), layout.size())),
        }
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        match self {
            // SAFETY: the caller got the block from `allocate`, with this layout.
            Self::Ordinary => unsafe { Global.deallocate(block, layout) },
            Self::Huge => {
                let emptied = pool().give_back(block, self.cost(layout.size()));
                // It is unmapped with the lock released.
                drop(emptied);
            }
        }
    }
}

/// A chunk that is cut into blocks of one size.
struct Carved {
    chunk: Chunk,
    /// The offsets of its free blocks.
    free: Vec<u32>,
}

struct Pool {
    /// By address.
    chunks: BTreeMap<usize, Carved>,
    /// The block size and address of each chunk that has a free block.
    open: BTreeSet<(usize, usize)>,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool::EMPTY);
    POOL.lock().expect("a panic ends the process")
}

impl Pool {
    const EMPTY: Self = Self { chunks: BTreeMap::new(), open: BTreeSet::new() };

    /// The lowest chunk is filled first, so tables that are allocated again move together.
    fn take(&mut self, size: usize) -> NonNull<u8> {
        let lowest = self.open.range((size, 0)..(size + 1, 0)).next().map(|(_, address)| *address);
        let address = lowest.unwrap_or_else(|| self.add_chunk(size));
        let Carved { chunk, free } = self.chunks.get_mut(&address).expect("it is open");
        let offset = free.pop().expect("an open chunk has a free block");
        if free.is_empty() {
            self.open.remove(&(size, address));
        }
        // SAFETY: the offset is inside the chunk.
        unsafe { chunk.start().add(offset as usize) }
    }

    fn add_chunk(&mut self, size: usize) -> usize {
        let chunk = Chunk::new();
        chunk.use_huge_pages(true);
        let free = (0..CHUNK / size).rev().map(|index| (index * size) as u32).collect();
        let address = chunk.start().addr().get();
        self.chunks.insert(address, Carved { chunk, free });
        self.open.insert((size, address));
        address
    }

    /// Returns the block's chunk, if that is now empty.
    fn give_back(&mut self, block: NonNull<u8>, size: usize) -> Option<Carved> {
        let offset = block.addr().get() % CHUNK;
        let address = block.addr().get() - offset;
        let free = &mut self.chunks.get_mut(&address).expect("the block is the pool's").free;
        free.push(offset as u32);
        if free.len() < CHUNK / size {
            self.open.insert((size, address));
            return None;
        }
        self.open.remove(&(size, address));
        self.chunks.remove(&address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_never_overlap_and_empty_chunks_go() {
        let (mut pool, mut rng) = (Pool::EMPTY, fastrand::Rng::with_seed(1));
        let mut blocks: Vec<(NonNull<u8>, usize)> = Vec::new();
        for _ in 0..5000 {
            if blocks.is_empty() || rng.u8(..3) > 0 {
                let size = if rng.bool() { 5184 } else { 9280 };
                blocks.push((pool.take(size), size));
            } else {
                let (block, size) = blocks.swap_remove(rng.usize(..blocks.len()));
                pool.give_back(block, size);
            }
        }
        blocks.sort_unstable();
        let end = |(block, size): (NonNull<u8>, usize)| block.addr().get() + size;
        assert!(blocks.windows(2).all(|pair| end(pair[0]) <= pair[1].0.addr().get()));
        assert!(
            pool.chunks.len() <= blocks.iter().map(|(_, size)| size).sum::<usize>() / CHUNK + 2
        );
        blocks.into_iter().for_each(|(block, size)| drop(pool.give_back(block, size)));
        assert!(pool.chunks.is_empty() && pool.open.is_empty());
    }
}
