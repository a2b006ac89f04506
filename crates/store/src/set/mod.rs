//! A set of byte strings: an intset while they are few integers, a listpack while they are few and
//! short, and otherwise a table. A set never returns to a smaller form.

mod intset;
mod saved;
#[cfg(test)]
mod tests;

use intset::Intset;
use slotwise_config::Settings;

use crate::alloc::PackedBox;
use crate::listpack::{self, Element, Listpack, Text};
use crate::table::{Names, Table};
use crate::{Collection, Sweep, alloc_size};

/// How large the packed forms may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub intset_entries: usize,
    pub listpack_entries: usize,
    pub listpack_value: usize,
}

impl From<&Settings> for Limits {
    #[inline]
    fn from(settings: &Settings) -> Self {
        Self {
            intset_entries: settings.set_max_intset_entries.min(Intset::MAX_LEN),
            listpack_entries: settings.set_max_listpack_entries,
            listpack_value: settings.set_max_listpack_value,
        }
    }
}

impl Limits {
    /// Whether `count` members, which are these, fit in a listpack.
    fn allow_listpack<'a>(self, count: usize, mut members: impl Iterator<Item = Text<'a>>) -> bool {
        let mut bytes = 0;
        count <= self.listpack_entries
            && members.all(|member| {
                bytes += Element::new(&member).encoded_len();
                member.len() <= self.listpack_value && bytes <= listpack::MAX_BYTES
            })
    }
}

#[derive(Clone, Debug)]
enum Form {
    Ints(Intset),
    Packed(Listpack),
    Table(PackedBox<Table<Names>>),
}

impl Form {
    fn packed(members: &[Text]) -> Self {
        Self::Packed(members.iter().map(|member| Element::new(member)).collect())
    }

    /// `members` are distinct.
    fn table<'a>(members: impl Iterator<Item = Text<'a>>) -> Self {
        let mut table = Table::<Names>::default();
        for member in members {
            table.insert(table.probe(&member), &[&member]);
        }
        Self::Table(PackedBox::new(table))
    }
}

#[derive(Clone, Debug)]
pub struct Set(Form);

impl Default for Set {
    fn default() -> Self {
        Self(Form::Ints(Intset::from_sorted(&[])))
    }
}

impl Set {
    /// An empty set, in the form that suits `count` members such as `first`.
    pub fn expecting(first: &[u8], count: usize, limits: Limits) -> Self {
        if count <= limits.intset_entries && Element::new(first).as_int().is_some() {
            Self::default()
        } else if count <= limits.listpack_entries {
            Self(Form::Packed(Listpack::new()))
        } else {
            Self(Form::Table(PackedBox::default()))
        }
    }

    /// A set of `members`, which are distinct, in the smallest form that holds them.
    pub fn from_distinct(members: &[Text], limits: Limits) -> Self {
        let ints = members.iter().map(|member| Element::new(member).as_int());
        if members.len() <= limits.intset_entries
            && let Some(mut ints) = ints.collect::<Option<Vec<_>>>()
        {
            ints.sort_unstable();
            Self(Form::Ints(Intset::from_sorted(&ints)))
        } else if limits.allow_listpack(members.len(), members.iter().copied()) {
            Self(Form::packed(members))
        } else {
            Self(Form::table(members.iter().copied()))
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Ints(ints) => ints.len(),
            Form::Packed(pack) => pack.len(),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn contains(&self, member: &[u8]) -> bool {
        match &self.0 {
            Form::Ints(ints) => Element::new(member).as_int().is_some_and(|int| ints.contains(int)),
            Form::Packed(pack) => pack.find(member.into(), 0).is_some(),
            Form::Table(table) => table.probe(member).found.is_some(),
        }
    }

    /// Leaves a packed form at once if the `count` members about to be added would outgrow it.
    #[inline]
    pub fn reserve(&mut self, count: usize, limits: Limits) {
        let most = match self.0 {
            Form::Ints(_) => limits.intset_entries,
            Form::Packed(_) => limits.listpack_entries,
            Form::Table(_) => return,
        };
        if count > most {
            self.0 = Form::table(self.iter());
        }
    }

    /// Returns whether the member is new.
    #[inline]
    pub fn insert(&mut self, member: &[u8], limits: Limits) -> bool {
        match &mut self.0 {
            Form::Table(table) => {
                let probe = table.probe(member);
                if probe.found.is_some() {
                    return false;
                }
                table.insert(probe, &[member]);
            }
            Form::Packed(pack) => {
                let element = Element::new(member);
                if pack.find(element, 0).is_some() {
                    return false;
                }
                if pack.len() < limits.listpack_entries
                    && member.len() <= limits.listpack_value
                    && pack.can_grow_by(member.len())
                {
                    pack.push(element);
                } else {
                    self.0 = Form::table(self.iter().chain([member.into()]));
                }
            }
            Form::Ints(ints) => match Element::new(member) {
                Element::Int(int) if !ints.insert(int) => return false,
                Element::Int(_) => self.reserve(self.len(), limits),
                Element::Bytes(_) => {
                    let members: Vec<_> = self.iter().chain([member.into()]).collect();
                    *self = Self::from_distinct(&members, limits);
                }
            },
        }
        true
    }

    /// Returns whether the member was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Ints(ints) => Element::new(member).as_int().is_some_and(|int| ints.remove(int)),
            Form::Packed(pack) => {
                pack.find(member.into(), 0).map(|at| pack.remove(at, 1)).is_some()
            }
            Form::Table(table) => table.probe(member).found.map(|at| table.remove(at)).is_some(),
        }
    }

    /// Removes `count` members at random, or all if there are no more, and reports each.
    pub fn pop(&mut self, count: usize, rng: &mut fastrand::Rng, mut gone: impl FnMut(&[u8])) {
        let (mut wanted, mut left) = (count, self.len());
        if wanted >= left {
            return std::mem::take(self).iter().for_each(|member| gone(&member));
        }
        // One pass in which each goes with the chance that makes every subset equally likely.
        let mut keep = |member: Element| {
            let goes = wanted > 0 && rng.usize(..left) < wanted;
            if goes {
                gone(&member.text());
                wanted -= 1;
            }
            left -= 1;
            !goes
        };
        match &mut self.0 {
            Form::Ints(ints) => ints.retain(|int| keep(int.into())),
            Form::Packed(pack) => pack.retain(keep),
            Form::Table(table) => {
                for _ in 0..count {
                    let handle = table.nth(rng.usize(..table.len())).expect("within the length");
                    gone(table.get(handle));
                    table.remove(handle);
                }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Text<'_>> + Clone {
        let (mut ints, mut packed, mut table) = (None, None, None);
        match &self.0 {
            Form::Ints(form) => ints = Some(form.iter().map(|int| Element::Int(int).text())),
            Form::Packed(form) => packed = Some(form.iter().map(Element::text)),
            Form::Table(form) => table = Some(form.iter().map(Text::from)),
        }
        ints.into_iter()
            .flatten()
            .chain(packed.into_iter().flatten())
            .chain(table.into_iter().flatten())
    }

    /// What [`Self::iter`] yields at `index`. Only a listpack is walked for it.
    pub fn nth(&self, index: usize) -> Option<Text<'_>> {
        match &self.0 {
            Form::Ints(ints) => ints.get(index).map(|int| Element::Int(int).text()),
            Form::Packed(pack) => pack.get(pack.seek(index)).map(Element::text),
            Form::Table(table) => table.nth(index).map(|handle| table.get(handle).into()),
        }
    }

    /// For many calls of [`Self::nth`] with an index below the length: each takes constant time.
    pub fn numbered<'a>(&'a self) -> impl Fn(usize) -> Text<'a> {
        let walked: Vec<_> =
            if let Form::Packed(_) = self.0 { self.iter().collect() } else { Vec::new() };
        move |index| walked.get(index).copied().or_else(|| self.nth(index)).expect("a member")
    }

    /// Visits about `count` members from `cursor` on, or all of a packed set, and returns the
    /// cursor to go on from.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Text<'a>)) -> u64 {
        if let Form::Table(table) = &self.0 {
            return table.scan(cursor, count, |member| visit(member.into()));
        }
        self.iter().for_each(visit);
        0
    }

    #[inline]
    fn bytes_with(&self, table_bytes: impl Fn(&Table<Names>) -> usize) -> usize {
        match &self.0 {
            Form::Ints(ints) => ints.heap_bytes(),
            Form::Packed(pack) => pack.heap_bytes(),
            Form::Table(table) => alloc_size(size_of::<Table<Names>>()) + table_bytes(table),
        }
    }
}

impl Collection for Set {
    const TYPE_NAME: &'static str = "set";

    fn encoding(&self) -> &'static str {
        match self.0 {
            Form::Ints(_) => "intset",
            Form::Packed(_) => "listpack",
            Form::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.bytes_with(Table::heap_bytes)
    }

    fn renew(&mut self, sweep: &mut Sweep) -> bool {
        let Form::Table(table) = &mut self.0 else { return false };
        table.renew(sweep)
    }

    fn recount(&self) -> usize {
        self.bytes_with(Table::recount)
    }

    #[inline]
    fn is_void(&self) -> bool {
        self.is_empty()
    }
}
