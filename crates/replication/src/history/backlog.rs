//! The end of the stream, in blocks that all readers share.

use std::collections::VecDeque;

use slotwise_resp::{Blob, Reply};

const BLOCK_BYTES: usize = 32 << 10;

pub struct Backlog {
    /// The offset at which the first block begins.
    start: u64,
    full: VecDeque<Blob>,
    open: Vec<u8>,
}

impl Backlog {
    pub(super) fn starting_at(start: u64) -> Self {
        Self { start, full: VecDeque::new(), open: Vec::with_capacity(BLOCK_BYTES) }
    }

    /// How much of the stream it no longer has.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// How much of the stream it has.
    pub fn held(&self) -> usize {
        self.full.len() * BLOCK_BYTES + self.open.len()
    }

    pub fn memory(&self) -> usize {
        (self.full.len() + 1) * BLOCK_BYTES
    }

    pub(super) fn append(&mut self, mut bytes: &[u8]) {
        while let Some((fitting, rest)) = bytes.split_at_checked(BLOCK_BYTES - self.open.len()) {
            self.open.extend_from_slice(fitting);
            let block = std::mem::replace(&mut self.open, Vec::with_capacity(BLOCK_BYTES));
            self.full.push_back(Blob::new(block));
            bytes = rest;
        }
        self.open.extend_from_slice(bytes);
    }

    /// Lets go of the blocks that have nothing after `offset`.
    pub(super) fn release_before(&mut self, offset: u64) {
        while self.start + BLOCK_BYTES as u64 <= offset && self.full.pop_front().is_some() {
            self.start += BLOCK_BYTES as u64;
        }
        if self.full.capacity() > 4 * self.full.len().max(64) {
            self.full.shrink_to(2 * self.full.len());
        }
    }

    /// Writes about `limit` bytes of what follows `offset`, which it must have, and returns how
    /// many. Whole blocks are not copied.
    pub fn read(&self, offset: u64, limit: usize, out: &mut Reply) -> usize {
        let (from, before) = ((offset - self.start) as usize, out.len());
        let mut skip = from % BLOCK_BYTES;
        for block in self.full.range(from / BLOCK_BYTES..) {
            match std::mem::take(&mut skip) {
                0 => out.raw_blob(block),
                skip => out.raw(&block[skip..]),
            }
            if out.len() - before >= limit {
                return out.len() - before;
            }
        }
        out.raw(&self.open[skip..]);
        out.len() - before
    }
}
