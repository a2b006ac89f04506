//! Leads from a position to the index of its segment.
//!
//! One flat table does that while positions are spread evenly. Where they come in *groups* of any
//! size, the table stops at one cell for each group, and a group that needs several segments gets
//! a table of its own. So one huge group does not blow up the cells of all the others.

use super::{GROUP_BITS, POSITION_BITS};
use crate::alloc::alloc_size;

/// A cell from this one up is no segment, but counts among the groups' own tables.
const FIRST_OWN: u32 = 1 << 31;

/// `1 << depth` cells, which share a range of positions equally.
#[derive(Clone, Debug, Default)]
struct Cells {
    cells: Vec<u32>,
    depth: u32,
}

impl Cells {
    fn deepen_to(&mut self, depth: u32) {
        while self.depth < depth {
            self.cells = self.cells.iter().flat_map(|&cell| [cell, cell]).collect();
            self.depth += 1;
        }
    }

    /// Halves them for as long as that loses nothing.
    fn flatten(&mut self) {
        while self.depth > 0 && self.cells.chunks_exact(2).all(|pair| pair[0] == pair[1]) {
            self.cells = self.cells.iter().copied().step_by(2).collect();
            self.depth -= 1;
        }
    }

    /// Where `position` is, in a range of positions of so many bits.
    #[inline]
    fn place(&self, position: u64, bits: u32) -> usize {
        (position >> (bits - self.depth)) as usize
    }

    /// The cells of the range of this `depth` that begins at `start`.
    fn range(&mut self, start: u64, depth: u32, bits: u32) -> &mut [u32] {
        self.deepen_to(depth);
        let first = self.place(start, bits);
        &mut self.cells[first..][..1 << (self.depth - depth)]
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        alloc_size(self.cells.capacity() * size_of::<u32>())
    }
}

const BITS_IN_GROUP: u32 = POSITION_BITS - GROUP_BITS;

#[inline]
fn within_group(position: u64) -> u64 {
    position % (1 << BITS_IN_GROUP)
}

#[derive(Clone, Debug, Default)]
struct OwnTables {
    /// Each with the number of its group.
    tables: Vec<(usize, Cells)>,
    cell_bytes: usize,
}

impl OwnTables {
    fn change(&mut self, cell: u32, change: impl FnOnce(&mut Cells)) {
        let table = &mut self.tables[(cell - FIRST_OWN) as usize].1;
        self.cell_bytes -= table.heap_bytes();
        change(table);
        self.cell_bytes += table.heap_bytes();
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Directory {
    /// It has no cells while the dict is empty.
    top: Cells,
    /// Present if positions come in groups.
    own: Option<Box<OwnTables>>,
}

impl Directory {
    pub fn new(is_grouped: bool) -> Self {
        Self { top: Cells::default(), own: is_grouped.then(Box::default) }
    }

    #[inline]
    pub fn is_grouped(&self) -> bool {
        self.own.is_some()
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        let list =
            |own: &OwnTables| alloc_size(own.tables.capacity() * size_of::<(usize, Cells)>());
        self.top.heap_bytes() + self.own.as_ref().map_or(0, |own| own.cell_bytes + list(own))
    }

    #[inline]
    pub fn get(&self, position: u64) -> Option<usize> {
        let cell = *self.top.cells.get(self.top.place(position, POSITION_BITS))?;
        if cell < FIRST_OWN {
            return Some(cell as usize);
        }
        let (_, table) = &self.own.as_ref()?.tables[(cell - FIRST_OWN) as usize];
        Some(table.cells[table.place(within_group(position), BITS_IN_GROUP)] as usize)
    }

    /// Leads to the segment at `index` for all of the range of this `depth` that begins at `start`.
    pub fn point(&mut self, start: u64, depth: u32, index: usize) {
        if self.top.cells.is_empty() {
            self.top.cells = vec![0];
        }
        let Some(own) = self.own.as_mut().filter(|_| depth >= GROUP_BITS) else {
            return self.top.range(start, depth, POSITION_BITS).fill(index as u32);
        };
        self.top.deepen_to(GROUP_BITS);
        let group = self.top.place(start, POSITION_BITS);
        let cell = self.top.cells[group];
        if depth > GROUP_BITS {
            if cell < FIRST_OWN {
                self.top.cells[group] = FIRST_OWN + own.tables.len() as u32;
                let table = Cells { cells: vec![cell], depth: 0 };
                own.cell_bytes += table.heap_bytes();
                own.tables.push((group, table));
            }
            return own.change(self.top.cells[group], |table| {
                let (start, depth) = (within_group(start), depth - GROUP_BITS);
                table.range(start, depth, BITS_IN_GROUP).fill(index as u32);
            });
        }
        self.top.cells[group] = index as u32;
        if let Some(place) = cell.checked_sub(FIRST_OWN) {
            own.cell_bytes -= own.tables.swap_remove(place as usize).1.heap_bytes();
            if let Some((moved, _)) = own.tables.get(place as usize) {
                self.top.cells[*moved] = cell;
            }
        }
    }

    /// Drops the cells that a merge at `position` has made needless, if there are far more of them
    /// than `segments`. Returns whether the top table shrank.
    pub fn shrink(&mut self, position: u64, segments: usize) -> bool {
        let (cell, depth) =
            (self.top.cells[self.top.place(position, POSITION_BITS)], self.top.depth);
        match &mut self.own {
            Some(own) if cell >= FIRST_OWN => own.change(cell, Cells::flatten),
            _ if self.top.cells.len() > segments * 4 => self.top.flatten(),
            _ => {}
        }
        self.top.depth < depth
    }
}
