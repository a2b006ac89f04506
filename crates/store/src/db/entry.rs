//! The layout of an entry: one block that holds a key and its value.
//!
//! ```text
//! header (8) | [timer position (4), deadline (8)] | body
//! body:  key, string  |  Value, key  |  Value, Box<long key>
//! ```
//!
//! A handle is live from `create` until `destroy`, `relocate` or `evacuate`. The database keeps
//! live handles only, in its dict and its timers, and passes no others: all that is unsafe here
//! rests on that.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;

use super::slab::{Era, Handle, MAX_BLOCK, Slab};
use crate::alloc::{alloc_size, prefetch};
use crate::defrag::MAX_SHARED_BYTES;
use crate::sizes::{SizeClass, SizedType};
use crate::{UnixMillis, Value};

/// The most bytes of key and string together that fit in a block, with a timer.
pub(crate) const MAX_INLINE: usize = MAX_BLOCK - ALIGNED_TIMED_BODY;
const MAX_SHORT_KEY: usize = 512;

const TIMER_POSITION: usize = size_of::<Header>();
const DEADLINE: usize = TIMER_POSITION + size_of::<u32>();
const TIMED_BODY: usize = DEADLINE + size_of::<i64>();
const ALIGNED_TIMED_BODY: usize = TIMED_BODY.next_multiple_of(align_of::<Value>());
/// In the place of a deadline, for an entry that has a timer for its members only.
const NO_DEADLINE: i64 = i64::MIN;

const TIMED: u8 = 1 << 0;
const HAS_VALUE: u8 = 1 << 1;
const LONG_KEY: u8 = 1 << 2;
const RAW: u8 = 1 << 3;
const EXPIRING_MEMBERS: u8 = 1 << 4;
/// For snapshots: see `capture`.
const MARK: u8 = 1 << 5;

#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Header {
    /// The flags in the low byte, and the 24 bits that record use above them.
    bits: u32,
    key_len: u16,
    string_len: u16,
}

impl Header {
    #[inline]
    fn has(self, flag: u8) -> bool {
        self.bits as u8 & flag != 0
    }

    #[inline]
    fn set(&mut self, flag: u8, on: bool) {
        self.bits = self.bits & !u32::from(flag) | if on { flag.into() } else { 0 };
    }

    #[inline]
    fn body_offset(self) -> usize {
        match (self.has(TIMED), self.has(HAS_VALUE)) {
            (false, _) => size_of::<Self>(),
            (true, false) => TIMED_BODY,
            (true, true) => ALIGNED_TIMED_BODY,
        }
    }

    #[inline]
    fn key_offset(self) -> usize {
        self.body_offset() + if self.has(HAS_VALUE) { size_of::<Value>() } else { 0 }
    }

    #[inline]
    fn size(self) -> usize {
        self.key_offset() + usize::from(self.key_len) + usize::from(self.string_len)
    }
}

/// What goes into a new entry.
pub(crate) enum Content<'a> {
    /// A string that [`Content::fits_inline`] allows.
    Inline(&'a [u8]),
    Value(Value),
}

impl Content<'_> {
    #[inline]
    pub(crate) fn fits_inline(key: &[u8], len: usize) -> bool {
        key.len() <= MAX_SHORT_KEY && key.len() + len <= MAX_INLINE
    }
}

/// A live entry.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    start: NonNull<u8>,
    entries: PhantomData<&'a Entries>,
}

impl<'a> Entry<'a> {
    #[inline]
    fn header(self) -> Header {
        // SAFETY: a live entry starts with its header.
        unsafe { self.start.cast().read() }
    }

    #[inline]
    fn at<T>(self, offset: usize) -> *mut T {
        self.start.as_ptr().wrapping_add(offset).cast()
    }

    #[inline]
    pub(crate) fn key(self) -> &'a [u8] {
        let header = self.header();
        // SAFETY: `create` put the key, or the box that holds it, at this offset.
        unsafe {
            match header.has(LONG_KEY) {
                true => &*self.at::<Box<[u8]>>(header.key_offset()),
                false => slice::from_raw_parts(self.at(header.key_offset()), header.key_len.into()),
            }
        }
    }

    /// The inline string; empty if the entry has a [`Value`] instead.
    #[inline]
    pub(crate) fn inline(self) -> &'a [u8] {
        let (header, len) = (self.header(), self.header().string_len.into());
        // SAFETY: the string is the last part of the entry.
        unsafe { slice::from_raw_parts(self.at(header.size() - len), len) }
    }

    #[inline]
    pub(crate) fn value(self) -> Option<&'a Value> {
        // SAFETY: with this flag the body starts with an aligned `Value`.
        self.header().has(HAS_VALUE).then(|| unsafe { &*self.at(self.header().body_offset()) })
    }

    #[inline]
    pub(crate) fn is_timed(self) -> bool {
        self.header().has(TIMED)
    }

    #[inline]
    pub(crate) fn deadline(self) -> Option<UnixMillis> {
        // SAFETY: a timed entry has a deadline at this offset.
        let stored = self.is_timed().then(|| unsafe { self.at::<i64>(DEADLINE).read_unaligned() });
        stored.filter(|stored| *stored != NO_DEADLINE).map(UnixMillis)
    }

    #[inline]
    pub(super) fn timer_position(self) -> Option<usize> {
        // SAFETY: a timed entry has a position at this offset.
        self.is_timed().then(|| unsafe { self.at::<u32>(TIMER_POSITION).read() as usize })
    }

    /// When the key, or else the first of its members, expires.
    #[inline]
    pub(crate) fn due(self) -> Option<UnixMillis> {
        earliest(self.deadline(), self.value().and_then(Value::next_deadline))
    }

    #[inline]
    pub(crate) fn is_raw(self) -> bool {
        self.header().has(RAW)
    }

    #[inline]
    pub(crate) fn usage(self) -> u32 {
        self.header().bits >> 8
    }

    #[inline]
    pub(crate) fn size_class(self) -> SizeClass {
        let inline = || SizeClass::new(SizedType::String, self.header().string_len.into());
        self.value().map_or_else(inline, SizeClass::of)
    }

    pub(crate) fn block_bytes(self) -> usize {
        Slab::block_size(self.header().size())
    }

    /// The memory outside the block, given how to measure a value.
    #[inline]
    pub(crate) fn outside_bytes(self, measure: impl Fn(&Value) -> usize) -> usize {
        let key = if self.header().has(LONG_KEY) { alloc_size(self.key().len()) } else { 0 };
        key + self.value().map_or(0, measure)
    }
}

#[inline]
pub(super) fn earliest(a: Option<UnixMillis>, b: Option<UnixMillis>) -> Option<UnixMillis> {
    a.zip(b).map(|(a, b)| a.min(b)).or(a).or(b)
}

/// All the entries of one database. Whoever drops it destroys the entries with values first.
#[derive(Default)]
pub(crate) struct Entries {
    slab: Slab,
    /// The mark of new entries.
    mark: bool,
}

impl Entries {
    pub(crate) fn block_bytes(&self) -> usize {
        self.slab.used_bytes()
    }

    #[inline]
    pub(crate) fn page_bytes(&self) -> usize {
        self.slab.page_bytes()
    }

    pub(crate) fn unused_bytes(&self) -> usize {
        self.slab.unused_bytes()
    }

    pub(crate) fn pages(&self) -> u32 {
        self.slab.pages()
    }

    /// See [`Slab::rest_of_page`].
    pub(crate) fn rest_of_page(&self, from: Handle) -> Vec<Handle> {
        self.slab.rest_of_page(from)
    }

    pub(crate) fn release_spare_pages(&mut self) {
        self.slab.release_spare_pages();
    }

    #[inline]
    pub(crate) fn get(&self, handle: Handle) -> Entry<'_> {
        Entry { start: self.slab.address(handle), entries: PhantomData }
    }

    #[inline]
    pub(super) fn era(&self) -> Era {
        self.slab.era()
    }

    /// Starts loading the entry: the one or two cache lines that most entries lie in.
    #[inline]
    pub(super) fn prefetch(&self, handle: Handle) {
        prefetch(self.get(handle).at::<u8>(0));
        prefetch(self.get(handle).at::<u8>(55));
    }

    #[inline]
    fn header_mut(&mut self, handle: Handle) -> &mut Header {
        // SAFETY: a block has room for a header, and `&mut self` excludes other references.
        unsafe { self.slab.address(handle).cast().as_mut() }
    }

    #[inline]
    fn allocate(&mut self, header: Header) -> Handle {
        let handle = self.slab.allocate(header.size());
        *self.header_mut(handle) = header;
        if header.has(TIMED) {
            self.set_deadline(handle, None);
        }
        handle
    }

    #[inline]
    pub(super) fn create(&mut self, key: &[u8], content: Content<'_>, timed: bool) -> Handle {
        let long_key = key.len() > MAX_SHORT_KEY;
        let key_len = if long_key { size_of::<Box<[u8]>>() } else { key.len() };
        let mut header = Header { bits: 0, key_len: key_len as u16, string_len: 0 };
        header.set(MARK, self.mark);
        header.set(TIMED, timed);
        header.set(LONG_KEY, long_key);
        match content {
            Content::Inline(string) => {
                assert!(Content::fits_inline(key, string.len()));
                header.string_len = string.len() as u16;
            }
            Content::Value(_) => header.set(HAS_VALUE, true),
        }
        let handle = self.allocate(header);
        let entry = self.get(handle);
        let key_start = entry.at::<u8>(header.key_offset());
        // SAFETY: the block has `header.size()` bytes, and these writes follow the header's
        // offsets. A long key comes with a `Value` only, after which its box is aligned.
        unsafe {
            match long_key {
                true => key_start.cast::<Box<[u8]>>().write(key.into()),
                false => key_start.copy_from_nonoverlapping(key.as_ptr(), key_len),
            }
            match content {
                Content::Inline(string) => {
                    key_start.add(key_len).copy_from_nonoverlapping(string.as_ptr(), string.len());
                }
                Content::Value(value) => entry.at::<Value>(header.body_offset()).write(value),
            }
        }
        handle
    }

    /// Frees the entry, and returns its value unless that was inline.
    #[inline]
    pub(super) fn destroy(&mut self, handle: Handle) -> Option<Value> {
        let entry = self.get(handle);
        let header = entry.header();
        // SAFETY: the flags say what the entry owns, and it is freed before any further use.
        let value = unsafe {
            if header.has(LONG_KEY) {
                entry.at::<Box<[u8]>>(header.key_offset()).drop_in_place();
            }
            header.has(HAS_VALUE).then(|| entry.at::<Value>(header.body_offset()).read())
        };
        self.slab.free(handle);
        value
    }

    /// Moves the entry to a new block, with or without room for a timer, and with no deadline.
    pub(super) fn relocate(&mut self, handle: Handle, timed: bool) -> Handle {
        let old = self.get(handle).header();
        let mut new = old;
        new.set(TIMED, timed);
        let moved = self.allocate(new);
        let from = self.get(handle).at::<u8>(old.body_offset());
        let to = self.get(moved).at::<u8>(new.body_offset());
        // SAFETY: both bodies have this size, and the old one is freed without being dropped.
        unsafe { to.copy_from_nonoverlapping(from, old.size() - old.body_offset()) };
        self.slab.free(handle);
        moved
    }

    /// See [`Slab::evacuate`].
    pub(super) fn evacuate(&mut self, page: u32) -> Vec<(Handle, Handle)> {
        self.slab.evacuate(page)
    }

    /// Allocates the key again, if it lies outside the block.
    pub(super) fn renew_long_key(&mut self, handle: Handle) {
        let (entry, header) = (self.get(handle), self.get(handle).header());
        if header.has(LONG_KEY) && entry.key().len() <= MAX_SHARED_BYTES {
            let copy = entry.key().into();
            // SAFETY: as in `Entry::key`, and `&mut self` excludes other references.
            unsafe { *entry.at::<Box<[u8]>>(header.key_offset()) = copy };
        }
    }

    /// Makes the inline string `len` long and returns it, if the block stays the right size.
    /// Added bytes have any contents.
    #[inline]
    pub(crate) fn resize_inline(&mut self, handle: Handle, len: usize) -> Option<&mut [u8]> {
        let header = self.get(handle).header();
        let start = header.size() - usize::from(header.string_len);
        if header.has(HAS_VALUE)
            || usize::from(header.key_len) + len > MAX_INLINE
            || Slab::block_size(start + len) != Slab::block_size(header.size())
        {
            return None;
        }
        self.header_mut(handle).string_len = len as u16;
        // SAFETY: the slice ends inside the block, whose bytes the kernel initialised, and
        // `&mut self` excludes other references.
        Some(unsafe { slice::from_raw_parts_mut(self.get(handle).at(start), len) })
    }

    #[inline]
    pub(crate) fn value_mut(&mut self, handle: Handle) -> Option<&mut Value> {
        let entry = self.get(handle);
        // SAFETY: as in `Entry::value`, and `&mut self` excludes other references.
        entry
            .header()
            .has(HAS_VALUE)
            .then(|| unsafe { &mut *entry.at(entry.header().body_offset()) })
    }

    #[inline]
    pub(super) fn set_deadline(&mut self, handle: Handle, deadline: Option<UnixMillis>) {
        let entry = self.get(handle);
        assert!(entry.is_timed());
        let stored = deadline.map_or(NO_DEADLINE, |deadline| deadline.0.max(NO_DEADLINE + 1));
        // SAFETY: a timed entry has a deadline at this offset.
        unsafe { entry.at::<i64>(DEADLINE).write_unaligned(stored) }
    }

    /// For timed entries only. It does not read the entry, which is rarely in the cache.
    #[inline]
    pub(super) fn set_timer_position(&mut self, handle: Handle, position: usize) {
        debug_assert!(self.get(handle).is_timed());
        // SAFETY: the timers hold timed entries only, which have a position at this offset.
        unsafe { self.get(handle).at::<u32>(TIMER_POSITION).write(position as u32) }
    }

    /// Notes whether the value has members that expire, and returns whether it had.
    pub(super) fn set_expiring_members(&mut self, handle: Handle, has: bool) -> bool {
        let header = self.header_mut(handle);
        let had = header.has(EXPIRING_MEMBERS);
        header.set(EXPIRING_MEMBERS, has);
        had
    }

    pub(super) fn flip_mark(&mut self) {
        self.mark = !self.mark;
    }

    /// Gives the entry the mark of new entries, and returns whether it had the other.
    #[inline]
    pub(super) fn mark(&mut self, handle: Handle) -> bool {
        let mark = self.mark;
        let differs = self.get(handle).header().has(MARK) != mark;
        self.header_mut(handle).set(MARK, mark);
        differs
    }

    #[inline]
    pub(crate) fn set_raw(&mut self, handle: Handle, raw: bool) {
        self.header_mut(handle).set(RAW, raw);
    }

    #[inline]
    pub(crate) fn set_usage(&mut self, handle: Handle, usage: u32) {
        let header = self.header_mut(handle);
        header.bits = usage << 8 | header.bits & 0xff;
    }
}
