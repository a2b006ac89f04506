//! The cursor through which a handler reads its arguments.
//!
//! The arity was checked before, so only optional arguments can be missing: a syntax error.

use std::ops::RangeInclusive;

use slotwise_resp::{Argv, parse_i64};
use slotwise_store::Str;

use crate::long_double::parse_double;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Args<'a> {
    rest: Argv<'a>,
}

/// An argument in upper case, to `match` on. One that is no short ASCII word reads as `""`.
#[derive(Clone, Copy)]
pub struct Keyword<'a> {
    upper: [u8; 24],
    /// The argument as it was given.
    pub given: &'a [u8],
}

impl<'a> Keyword<'a> {
    #[inline]
    pub fn new(given: &'a [u8]) -> Self {
        let mut upper = [0; 24];
        upper.iter_mut().zip(given).for_each(|(to, from)| *to = from.to_ascii_uppercase());
        Self { upper, given }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        self.upper.get(..self.given.len()).and_then(|word| str::from_utf8(word).ok()).unwrap_or("")
    }
}

impl<'a> Args<'a> {
    /// `rest` is what follows the name of the command and of its subcommand.
    #[inline]
    pub fn new(rest: Argv<'a>) -> Self {
        Self { rest }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.rest.get(0)
    }

    /// The arguments that are left, without reading them.
    #[inline]
    pub fn rest(&self) -> Argv<'a> {
        self.rest
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        match self.next() {
            Some(bytes) => Ok(bytes),
            None => Err(Error::SYNTAX),
        }
    }

    #[inline]
    pub fn key(&mut self) -> Result<&'a [u8]> {
        self.bytes()
    }

    /// An argument to store as a string: a long one is kept without a copy.
    #[inline]
    pub fn string(&mut self) -> Result<Str<'a>> {
        let blob = self.rest.blob(0);
        let bytes = self.bytes()?;
        Ok(blob.map_or(Str::Bytes(bytes), Str::Blob))
    }

    /// The next `count` arguments.
    #[inline]
    pub fn several(&mut self, count: usize) -> Result<Argv<'a>> {
        if count > self.rest.len() {
            return Err(Error::SYNTAX);
        }
        let taken = self.rest.slice(0..count);
        self.rest = self.rest.skip(count);
        Ok(taken)
    }

    #[inline]
    pub fn integer(&mut self) -> Result<i64> {
        match parse_i64(self.bytes()?) {
            Some(integer) => Ok(integer),
            None => Err(Error::NOT_AN_INTEGER),
        }
    }

    /// An integer in `range`, with Redis's usual errors.
    pub fn integer_in(&mut self, range: RangeInclusive<i64>) -> Result<i64> {
        let (value, min, max) = (self.integer()?, range.start(), range.end());
        range.contains(&value).then_some(value).ok_or_else(|| {
            Error::text(format_args!(
                "ERR value is out of range, value must between {min} and {max}"
            ))
        })
    }

    /// An integer in `range`; anything else gets `message`.
    #[inline]
    pub fn integer_or(&mut self, range: RangeInclusive<i64>, message: &'static str) -> Result<i64> {
        let value = parse_i64(self.bytes()?).filter(|value| range.contains(value));
        value.ok_or_else(|| Error::new(message))
    }

    /// A count that may be zero.
    #[inline]
    pub fn amount(&mut self) -> Result<usize> {
        Ok(self.integer_or(0..=i64::MAX, "ERR value is out of range, must be positive")? as usize)
    }

    #[inline]
    pub fn float(&mut self) -> Result<f64> {
        parse_double(self.bytes()?).ok_or(Error::NOT_A_FLOAT)
    }

    /// The next argument, if there is one: `while let Some(word) = args.keyword()`.
    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.next().map(Keyword::new)
    }

    /// Reads the next argument if it is `word`, in any case.
    #[inline]
    pub fn accept(&mut self, word: &str) -> bool {
        let found = self.peek().is_some_and(|next| next.eq_ignore_ascii_case(word.as_bytes()));
        if found {
            self.next();
        }
        found
    }

    /// A syntax error if any argument is left.
    #[inline]
    pub fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(Error::SYNTAX) }
    }
}

impl<'a> Iterator for Args<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let next = self.peek()?;
        self.rest = self.rest.skip(1);
        Some(next)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.rest.len(), Some(self.rest.len()))
    }
}

impl ExactSizeIterator for Args<'_> {}
