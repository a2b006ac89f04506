//! A hash to and from the listpack that a file holds.

use super::{Form, Hash, Limits, Packed};
use crate::listpack::Listpack;
use crate::{Collection, Expiry};

impl Hash {
    /// A hash of the names and values that alternate in `pack`. The names are distinct.
    pub fn from_listpack(pack: &Listpack, limits: Limits) -> Self {
        let fields = pack.len() / 2;
        if pack.fits(fields, limits.listpack_entries, limits.listpack_value) {
            return Self(Form::Packed(Packed::from_pairs(pack.entries(), fields)));
        }
        let (mut hash, mut elements) = (Self(Form::Table(Box::default())), pack.iter());
        while let Some([name, value]) = elements.next_group() {
            hash.set(&name.text(), &value.text(), Expiry::Never, limits);
        }
        hash
    }

    /// The fields of a packed hash: with their deadlines if any has one, and otherwise as pairs.
    pub fn to_listpack(&self) -> Option<Listpack> {
        let Form::Packed(packed) = &self.0 else { return None };
        let pack = packed.to_listpack();
        if packed.is_timed() && self.next_deadline().is_none() {
            let pairs = pack.iter().enumerate().filter(|(at, _)| at % 3 != 2);
            return Some(pairs.map(|(_, element)| element).collect());
        }
        Some(pack)
    }
}
