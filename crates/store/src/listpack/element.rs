//! What a listpack holds: an integer or a string of bytes, borrowed.

use std::ops::Deref;

use slotwise_resp::parse_i64;

/// The longest decimal form of an `i64`, sign included.
const MAX_DIGITS: usize = 20;

/// A string as a listpack sees it.
///
/// `Bytes` never holds the canonical decimal form of an `i64`, so `==` on elements is `==` on
/// their text. [`Element::new`] sees to that: parse a needle once, then compare it many times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element<'a> {
    Int(i64),
    Bytes(&'a [u8]),
}

impl<'a> Element<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        match text.first() {
            Some(b'0'..=b'9' | b'-') => parse_i64(text).map_or(Self::Bytes(text), Self::Int),
            _ => Self::Bytes(text),
        }
    }

    #[inline]
    pub fn as_int(self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(value),
            Self::Bytes(_) => None,
        }
    }

    /// The bytes that this element was made from. Allocates nothing.
    #[inline]
    pub fn text(self) -> Text<'a> {
        Text(match self {
            Self::Bytes(bytes) => Repr::Borrowed(bytes),
            Self::Int(value) => {
                let mut buffer = itoa::Buffer::new();
                let printed = buffer.format(value).as_bytes();
                let mut digits = [0; MAX_DIGITS];
                digits[..printed.len()].copy_from_slice(printed);
                Repr::Digits { digits, len: printed.len() as u8 }
            }
        })
    }

    pub fn to_vec(self) -> Vec<u8> {
        self.text().to_vec()
    }
}

impl<'a> From<&'a [u8]> for Element<'a> {
    #[inline]
    fn from(text: &'a [u8]) -> Self {
        Self::new(text)
    }
}

impl From<i64> for Element<'_> {
    #[inline]
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

/// The text of an [`Element`]; dereferences to `[u8]`.
#[derive(Clone, Copy, Debug)]
pub struct Text<'a>(Repr<'a>);

#[derive(Clone, Copy, Debug)]
enum Repr<'a> {
    Borrowed(&'a [u8]),
    Digits { digits: [u8; MAX_DIGITS], len: u8 },
}

impl<'a> From<&'a [u8]> for Text<'a> {
    #[inline]
    fn from(bytes: &'a [u8]) -> Self {
        Self(Repr::Borrowed(bytes))
    }
}

impl Deref for Text<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Repr::Borrowed(bytes) => bytes,
            Repr::Digits { digits, len } => &digits[..usize::from(*len)],
        }
    }
}

impl AsRef<[u8]> for Text<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}
