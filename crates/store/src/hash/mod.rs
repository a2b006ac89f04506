//! Fields with values, each of which may have a deadline: a listpack while they are few and short,
//! and otherwise a table. A hash never returns to a smaller form.
//!
//! The keyspace reclaims expired fields when their key is looked up. Of a table it reclaims only
//! so many at a time, and the rest have *lapsed*: [`Hash::len`], [`Hash::iter`] and [`Hash::nth`]
//! still include them, and nothing else does. [`crate::Keyspace::read_whole`] leaves none.

mod packed;
mod saved;
mod table;
#[cfg(test)]
mod tests;

use packed::Packed;
use slotwise_config::Settings;
use table::FieldTable;

use crate::listpack::Text;
use crate::{Collection, Expiry, Sweep, UnixMillis};

/// How large the packed form may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub listpack_entries: usize,
    pub listpack_value: usize,
}

impl From<&Settings> for Limits {
    #[inline]
    fn from(settings: &Settings) -> Self {
        Self {
            listpack_entries: settings.hash_max_listpack_entries,
            listpack_value: settings.hash_max_listpack_value,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: Text<'a>,
    pub value: Text<'a>,
    pub deadline: Option<UnixMillis>,
}

impl Field<'_> {
    /// Whether it has not expired. Only a replica's readers meet fields that have.
    #[inline]
    pub fn is_live(&self, horizon: UnixMillis) -> bool {
        self.deadline.is_none_or(|deadline| deadline >= horizon)
    }
}

#[derive(Clone, Debug)]
enum Form {
    Packed(Packed),
    Table(Box<FieldTable>),
}

#[derive(Clone, Debug)]
pub struct Hash(Form);

impl Default for Hash {
    fn default() -> Self {
        Self(Form::Packed(Packed::default()))
    }
}

impl Hash {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Packed(packed) => packed.len(),
            Form::Table(table) => table.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn field(&self, name: &[u8]) -> Option<Field<'_>> {
        match &self.0 {
            Form::Packed(packed) => packed.get(name),
            Form::Table(table) => table.get(name),
        }
    }

    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<Text<'_>> {
        self.field(name).map(|field| field.value)
    }

    /// Like [`Self::get`], for a field that [`Field::is_live`].
    #[inline]
    pub fn get_live(&self, name: &[u8], horizon: UnixMillis) -> Option<Text<'_>> {
        self.field(name).filter(|field| field.is_live(horizon)).map(|field| field.value)
    }

    /// Lists the fields that are live, unless all are.
    #[inline]
    pub fn live_part(&self, horizon: UnixMillis) -> Option<Vec<Field<'_>>> {
        let any_expired = self.next_deadline().is_some_and(|deadline| deadline < horizon);
        any_expired.then(|| self.iter().filter(|field| field.is_live(horizon)).collect())
    }

    /// Leaves the packed form if it cannot hold `count` fields.
    #[inline]
    pub fn reserve(&mut self, count: usize, limits: Limits) {
        if count > limits.listpack_entries {
            self.unpack();
        }
    }

    fn unpack(&mut self) {
        let Form::Packed(packed) = &self.0 else { return };
        let mut table = Box::<FieldTable>::default();
        for Field { name, value, deadline } in packed.iter() {
            table.set(&name, &value, deadline.map_or(Expiry::Never, Expiry::At));
        }
        self.0 = Form::Table(table);
    }

    /// Returns whether the field is new. A deadline is in the future.
    #[inline]
    pub fn set(&mut self, name: &[u8], value: &[u8], expiry: Expiry, limits: Limits) -> bool {
        loop {
            match &mut self.0 {
                Form::Table(table) => return table.set(name, value, expiry),
                Form::Packed(packed)
                    if name.len().max(value.len()) <= limits.listpack_value
                        && packed.can_grow_by(name.len() + value.len()) =>
                {
                    let added = packed.set(name, value, expiry);
                    self.reserve(self.len(), limits);
                    return added;
                }
                Form::Packed(_) => self.unpack(),
            }
        }
    }

    /// Sets several fields, and counts the new ones.
    #[inline]
    pub fn set_all<'a>(
        &mut self,
        pairs: impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])>,
        expiry: Expiry,
        limits: Limits,
    ) -> usize {
        self.reserve(pairs.len(), limits);
        pairs.filter(|(name, value)| self.set(name, value, expiry, limits)).count()
    }

    /// Makes room for deadlines, as Redis does for any command that could set one.
    pub fn make_timed(&mut self) {
        if let Form::Packed(packed) = &mut self.0 {
            packed.make_timed();
        }
    }

    /// Sets or clears the deadline of a field that exists. A deadline is in the future.
    pub fn set_deadline(&mut self, name: &[u8], deadline: Option<UnixMillis>) {
        match &mut self.0 {
            Form::Table(table) => table.set_deadline(name, deadline),
            Form::Packed(packed) => {
                if let Some(value) = packed.get(name).map(|field| field.value.to_vec()) {
                    packed.set(name, &value, deadline.map_or(Expiry::Never, Expiry::At));
                }
            }
        }
    }

    /// Returns whether the field was there.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        match &mut self.0 {
            Form::Packed(packed) => packed.remove(name),
            Form::Table(table) => table.remove(name, false),
        }
    }

    /// Removes the field if it has lapsed, and says whether it had.
    #[inline]
    pub(crate) fn remove_lapsed(&mut self, name: &[u8]) -> bool {
        let Form::Table(table) = &mut self.0 else { return false };
        table.any_lapsed() && table.remove(name, true)
    }

    /// Makes the fields that have lapsed ordinary ones again.
    pub(crate) fn revive(&mut self) {
        if let Form::Table(table) = &mut self.0 {
            table.revive();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        let (packed, table) = match &self.0 {
            Form::Packed(packed) => (Some(packed.iter()), None),
            Form::Table(table) => (None, Some(table.iter())),
        };
        packed.into_iter().flatten().chain(table.into_iter().flatten())
    }

    /// What [`Self::iter`] yields at `index`. Only a listpack is walked for it.
    pub fn nth(&self, index: usize) -> Option<Field<'_>> {
        match &self.0 {
            Form::Packed(packed) => packed.nth(index),
            Form::Table(table) => table.nth(index),
        }
    }

    /// For many calls of [`Self::nth`] with an index below the length: each takes constant time.
    pub fn numbered<'a>(&'a self) -> impl Fn(usize) -> Field<'a> {
        let walked: Vec<_> =
            if let Form::Packed(_) = self.0 { self.iter().collect() } else { Vec::new() };
        move |index| walked.get(index).copied().or_else(|| self.nth(index)).expect("a field")
    }

    /// Visits about `count` fields from `cursor` on, or all of a packed hash, and returns the
    /// cursor to go on from.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, visit: impl FnMut(Field<'a>)) -> u64 {
        match &self.0 {
            Form::Table(table) => table.scan(cursor, count, visit),
            Form::Packed(packed) => {
                packed.iter().for_each(visit);
                0
            }
        }
    }
}

impl Collection for Hash {
    const TYPE_NAME: &'static str = "hash";

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Packed(packed) if packed.is_timed() => "listpackex",
            Form::Packed(_) => "listpack",
            Form::Table(_) => "hashtable",
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Packed(packed) => packed.heap_bytes(),
            Form::Table(table) => table.heap_bytes(),
        }
    }

    fn renew(&mut self, sweep: &mut Sweep) -> bool {
        let Form::Table(table) = &mut self.0 else { return false };
        table.renew(sweep)
    }

    fn recount(&self) -> usize {
        match &self.0 {
            Form::Packed(_) => self.heap_bytes(),
            Form::Table(table) => table.recount(),
        }
    }

    #[inline]
    fn is_void(&self) -> bool {
        self.is_empty()
    }

    #[inline]
    fn next_deadline(&self) -> Option<UnixMillis> {
        match &self.0 {
            Form::Packed(packed) => packed.next_deadline(),
            Form::Table(table) => table.next_deadline(),
        }
    }

    fn expire_members(&mut self, now: UnixMillis, limit: usize, gone: &mut dyn FnMut(&[u8])) {
        match &mut self.0 {
            // Cutting off the front of a listpack costs about the same however much goes.
            Form::Packed(packed) => packed.expire(now, gone),
            Form::Table(table) => table.expire(now, limit, gone),
        }
    }
}
