//! A set to and from the packed forms that a file holds.

use super::{Form, Intset, Limits, Set};
use crate::listpack::{Element, Listpack};

impl Set {
    /// `ints` ascend strictly.
    pub fn from_ascending(ints: &[i64], limits: Limits) -> Self {
        if ints.len() <= limits.intset_entries {
            return Self(Form::Ints(Intset::from_sorted(ints)));
        }
        Self(Form::table(ints.iter().map(|int| Element::Int(*int).text())))
    }

    /// The elements of `pack` are distinct.
    pub fn from_listpack(pack: Listpack, limits: Limits) -> Self {
        match pack.fits(pack.len(), limits.listpack_entries, limits.listpack_value) {
            true => Self(Form::Packed(pack)),
            false => Self(Form::table(pack.iter().map(Element::text))),
        }
    }

    /// Its bytes in Redis's intset format, if it has that form.
    pub fn as_intset(&self) -> Option<&[u8]> {
        if let Form::Ints(ints) = &self.0 { Some(ints.as_bytes()) } else { None }
    }
}
