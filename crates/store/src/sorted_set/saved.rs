//! A sorted set to and from the listpack that a file holds.

use super::{Form, Limits, Packed, SortedSet};
use crate::listpack::Listpack;

impl SortedSet {
    /// `pack` holds distinct members in order, each followed by a valid score, and the longest of
    /// them has `longest` bytes.
    pub fn from_listpack(pack: Listpack, longest: usize, limits: Limits) -> Self {
        let fits = pack.len() / 2 <= limits.members
            && longest <= limits.member_bytes
            && pack.can_grow_by(0);
        let mut set = Self(Form::Packed(Packed(pack)));
        if !fits {
            set.unpack();
        }
        set
    }

    pub fn as_listpack(&self) -> Option<&Listpack> {
        if let Form::Packed(Packed(pack)) = &self.0 { Some(pack) } else { None }
    }
}
