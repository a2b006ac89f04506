//! A run of consecutive entries, packed as Redis packs a stream node.
//!
//! Redis's node is a listpack of these elements:
//!
//! ```text
//! live deleted  n name1 .. nameN 0  entry entry ..
//! entry = flags ms seq  value1 .. valueN           back    (the node's names)
//!       | flags ms seq  m name1 value1 .. valueM   back    (names of its own)
//! ```
//!
//! `ms` and `seq` are differences from the node's base ID, and `back` counts the entry's other
//! elements. Here the two leading counts are kept beside the bytes, and the bytes have spare
//! capacity, so that an append moves nothing. A deleted entry keeps its bytes, under a flag.

use std::iter;

use super::StreamId;
use crate::listpack::entry::Encoded;
use crate::listpack::{self, Element, Iter, Listpack, Position};

const DELETED: i64 = 1;
const NODE_NAMES: i64 = 2;

/// The names and values of an entry that is about to be added.
pub trait NewFields<'a>: ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone {}
impl<'a, T: ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone> NewFields<'a> for T {}

#[derive(Clone, Debug)]
pub(super) struct Node {
    bytes: Vec<u8>,
    /// Where the first live entry starts, so that trimming never walks the deleted ones again.
    first_live: usize,
    live: u32,
    deleted: u32,
}

impl Node {
    /// A node for entries with these names, with room for `capacity` bytes.
    pub fn new<'a>(fields: impl NewFields<'a>, capacity: usize) -> Self {
        let bytes = Vec::with_capacity(capacity);
        let mut node = Self { bytes, first_live: 0, live: 0, deleted: 0 };
        node.put(Element::Int(fields.len() as i64));
        fields.for_each(|(name, _)| node.put(Element::new(name)));
        node.put(Element::Int(0));
        node.first_live = node.bytes.len();
        node
    }

    pub fn live(&self) -> usize {
        self.live as usize
    }

    /// The entries that it has bytes for, the deleted ones too.
    pub fn stored(&self) -> usize {
        self.live() + self.deleted as usize
    }

    pub fn capacity(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }

    fn counts(&self) -> [Element<'static>; 2] {
        [self.live, self.deleted].map(|count| Element::Int(count.into()))
    }

    /// The length of [`Self::to_listpack`].
    #[inline]
    pub fn packed_len(&self) -> usize {
        let [live, deleted] = self.counts().map(Element::encoded_len);
        listpack::OVERHEAD + live + deleted + self.bytes.len()
    }

    pub fn to_listpack(&self) -> Listpack {
        let mut packed = Listpack::from_entries(&self.bytes, self.elements_from(0).count());
        packed.insert(packed.start(), &self.counts());
        packed
    }

    /// The inverse of [`Self::to_listpack`]; `None` unless all of `pack` is as described above,
    /// with an entry at least, and live ones that ascend from `base`.
    pub fn from_listpack(base: StreamId, pack: &Listpack) -> Option<Self> {
        fn int<T: TryFrom<i64>>(elements: &mut Iter) -> Option<T> {
            elements.next()?.as_int()?.try_into().ok()
        }
        let mut rest = pack.iter();
        let counts: [u32; 2] = [int(&mut rest)?, int(&mut rest)?];
        let start = rest.front().0;
        let names = int::<u32>(&mut rest)? as usize;
        if rest.nth(names)? != Element::Int(0) {
            return None;
        }
        let (mut found, mut first_live, mut last) = ([0; 2], None, StreamId::ZERO);
        while !rest.is_empty() {
            let at = rest.front().0;
            let flags =
                int(&mut rest).filter(|flags: &i64| flags & !(DELETED | NODE_NAMES) == 0)?;
            let ms = base.ms.wrapping_add_signed(int(&mut rest)?);
            let id = StreamId::new(ms, base.seq.wrapping_add_signed(int(&mut rest)?));
            let (head, body) = match flags & NODE_NAMES {
                0 => (4, 2 * int::<u32>(&mut rest)? as usize),
                _ => (3, names),
            };
            if body == 0 || rest.nth(body)? != Element::Int((head + body) as i64) {
                return None;
            }
            found[(flags & DELETED) as usize] += 1;
            if flags & DELETED == 0 {
                last = Some(id).filter(|id| *id > last && *id >= base)?;
                first_live.get_or_insert(at);
            }
        }
        (found == counts && found != [0, 0]).then(|| Self {
            bytes: pack.as_bytes()[start..pack.end().0].into(),
            first_live: first_live.unwrap_or(pack.end().0) - start,
            live: counts[0],
            deleted: counts[1],
        })
    }

    #[inline]
    fn put(&mut self, element: Element) {
        let (encoded, end) = (Encoded::new(element), self.bytes.len());
        self.bytes.resize(end + encoded.len(), 0);
        encoded.write(&mut self.bytes[end..]);
    }

    /// Appends an entry whose ID is above all the others.
    #[inline]
    pub fn push<'a>(&mut self, base: StreamId, id: StreamId, fields: impl NewFields<'a>) {
        let (count, names) = self.names();
        let shared = count == fields.len()
            && fields.clone().zip(names).all(|((name, _), known)| Element::new(name) == known);
        let count = fields.len() as i64;
        self.put(Element::Int(if shared { NODE_NAMES } else { 0 }));
        self.put(Element::Int(id.ms.wrapping_sub(base.ms).cast_signed()));
        self.put(Element::Int(id.seq.wrapping_sub(base.seq).cast_signed()));
        if !shared {
            self.put(Element::Int(count));
        }
        for (name, value) in fields {
            if !shared {
                self.put(Element::new(name));
            }
            self.put(Element::new(value));
        }
        self.put(Element::Int(if shared { 3 + count } else { 4 + 2 * count }));
        self.live += 1;
    }

    #[inline]
    fn elements_from(&self, offset: usize) -> Iter<'_> {
        Iter::new(&self.bytes[offset..], Position(offset))
    }

    /// How many names the node has, and the elements from the first of them on.
    #[inline]
    fn names(&self) -> (usize, Iter<'_>) {
        let mut elements = self.elements_from(0);
        (number(elements.next()) as usize, elements)
    }

    /// The live entries.
    pub fn entries(&self, base: StreamId) -> impl DoubleEndedIterator<Item = Entry<'_>> {
        self.stored_from(base, self.first_live).filter(Entry::is_live)
    }

    /// The ID of the last entry, even if that is deleted.
    pub fn last_stored_id(&self, base: StreamId) -> StreamId {
        self.stored_from(base, 0).next_back().map_or(base, |entry| entry.id)
    }

    fn stored_from(&self, base: StreamId, offset: usize) -> Stored<'_> {
        let (name_count, names) = self.names();
        Stored { bytes: &self.bytes, base, name_count, names, rest: self.elements_from(offset) }
    }

    /// Shows `judge` the live entries in order, and deletes those that it says to.
    /// Returns how many that was.
    pub fn delete_where(
        &mut self,
        base: StreamId,
        mut judge: impl FnMut(StreamId) -> Verdict,
    ) -> usize {
        let (before, mut at) = (self.live, self.first_live);
        while at < self.bytes.len() {
            let mut stored = self.stored_from(base, at);
            let entry = stored.next().expect("an entry in the bytes that are left");
            let (id, mut flags, next) = (entry.id, entry.flags, stored.rest.front().0);
            if flags & DELETED == 0 {
                match judge(id) {
                    Verdict::Stop => break,
                    Verdict::Keep => {}
                    Verdict::Delete => {
                        flags |= DELETED;
                        // A small number is its own encoding.
                        self.bytes[at] = flags as u8;
                        self.live -= 1;
                        self.deleted += 1;
                    }
                }
            }
            if flags & DELETED != 0 && at == self.first_live {
                self.first_live = next;
            }
            at = next;
        }
        (before - self.live) as usize
    }
}

/// What becomes of an entry in a walk that deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Delete,
    Keep,
    /// Keep it and all that follow.
    Stop,
}

#[inline]
fn number(element: Option<Element>) -> i64 {
    element.and_then(Element::as_int).expect("a number in a well-formed node")
}

/// An entry, borrowed from its node.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub id: StreamId,
    flags: i64,
    field_count: usize,
    node_names: Iter<'a>,
    body: Iter<'a>,
}

impl<'a> Entry<'a> {
    fn is_live(&self) -> bool {
        self.flags & DELETED == 0
    }

    pub fn field_count(&self) -> usize {
        self.field_count
    }

    /// The names and values, in the order given.
    pub fn fields(self) -> impl Iterator<Item = (Element<'a>, Element<'a>)> {
        let Self { flags, field_count, mut node_names, mut body, .. } = self;
        let field = move || {
            let name = if flags & NODE_NAMES == 0 { body.next() } else { node_names.next() };
            name.zip(body.next())
        };
        iter::from_fn(field).take(field_count)
    }
}

/// A node's entries, live or not.
struct Stored<'a> {
    bytes: &'a [u8],
    base: StreamId,
    name_count: usize,
    names: Iter<'a>,
    rest: Iter<'a>,
}

impl<'a> Stored<'a> {
    /// The entry that `body` starts with.
    #[inline]
    fn decode(&self, mut body: Iter<'a>) -> Entry<'a> {
        let flags = number(body.next());
        let ms = self.base.ms.wrapping_add_signed(number(body.next()));
        let seq = self.base.seq.wrapping_add_signed(number(body.next()));
        let field_count =
            if flags & NODE_NAMES == 0 { number(body.next()) as usize } else { self.name_count };
        let node_names = self.names.clone();
        Entry { id: StreamId { ms, seq }, flags, field_count, node_names, body }
    }
}

impl<'a> Iterator for Stored<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let entry = self.decode(self.rest.clone());
        let per_field = if entry.flags & NODE_NAMES == 0 { 2 } else { 1 };
        self.rest = entry.body.clone();
        self.rest.skip_front(entry.field_count * per_field + 1);
        Some(entry)
    }
}

impl DoubleEndedIterator for Stored<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        let end = self.rest.back().0;
        let elements = number(Some(self.rest.next_back()?));
        self.rest.skip_back(elements as usize);
        let start = self.rest.back();
        Some(self.decode(Iter::new(&self.bytes[start.0..end], start)))
    }
}
