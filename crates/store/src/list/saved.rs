//! A list to and from the pieces that a file holds.

use super::{End, Form, List, ListLimits, Quicklist};
use crate::alloc::PackedBox;
use crate::listpack::Listpack;

/// A run of a list's elements.
pub enum Piece<'a> {
    Packed(&'a Listpack),
    /// One long element.
    Plain(&'a [u8]),
}

impl List {
    /// Adds the elements of `pack` at the tail: as they are, if the limits allow such a piece.
    pub fn append(&mut self, pack: Listpack, limits: ListLimits) {
        if pack.is_empty() || !limits.hold(pack.entries().len(), pack.len()) {
            return pack.iter().for_each(|element| self.push(End::Tail, &element.text(), limits));
        }
        match &mut self.0 {
            Form::Long(list) => list.append(&pack),
            Form::Packed(first) if first.is_empty() => *first = pack,
            Form::Packed(first) => {
                let mut list = PackedBox::new(Quicklist::new(first, limits));
                list.append(&pack);
                self.0 = Form::Long(list);
            }
        }
    }

    pub fn piece_count(&self) -> usize {
        match &self.0 {
            Form::Packed(_) => 1,
            Form::Long(list) => list.nodes().len(),
        }
    }

    /// From the head on.
    pub fn for_each_piece(&self, mut visit: impl FnMut(Piece)) {
        match &self.0 {
            Form::Packed(pack) => visit(Piece::Packed(pack)),
            Form::Long(list) => list.nodes().iter().for_each(|node| match node.is_plain() {
                true => visit(Piece::Plain(&node.contents())),
                false => visit(Piece::Packed(&node.to_listpack())),
            }),
        }
    }
}
