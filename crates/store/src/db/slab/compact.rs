//! Finds the live blocks of a page, and empties sparse pages.

use std::iter::successors;

use super::{Handle, NO_BLOCK, NO_PAGE, PAGE, PAGES_PER_CHUNK, Page, Slab, UNIT, UNITS_PER_PAGE};

/// A page is worth emptying if at least one of its blocks in so many is free. However full the
/// pages are, about one block moves for each that is regained.
const SPARSE_ONE_IN: usize = 32;

impl Handle {
    /// Where a page starts, if handles reach that far.
    pub(crate) fn first_of(page: u32) -> Option<Self> {
        page.checked_mul(UNITS_PER_PAGE as u32).map(Self)
    }
}

impl Page {
    fn capacity(&self) -> usize {
        UNITS_PER_PAGE / usize::from(self.class)
    }
}

impl Slab {
    pub(in crate::db) fn pages(&self) -> u32 {
        self.pages.len() as u32
    }

    /// The part of the pages that it keeps which is in no block.
    pub(in crate::db) fn unused_bytes(&self) -> usize {
        (self.pages.len() - self.released.len()) * PAGE - self.used_bytes
    }

    /// The live blocks of the page of `from`, from there on. `from` itself need not be one.
    pub(in crate::db) fn rest_of_page(&self, from: Handle) -> Vec<Handle> {
        let page = self.pages[from.page() as usize];
        if page.live == 0 {
            return Vec::new();
        }
        let block = |offset: u16| Handle(from.page() * UNITS_PER_PAGE as u32 + u32::from(offset));
        let (mut is_free, mut freed) = (vec![false; page.capacity()], page.freed);
        while freed != NO_BLOCK {
            is_free[usize::from(freed / page.class)] = true;
            // SAFETY: `free` wrote the link at the start of this block.
            freed = unsafe { self.address(block(freed)).cast::<u16>().read() };
        }
        let offsets = (0..page.fresh).step_by(page.class.into()).zip(is_free);
        let live = offsets.filter(|(_, is_free)| !is_free).map(|(offset, _)| block(offset));
        live.filter(|handle| handle.0 >= from.0).collect()
    }

    /// Whether the other pages of its class have room for all the blocks of this one.
    fn fits_elsewhere(&self, index: u32) -> bool {
        let page = self.pages[index as usize];
        let listed = |index: u32| (index != NO_PAGE).then_some(index);
        let first = listed(self.open[usize::from(page.class)]);
        let open = successors(first, |other| listed(self.pages[*other as usize].next));
        let mut room = 0;
        open.filter(|other| *other != index).any(|other| {
            room += page.capacity() - usize::from(self.pages[other as usize].live);
            room >= page.live.into()
        })
    }

    /// If the page is sparse and others have room, moves its blocks there byte for byte. Returns
    /// each block's old handle, which is dead, and its new one.
    pub(in crate::db) fn evacuate(&mut self, index: u32) -> Vec<(Handle, Handle)> {
        let page = self.pages[index as usize];
        if page.live == 0
            || (page.capacity() - usize::from(page.live)) * SPARSE_ONE_IN < page.capacity()
            || !self.fits_elsewhere(index)
        {
            return Vec::new();
        }
        let size = usize::from(page.class) * UNIT;
        let blocks = self.rest_of_page(Handle(index * UNITS_PER_PAGE as u32));
        self.unlink(index);
        let moves: Vec<_> = blocks.into_iter().map(|from| (from, self.allocate(size))).collect();
        self.link(index);
        for &(from, to) in &moves {
            // SAFETY: both are live blocks of this size, in different pages.
            unsafe { self.address(to).copy_from_nonoverlapping(self.address(from), size) };
            self.free(from);
        }
        moves
    }

    /// Gives the kernel all empty pages, and the rest of the last chunk, which a huge page fills.
    pub(in crate::db) fn release_spare_pages(&mut self) {
        while self.chunks.len() > 1 && !self.pages.len().is_multiple_of(PAGES_PER_CHUNK) {
            let index = self.add_page();
            self.spare.push(index);
        }
        while let Some(index) = self.spare.pop() {
            self.release(index);
        }
    }
}
