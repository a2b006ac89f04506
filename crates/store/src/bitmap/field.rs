//! BITFIELD's integers: 1 to 64 bits wide, big-endian, at any bit offset.
//!
//! A field spans at most nine bytes, so all the work is done in one 128-bit word.

use std::ops::Range;

/// What becomes of a value that doesn't fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Wrap,
    Saturate,
    Fail,
}

/// An integer type. Every value of every such type fits an `i64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    is_signed: bool,
    width: u32,
}

impl Field {
    /// Gives `None` unless the width is 1 to 64 bits, or 1 to 63 if unsigned.
    pub fn new(is_signed: bool, width: u32) -> Option<Self> {
        (1..=63 + u32::from(is_signed)).contains(&width).then_some(Self { is_signed, width })
    }

    pub fn width(self) -> u64 {
        self.width.into()
    }

    /// The length of the shortest string that holds the field at this offset.
    pub fn end(self, offset: u64) -> usize {
        self.span(offset).end
    }

    fn span(self, offset: u64) -> Range<usize> {
        (offset / 8) as usize..(offset + self.width()).div_ceil(8) as usize
    }

    /// The bytes that hold the field, at the top of a word, and how many bits lie below the field.
    fn window(self, bytes: &[u8], offset: u64) -> (u128, u32) {
        let span = self.span(offset);
        let present = bytes.get(span.start..span.end.min(bytes.len())).unwrap_or_default();
        let mut word = [0; 16];
        word[..present.len()].copy_from_slice(present);
        (u128::from_be_bytes(word), u128::BITS - (offset % 8) as u32 - self.width)
    }

    pub fn get(self, bytes: &[u8], offset: u64) -> i64 {
        let (word, below) = self.window(bytes, offset);
        self.wrap((word >> below) as i128)
    }

    /// `bytes` must reach to `end(offset)`.
    pub fn set(self, bytes: &mut [u8], offset: u64, value: i64) {
        let (word, below) = self.window(bytes, offset);
        let mask = ((1 << self.width) - 1) << below;
        let word = word & !mask | (value as u128) << below & mask;
        let span = self.span(offset);
        bytes[span.clone()].copy_from_slice(&word.to_be_bytes()[..span.len()]);
    }

    /// What SET stores. Redis reads a negative number for an unsigned field as a vast one.
    pub fn assigned(self, value: i64, overflow: Overflow) -> Option<i64> {
        self.fit(if self.is_signed { value.into() } else { (value as u64).into() }, overflow)
    }

    /// What INCRBY stores.
    pub fn sum(self, value: i64, increment: i64, overflow: Overflow) -> Option<i64> {
        self.fit(i128::from(value) + i128::from(increment), overflow)
    }

    fn fit(self, exact: i128, overflow: Overflow) -> Option<i64> {
        let max = (1 << (self.width - u32::from(self.is_signed))) - 1;
        let min = if self.is_signed { -max - 1 } else { 0 };
        match overflow {
            Overflow::Wrap => Some(self.wrap(exact)),
            Overflow::Saturate => Some(exact.clamp(min, max) as i64),
            Overflow::Fail => (min..=max).contains(&exact).then_some(exact as i64),
        }
    }

    /// The value of the lowest `width` bits.
    fn wrap(self, bits: i128) -> i64 {
        let spare = u64::BITS - self.width;
        let top = (bits as u64) << spare;
        if self.is_signed { top as i64 >> spare } else { (top >> spare) as i64 }
    }
}
