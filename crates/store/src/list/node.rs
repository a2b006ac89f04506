//! One piece of a long list: a run of listpack entries, or a single huge element kept plain.
//!
//! A run may have free room before and after it, so that a push or a pop at either end moves no
//! other entry. Only a node that is not compressed can be changed.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use super::{End, ListLimits, visit_entries};
use crate::alloc_size;
use crate::listpack::entry::Encoded;
use crate::listpack::{Element, Iter, Listpack, Position};

/// Nodes smaller than this are not worth compressing.
const MIN_COMPRESSIBLE: usize = 48;
/// Compression must save this many bytes to be kept.
const MIN_SAVING: usize = 8;
/// What a new entry is assumed to take beyond its text when a node's fill is judged. Nodes then
/// fill as Redis's do, and so lists change encoding at the same moments.
const ENTRY_ALLOWANCE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// Open, and unchanged since compression last failed to help.
    Incompressible,
    Compressed,
}

#[derive(Clone)]
pub(super) struct Node {
    buffer: Box<[u8]>,
    /// Where the contents lie in `buffer`, or would lie once decompressed.
    live: Range<usize>,
    count: u32,
    plain: bool,
    state: State,
}

impl Node {
    /// A run of `count` encoded elements.
    pub(super) fn packed(entries: impl Into<Box<[u8]>>, count: usize) -> Self {
        let buffer = entries.into();
        Self {
            live: 0..buffer.len(),
            buffer,
            count: count as u32,
            plain: false,
            state: State::Open,
        }
    }

    /// A node that holds just `text`.
    pub(super) fn single(text: &[u8], limits: ListLimits) -> Self {
        if text.len() > limits.bytes {
            return Self { plain: true, ..Self::packed(text, 1) };
        }
        let mut node = Self::packed([], 0);
        node.push(End::Tail, text, 0, limits);
        node
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.count as usize
    }

    /// The size of the contents, uncompressed.
    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.live.len()
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buffer.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        alloc_size(self.buffer.len())
    }

    pub(super) fn is_plain(&self) -> bool {
        self.plain
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.state == State::Compressed
    }

    /// Whether there is space for `text` as one more element.
    #[inline]
    pub(super) fn accepts(&self, text: &[u8], limits: ListLimits) -> bool {
        !self.plain && limits.hold(self.bytes() + text.len() + ENTRY_ALLOWANCE, self.len() + 1)
    }

    /// Whether there is space for `text` in place of element number `index`.
    pub(super) fn can_replace(&self, index: usize, text: &[u8], limits: ListLimits) -> bool {
        let freed = || self.offset(index + 1) - self.offset(index);
        !self.plain && limits.hold(self.bytes() - freed() + text.len() + ENTRY_ALLOWANCE, 1)
    }

    /// This node and the `next` as one, if they fit.
    pub(super) fn merged(&self, next: &Self, limits: ListLimits) -> Option<Self> {
        let count = self.len() + next.len();
        (!self.plain && !next.plain && limits.hold(self.bytes() + next.bytes(), count))
            .then(|| Self::packed([self.contents(), next.contents()].concat(), count))
    }

    pub(super) fn to_listpack(&self) -> Listpack {
        debug_assert!(!self.plain);
        Listpack::from_entries(&self.contents(), self.len())
    }

    #[inline]
    pub(super) fn contents(&self) -> Cow<'_, [u8]> {
        if self.is_compressed() {
            let contents = lzf_rust::decompress_into_vec(&self.buffer, self.bytes());
            Cow::Owned(contents.expect("a node that this module compressed"))
        } else {
            Cow::Borrowed(&self.buffer[self.live.clone()])
        }
    }

    /// The elements of an open run, positioned within `buffer`.
    #[inline]
    fn entries(&self) -> Iter<'_> {
        debug_assert!(!self.plain && !self.is_compressed());
        Iter::new(&self.buffer[self.live.clone()], Position(self.live.start))
    }

    /// Where element number `index` starts in `buffer`.
    #[inline]
    fn offset(&self, index: usize) -> usize {
        self.entries().seek(index, self.len()).0
    }

    /// Shows `visit` the elements from one end on, after the first `skip`, which is below `len`.
    #[inline]
    pub(super) fn walk(
        &self,
        from: End,
        skip: usize,
        visit: &mut impl FnMut(Element) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let contents = self.contents();
        if self.plain {
            return visit(Element::Bytes(&contents));
        }
        visit_entries(Iter::new(&contents, Position(0)), self.len(), from, skip, visit)
    }

    /// Adds `text` at one end. If the buffer must grow, it gains up to `spare` bytes beyond that.
    #[inline]
    pub(super) fn push(&mut self, end: End, text: &[u8], spare: usize, limits: ListLimits) {
        let entry = Encoded::new(Element::new(text));
        let len = entry.len();
        let room = match end {
            End::Head => self.live.start,
            End::Tail => self.buffer.len() - self.live.end,
        };
        if room < len {
            let usable = (limits.bytes.saturating_sub(self.bytes() + len))
                .min(limits.count.saturating_sub(self.len() + 1).saturating_mul(len));
            self.reallocate(end, len + spare.min(usable));
        }
        let start = match end {
            End::Head => {
                self.live.start -= len;
                self.live.start
            }
            End::Tail => {
                self.live.end += len;
                self.live.end - len
            }
        };
        entry.write(&mut self.buffer[start..start + len]);
        self.count += 1;
        self.state = State::Open;
    }

    /// Drops `count` elements, fewer than all, from one end.
    #[inline]
    pub(super) fn shorten(&mut self, end: End, count: usize) {
        match end {
            End::Head => self.live.start = self.offset(count),
            End::Tail => self.live.end = self.offset(self.len() - count),
        }
        self.count -= count as u32;
        self.state = State::Open;
    }

    /// Moves the contents to a buffer with exactly `room` free bytes, all at one end.
    pub(super) fn reallocate(&mut self, end: End, room: usize) {
        let (bytes, start) = (self.bytes(), if end == End::Head { room } else { 0 });
        let mut buffer = Vec::with_capacity(bytes + room);
        buffer.resize(start, 0);
        buffer.extend_from_slice(&self.buffer[self.live.clone()]);
        buffer.resize(bytes + room, 0);
        (self.buffer, self.live) = (buffer.into(), start..start + bytes);
    }

    /// Gives back the free room, if that leads to a smaller allocation.
    pub(super) fn shrink_to_fit(&mut self) {
        if !self.is_compressed() && alloc_size(self.bytes()) < self.heap_bytes() {
            self.reallocate(End::Tail, 0);
        }
    }

    /// Replaces the elements in `indices` with `text`.
    pub(super) fn splice(&mut self, indices: Range<usize>, text: &[u8]) {
        let entry = Encoded::new(Element::new(text));
        let (mut start, end) = (self.offset(indices.start), self.offset(indices.end));
        if entry.len() != end - start {
            let (before, after) =
                (&self.buffer[self.live.start..start], &self.buffer[end..self.live.end]);
            let mut buffer = Vec::with_capacity(before.len() + entry.len() + after.len());
            buffer.extend_from_slice(before);
            start = buffer.len();
            buffer.resize(start + entry.len(), 0);
            buffer.extend_from_slice(after);
            *self = Self::packed(buffer, self.len() + 1 - indices.len());
        }
        entry.write(&mut self.buffer[start..start + entry.len()]);
        self.state = State::Open;
    }

    /// The elements in `indices` as a node of their own.
    pub(super) fn slice(&self, indices: Range<usize>) -> Self {
        let bytes = self.offset(indices.start)..self.offset(indices.end);
        Self::packed(&self.buffer[bytes], indices.len())
    }

    /// Removes up to `limit` elements equal to `needle`, nearest `from` first, and returns how
    /// many. Works on a compressed node too, which it leaves open if anything went.
    pub(super) fn remove(&mut self, needle: Element, from: End, limit: usize) -> usize {
        let contents = self.contents();
        let (kept, removed) = if self.plain {
            (Vec::new(), usize::from(needle == Element::Bytes(&contents)))
        } else {
            without(&contents, needle, from, limit)
        };
        if removed > 0 {
            *self = Self::packed(kept, self.len() - removed);
        }
        removed
    }

    pub(super) fn compress(&mut self) {
        if self.state != State::Open || self.bytes() < MIN_COMPRESSIBLE {
            return;
        }
        let mut output = vec![0; self.bytes() - MIN_SAVING];
        match lzf_rust::compress(&self.buffer[self.live.clone()], &mut output) {
            Ok(len) => {
                self.buffer = output[..len].into();
                self.live = 0..self.bytes();
                self.state = State::Compressed;
            }
            Err(_) => self.state = State::Incompressible,
        }
    }

    pub(super) fn decompress(&mut self) {
        if let Cow::Owned(contents) = self.contents() {
            self.buffer = contents.into();
            self.state = State::Open;
        }
    }
}

/// How many of `entries`, up to `limit`, equal `needle`; and if any do, the entries that are left
/// once those nearest `from` are gone.
pub(super) fn without(
    entries: &[u8],
    needle: Element,
    from: End,
    limit: usize,
) -> (Vec<u8>, usize) {
    let mut rest = Iter::new(entries, Position(0));
    let mut starts = Vec::new();
    let len = needle.encoded_len();
    while starts.len() < limit && !rest.is_empty() {
        match from {
            End::Head if rest.next() == Some(needle) => starts.push(rest.front().0 - len),
            End::Tail if rest.next_back() == Some(needle) => starts.push(rest.back().0),
            End::Head | End::Tail => {}
        }
    }
    if starts.is_empty() {
        return (Vec::new(), 0);
    }
    if from == End::Tail {
        starts.reverse();
    }
    let (mut kept, mut next) = (Vec::with_capacity(entries.len() - starts.len() * len), 0);
    for &start in &starts {
        kept.extend_from_slice(&entries[next..start]);
        next = start + len;
    }
    kept.extend_from_slice(&entries[next..]);
    (kept, starts.len())
}
