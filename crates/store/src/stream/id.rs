//! The ID of a stream entry: a time in milliseconds and a sequence number within it.

use std::fmt;
use std::ops::{Deref, RangeInclusive};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamId {
    pub ms: u64,
    pub seq: u64,
}

impl StreamId {
    /// Below every entry: no entry has this ID.
    pub const ZERO: Self = Self::new(0, 0);
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);
    pub const ALL: RangeInclusive<Self> = Self::ZERO..=Self::MAX;

    pub const fn new(ms: u64, seq: u64) -> Self {
        Self { ms, seq }
    }

    pub fn successor(self) -> Option<Self> {
        match self.seq.checked_add(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_add(1)?, 0)),
        }
    }

    pub fn predecessor(self) -> Option<Self> {
        match self.seq.checked_sub(1) {
            Some(seq) => Some(Self::new(self.ms, seq)),
            None => Some(Self::new(self.ms.checked_sub(1)?, u64::MAX)),
        }
    }

    /// The form `ms-seq`. Allocates nothing.
    #[inline]
    pub fn text(self) -> IdText {
        let mut text = IdText { bytes: [b'-'; MAX_TEXT_LEN], len: 0 };
        text.put(0, self.ms);
        text.put(text.len + 1, self.seq);
        text
    }
}

impl fmt::Debug for StreamId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.ms, self.seq)
    }
}

/// Two numbers of twenty digits and a dash.
const MAX_TEXT_LEN: usize = 41;

/// The text of a [`StreamId`]; dereferences to `[u8]`.
pub struct IdText {
    bytes: [u8; MAX_TEXT_LEN],
    len: usize,
}

impl IdText {
    #[inline]
    fn put(&mut self, at: usize, number: u64) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(number).as_bytes();
        self.len = at + digits.len();
        self.bytes[at..self.len].copy_from_slice(digits);
    }
}

impl Deref for IdText {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
