//! A sequence of runs of `stride` items, kept in blocks so that growth never copies much.

use crate::alloc_size;
use crate::defrag::MAX_SHARED_BYTES;

/// A larger block would touch a page more than it fills.
const MAX_BLOCK: usize = MAX_SHARED_BYTES;

#[derive(Clone, Debug)]
pub(super) struct Blocks<T> {
    /// All but the last are full, and the last is not empty.
    blocks: Vec<Vec<T>>,
    stride: usize,
    /// A full block has `1 << shift` runs.
    shift: u32,
}

impl<T> Blocks<T> {
    pub(super) fn new(stride: usize) -> Self {
        Self { blocks: Vec::new(), stride, shift: (MAX_BLOCK / stride / size_of::<T>()).ilog2() }
    }

    #[inline]
    pub(super) fn stride(&self) -> usize {
        self.stride
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> {
        self.blocks.iter().flatten()
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &[T] {
        let start = index % (1 << self.shift) * self.stride;
        &self.blocks[index >> self.shift][start..start + self.stride]
    }

    #[inline]
    pub(super) fn get_mut(&mut self, index: usize) -> &mut [T] {
        let start = index % (1 << self.shift) * self.stride;
        &mut self.blocks[index >> self.shift][start..start + self.stride]
    }

    /// The block to which the next run is to be added; it has room for it.
    #[inline]
    pub(super) fn open_block(&mut self) -> &mut Vec<T> {
        let full = self.stride << self.shift;
        if self.blocks.last().is_none_or(|last| last.len() == full) {
            self.blocks.push(Vec::with_capacity(if self.blocks.is_empty() { 0 } else { full }));
        }
        let block = self.blocks.last_mut().expect("there is a block by now");
        if block.len() == block.capacity() {
            block.reserve_exact(block.len().max(self.stride).min(full - block.len()));
        }
        block
    }

    /// Drops the run at `index`, and moves the last one there.
    pub(super) fn swap_remove(&mut self, index: usize) {
        let mut last = self.blocks.pop().expect("the run exists");
        let (kept, start) = (last.len() - self.stride, index % (1 << self.shift) * self.stride);
        let (rest, moved) = last.split_at_mut(kept);
        let block = self.blocks.get_mut(index >> self.shift).map_or(rest, Vec::as_mut_slice);
        if let Some(hole) = block.get_mut(start..start + self.stride) {
            hole.swap_with_slice(moved);
        }
        last.truncate(kept);
        if self.blocks.is_empty() && kept * 4 <= last.capacity() {
            last.shrink_to(kept * 2);
        }
        if kept > 0 {
            self.blocks.push(last);
        } else if self.blocks.len() * 4 <= self.blocks.capacity() {
            self.blocks.shrink_to(self.blocks.len() * 2);
        }
    }

    /// Allocates a block again, if the run at `index` is its first.
    pub(super) fn renew(&mut self, index: usize) {
        if index.is_multiple_of(1 << self.shift) {
            let block = &mut self.blocks[index >> self.shift];
            let mut old = std::mem::replace(block, Vec::with_capacity(block.capacity()));
            block.append(&mut old);
        }
    }

    fn block_bytes(block: &Vec<T>) -> usize {
        alloc_size(block.capacity() * size_of::<T>())
    }

    fn index_bytes(&self) -> usize {
        alloc_size(self.blocks.capacity() * size_of::<Vec<T>>())
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let Some((last, full)) = self.blocks.split_last() else { return self.index_bytes() };
        let each = full.first().map_or(0, Self::block_bytes);
        self.index_bytes() + full.len() * each + Self::block_bytes(last)
    }

    pub(super) fn recount(&self) -> usize {
        self.index_bytes() + self.blocks.iter().map(Self::block_bytes).sum::<usize>()
    }
}
