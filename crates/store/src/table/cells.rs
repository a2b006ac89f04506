//! Byte strings packed by size, each named by a 32-bit handle.
//!
//! Strings of about one length share a *shelf* of equal cells, kept in blocks. A shelf has no
//! holes: its last string moves into the place of one that goes. So memory follows the contents
//! down as well as up, and a short string costs its length, one byte and a little rounding.

use super::blocks::Blocks;
use crate::defrag::MAX_SHARED_BYTES;
use crate::{ThinBytes, alloc_size};

/// Longer strings get an allocation each.
const MAX_CELL: usize = 224;
/// The `width` of a shelf of strings that are too long for a cell.
const BOXED: usize = 0;
const INDEX_BITS: u32 = 24;

/// A shelf, and a place on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle(u32);

impl Handle {
    fn new(shelf: usize, index: usize) -> Self {
        Self(u32::try_from(shelf << INDEX_BITS | index).expect("fewer than 2^32 members"))
    }

    #[inline]
    fn shelf(self) -> usize {
        (self.0 >> INDEX_BITS) as usize
    }

    #[inline]
    fn index(self) -> usize {
        self.0 as usize % (1 << INDEX_BITS)
    }
}

/// The cell for a string and its length byte. There are four widths to each doubling, as there
/// are size classes, so a block wastes nothing.
#[inline]
fn width_for(len: usize) -> usize {
    match len + 1 {
        size @ ..=32 => size.next_multiple_of(4),
        size @ ..=MAX_CELL => size.next_multiple_of(1 << ((size - 1).ilog2() - 2)),
        _ => BOXED,
    }
}

#[inline]
fn total_len(parts: &[&[u8]]) -> usize {
    parts.iter().map(|part| part.len()).sum()
}

#[inline]
fn fill(cell: &mut [u8], parts: &[&[u8]]) {
    let mut end = 1;
    for part in parts {
        cell[end..][..part.len()].copy_from_slice(part);
        end += part.len();
    }
    cell[0] = (end - 1) as u8;
}

#[derive(Clone, Debug)]
enum Contents {
    Cells(Blocks<u8>),
    /// With the memory of the strings themselves.
    Boxed(Blocks<ThinBytes>, usize),
}

#[derive(Clone, Debug)]
struct Shelf {
    contents: Contents,
    len: usize,
}

impl Shelf {
    fn new(width: usize) -> Self {
        let contents = match width {
            BOXED => Contents::Boxed(Blocks::new(1), 0),
            width => Contents::Cells(Blocks::new(width)),
        };
        Self { contents, len: 0 }
    }

    #[inline]
    fn width(&self) -> usize {
        match &self.contents {
            Contents::Cells(cells) => cells.stride(),
            Contents::Boxed(..) => BOXED,
        }
    }

    #[inline]
    fn get(&self, index: usize) -> &[u8] {
        match &self.contents {
            Contents::Cells(cells) => {
                let cell = cells.get(index);
                &cell[1..][..cell[0].into()]
            }
            Contents::Boxed(strings, _) => &strings.get(index)[0],
        }
    }

    fn get_mut(&mut self, index: usize) -> &mut [u8] {
        match &mut self.contents {
            Contents::Cells(cells) => {
                let (len, rest) = cells.get_mut(index).split_at_mut(1);
                &mut rest[..len[0].into()]
            }
            Contents::Boxed(strings, _) => &mut strings.get_mut(index)[0],
        }
    }

    fn push(&mut self, parts: &[&[u8]]) {
        match &mut self.contents {
            Contents::Cells(cells) => {
                let (width, block) = (cells.stride(), cells.open_block());
                let start = block.len();
                block.resize(start + width, 0);
                fill(&mut block[start..], parts);
            }
            Contents::Boxed(strings, bytes) => {
                *bytes += strings.open_block().push_mut(ThinBytes::concat(parts)).heap_bytes();
            }
        }
        self.len += 1;
    }

    fn swap_remove(&mut self, index: usize) {
        match &mut self.contents {
            Contents::Cells(cells) => cells.swap_remove(index),
            Contents::Boxed(strings, bytes) => {
                *bytes -= strings.get(index)[0].heap_bytes();
                strings.swap_remove(index);
            }
        }
        self.len -= 1;
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match &self.contents {
            Contents::Cells(cells) => cells.heap_bytes(),
            Contents::Boxed(strings, bytes) => strings.heap_bytes() + bytes,
        }
    }

    fn recount(&self) -> usize {
        match &self.contents {
            Contents::Cells(cells) => cells.recount(),
            Contents::Boxed(strings, _) => {
                let each = strings.items().map(ThinBytes::heap_bytes);
                strings.recount() + each.sum::<usize>()
            }
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Cells {
    shelves: Vec<Shelf>,
    shelf_bytes: usize,
}

impl Cells {
    #[inline]
    pub(super) fn get(&self, handle: Handle) -> &[u8] {
        self.shelves[handle.shelf()].get(handle.index())
    }

    pub(super) fn get_mut(&mut self, handle: Handle) -> &mut [u8] {
        self.shelves[handle.shelf()].get_mut(handle.index())
    }

    /// Changes a shelf, and accounts for its memory.
    #[inline]
    fn change(&mut self, shelf: usize, change: impl FnOnce(&mut Shelf)) {
        let shelf = &mut self.shelves[shelf];
        self.shelf_bytes -= shelf.heap_bytes();
        change(shelf);
        self.shelf_bytes += shelf.heap_bytes();
    }

    /// Adds the string that `parts` make together.
    pub(super) fn push(&mut self, parts: &[&[u8]]) -> Handle {
        let width = width_for(total_len(parts));
        let has_room = |shelf: &Shelf| shelf.width() == width && shelf.len < 1 << INDEX_BITS;
        let shelf = self.shelves.iter().position(has_room).unwrap_or_else(|| {
            self.shelves.reserve_exact(1);
            self.shelves.push(Shelf::new(width));
            self.shelves.len() - 1
        });
        let handle = Handle::new(shelf, self.shelves[shelf].len);
        self.change(shelf, |shelf| shelf.push(parts));
        handle
    }

    /// Replaces a string if the new one belongs on the same shelf, and says whether it did.
    #[inline]
    pub(super) fn overwrite(&mut self, handle: Handle, parts: &[&[u8]]) -> bool {
        let shelf = &mut self.shelves[handle.shelf()];
        if shelf.width() != width_for(total_len(parts)) {
            return false;
        }
        match &mut shelf.contents {
            Contents::Cells(cells) => fill(cells.get_mut(handle.index()), parts),
            Contents::Boxed(strings, bytes) => {
                let string = &mut strings.get_mut(handle.index())[0];
                let old = std::mem::replace(string, ThinBytes::concat(parts)).heap_bytes();
                *bytes = *bytes - old + string.heap_bytes();
                self.shelf_bytes = self.shelf_bytes - old + string.heap_bytes();
            }
        }
        true
    }

    /// Drops a string. If another takes its handle, returns the handle that that one had.
    pub(super) fn remove(&mut self, handle: Handle) -> Option<Handle> {
        self.change(handle.shelf(), |shelf| shelf.swap_remove(handle.index()));
        let last = Handle::new(handle.shelf(), self.shelves[handle.shelf()].len);
        (last != handle).then_some(last)
    }

    /// Allocates a string again if it has an allocation, and its block if it is the first there.
    pub(super) fn renew(&mut self, handle: Handle) {
        match &mut self.shelves[handle.shelf()].contents {
            Contents::Cells(cells) => cells.renew(handle.index()),
            Contents::Boxed(strings, _) => {
                strings.renew(handle.index());
                let string = &mut strings.get_mut(handle.index())[0];
                if string.len() <= MAX_SHARED_BYTES {
                    *string = string.clone();
                }
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.shelves.iter().flat_map(|shelf| (0..shelf.len).map(|index| shelf.get(index)))
    }

    /// What [`Self::iter`] yields at `index`.
    pub(super) fn nth(&self, mut index: usize) -> Option<Handle> {
        for (number, shelf) in self.shelves.iter().enumerate() {
            match index.checked_sub(shelf.len) {
                Some(rest) => index = rest,
                None => return Some(Handle::new(number, index)),
            }
        }
        None
    }

    fn index_bytes(&self) -> usize {
        alloc_size(self.shelves.capacity() * size_of::<Shelf>())
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.index_bytes() + self.shelf_bytes
    }

    pub(super) fn recount(&self) -> usize {
        self.index_bytes() + self.shelves.iter().map(Shelf::recount).sum::<usize>()
    }
}

impl Clone for Cells {
    /// A copy has no spare capacity, so its memory is counted anew.
    fn clone(&self) -> Self {
        let shelves = self.shelves.clone();
        Self { shelf_bytes: shelves.iter().map(Shelf::heap_bytes).sum(), shelves }
    }
}
