//! Parses requests: RESP arrays of bulk strings, and inline commands.
//!
//! A well-formed frame that has arrived whole takes the short path, which keeps no state. All
//! else goes through a state machine that reads each byte once, however the input is split.

use std::fmt;

use crate::{ArgRange, Arguments, BLOB_MIN_LEN, Blob, parse_i64, split_args};

const MAX_LINE_LEN: usize = 64 * 1024;
const MAX_ARGUMENTS: i64 = i32::MAX as i64;
const MAX_ARGUMENTS_BEFORE_AUTH: usize = 10;
const MAX_BULK_LEN_BEFORE_AUTH: usize = 16 * 1024;
/// An argument's buffer is at most this many times the bytes that have arrived.
const BULK_GROWTH: usize = 32;
/// From this length on, a read of its own costs an argument less than a copy does.
const LONG_ARGUMENT_LEN: usize = 64 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_bulk_len: usize,
    pub authenticated: bool,
}

/// Input after which nothing more on the connection can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProtocolError {
    InlineTooBig,
    UnbalancedQuotes,
    CountTooBig,
    InvalidCount,
    CountBeforeAuth,
    ExpectedBulk(u8),
    LengthTooBig,
    InvalidLength,
    LengthBeforeAuth,
}

impl fmt::Display for ProtocolError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Protocol error: ")?;
        out.write_str(match self {
            Self::InlineTooBig => "too big inline request",
            Self::UnbalancedQuotes => "unbalanced quotes in request",
            Self::CountTooBig => "too big mbulk count string",
            Self::InvalidCount => "invalid multibulk length",
            Self::CountBeforeAuth => "unauthenticated multibulk length",
            Self::ExpectedBulk(byte) => {
                return write!(out, "expected '$', got '{}'", char::from(*byte));
            }
            Self::LengthTooBig => "too big bulk count string",
            Self::InvalidLength => "invalid bulk length",
            Self::LengthBeforeAuth => "unauthenticated bulk length",
        })
    }
}

/// The buffer of an argument, and how many of its missing bytes fit in the spare capacity.
#[derive(Debug)]
pub struct Unfilled {
    pub buffer: Vec<u8>,
    pub room: usize,
}

/// One connection's parser. It holds memory only while a request is incomplete.
#[derive(Debug, Default)]
pub struct Parser {
    partial: Option<Box<Partial>>,
}

impl Parser {
    /// Reads the next request from `input` into `out`, and moves `input` past what was read.
    /// `None` means that all of `input` was taken, and more is needed. A blank line or an empty
    /// array gives an empty range.
    #[inline]
    pub fn parse(
        &mut self,
        input: &mut &[u8],
        limits: Limits,
        out: &mut Arguments,
    ) -> Result<Option<ArgRange>, ProtocolError> {
        let first = out.len();
        if self.partial.is_none() && limits.authenticated {
            if let Some(len) = whole_frame(input, limits.max_bulk_len, out) {
                let (frame, rest) = input.split_at(len);
                out.commit_frame(frame);
                *input = rest;
                return Ok(Some(first..out.len()));
            }
            out.truncate(first);
        }
        if input.is_empty() { Ok(None) } else { self.parse_in_steps(input, limits, out) }
    }

    fn parse_in_steps(
        &mut self,
        input: &mut &[u8],
        limits: Limits,
        out: &mut Arguments,
    ) -> Result<Option<ArgRange>, ProtocolError> {
        let partial = self.partial.get_or_insert_default();
        while !input.is_empty() {
            if partial.step(input, limits)? {
                let range = out.extend(partial.arguments.all());
                self.partial = None;
                return Ok(Some(range));
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn is_in_long_argument(&self) -> bool {
        let expect = self.partial.as_ref().map(|partial| partial.expect);
        matches!(expect, Some(Expect::Bulk(LONG_ARGUMENT_LEN..)))
    }

    /// Lends out the buffer of a long argument that has begun, for input to be added to it.
    /// Nothing more is parsed until [`Self::return_buffer`].
    pub fn lend_buffer(&mut self) -> Option<Unfilled> {
        let partial = self.partial.as_mut()?;
        let Expect::Bulk(len @ LONG_ARGUMENT_LEN..) = partial.expect else { return None };
        let arrived = Some(partial.buffer.len()).filter(|arrived| (1..len).contains(arrived))?;
        partial.make_room(arrived + 1, len);
        let room = partial.buffer.capacity().min(len) - arrived;
        Some(Unfilled { buffer: std::mem::take(&mut partial.buffer), room })
    }

    pub fn return_buffer(&mut self, buffer: Vec<u8>) {
        if let Some(partial) = &mut self.partial {
            partial.buffer = buffer;
        }
    }

    /// The memory held for an incomplete request.
    #[inline]
    pub fn buffered(&self) -> usize {
        self.partial.as_ref().map_or(0, |partial| partial.arguments.size() + partial.buffer.len())
    }
}

/// Notes the arguments of the frame that starts `input`, and returns its length.
#[inline]
fn whole_frame(input: &[u8], max_bulk_len: usize, out: &mut Arguments) -> Option<usize> {
    let (count, mut at) = short_header(input, 0, b'*')?;
    for _ in 0..count {
        let (len, start) = short_header(input, at, b'$')?;
        at = start + len + 2;
        if len >= BLOB_MIN_LEN || len > max_bulk_len || at > input.len() {
            return None;
        }
        out.push_in_frame(start..start + len);
    }
    Some(at)
}

/// The number in a header line of up to five digits, and the offset after the line.
#[inline]
fn short_header(input: &[u8], at: usize, kind: u8) -> Option<(usize, usize)> {
    let &[found, first @ b'0'..=b'9', ref rest @ ..] = input.get(at..)? else { return None };
    if found != kind {
        return None;
    }
    let mut number = usize::from(first - b'0');
    for (index, pair) in rest.windows(2).take(5).enumerate() {
        match pair[0] {
            b'\r' => return Some((number, at + index + 4)),
            digit @ b'0'..=b'9' if number != 0 => number = number * 10 + usize::from(digit - b'0'),
            _ => return None,
        }
    }
    None
}

#[derive(Clone, Copy, Debug, Default)]
enum Expect {
    #[default]
    Request,
    Inline,
    Count,
    Length,
    Bulk(usize),
    /// The bytes that end a line or a bulk. Like Redis, the parser does not look at them.
    Terminator(usize),
}

#[derive(Debug, Default)]
struct Partial {
    expect: Expect,
    arguments: Arguments,
    missing: usize,
    /// The line or bulk being read.
    buffer: Vec<u8>,
}

impl Partial {
    /// Consumes some of `input`, which is not empty. Returns whether the request is complete.
    fn step(&mut self, input: &mut &[u8], limits: Limits) -> Result<bool, ProtocolError> {
        match self.expect {
            Expect::Request if input[0] == b'*' => self.expect = Expect::Count,
            Expect::Request => self.expect = Expect::Inline,
            Expect::Inline => {
                if self.read_line(input, b'\n', 0, ProtocolError::InlineTooBig)? {
                    let words = split_args(&self.buffer).ok_or(ProtocolError::UnbalancedQuotes)?;
                    self.arguments = words.into_iter().collect();
                    return Ok(true);
                }
            }
            Expect::Count => {
                if self.read_line(input, b'\r', 1, ProtocolError::CountTooBig)? {
                    self.missing = self.count(limits)?;
                    self.buffer.clear();
                    self.expect = Expect::Length;
                    return Ok(self.missing == 0);
                }
            }
            Expect::Length => {
                if self.read_line(input, b'\r', 1, ProtocolError::LengthTooBig)? {
                    self.expect = Expect::Bulk(self.length(limits)?);
                    self.buffer.clear();
                }
            }
            Expect::Bulk(len) => self.read_bulk(input, len),
            Expect::Terminator(left) => {
                *input = &input[1..];
                self.expect = if left == 1 { Expect::Length } else { Expect::Terminator(left - 1) };
                return Ok(left == 1 && self.missing == 0);
            }
        }
        Ok(false)
    }

    /// Gathers a line that ends `trailing` bytes after `end`. Returns whether it is complete.
    fn read_line(
        &mut self,
        input: &mut &[u8],
        end: u8,
        trailing: usize,
        too_big: ProtocolError,
    ) -> Result<bool, ProtocolError> {
        let wanted = match self.buffer.last() {
            Some(last) if *last == end => Some(trailing),
            _ => memchr::memchr(end, input).map(|index| index + 1 + trailing),
        };
        let (taken, rest) = input.split_at(wanted.unwrap_or(usize::MAX).min(input.len()));
        if self.buffer.len() + taken.len() > MAX_LINE_LEN {
            return Err(too_big);
        }
        self.buffer.extend_from_slice(taken);
        *input = rest;
        Ok(wanted == Some(taken.len()))
    }

    fn header_number(&self) -> Option<i64> {
        parse_i64(self.buffer.get(1..self.buffer.len() - 2)?)
    }

    fn count(&self, limits: Limits) -> Result<usize, ProtocolError> {
        let count = self.header_number().filter(|count| *count <= MAX_ARGUMENTS);
        let count = count.ok_or(ProtocolError::InvalidCount)?.max(0) as usize;
        if !limits.authenticated && count > MAX_ARGUMENTS_BEFORE_AUTH {
            return Err(ProtocolError::CountBeforeAuth);
        }
        Ok(count)
    }

    fn length(&self, limits: Limits) -> Result<usize, ProtocolError> {
        if self.buffer[0] != b'$' {
            return Err(ProtocolError::ExpectedBulk(self.buffer[0]));
        }
        let len = self.header_number().and_then(|len| usize::try_from(len).ok());
        let len = len.filter(|len| *len <= limits.max_bulk_len);
        let len = len.ok_or(ProtocolError::InvalidLength)?;
        if !limits.authenticated && len > MAX_BULK_LEN_BEFORE_AUTH {
            return Err(ProtocolError::LengthBeforeAuth);
        }
        Ok(len)
    }

    /// Makes room for `needed` bytes of an argument of `len`.
    fn make_room(&mut self, needed: usize, len: usize) {
        if needed > self.buffer.capacity() {
            // Growing copies what is there, so the last step is taken as early as it may be.
            let (allowed, enough) = (needed * BULK_GROWTH, len.div_ceil(BULK_GROWTH));
            let capacity = if allowed >= len { len } else { allowed.min(enough) };
            self.buffer.reserve_exact(capacity - self.buffer.len());
        }
    }

    fn read_bulk(&mut self, input: &mut &[u8], len: usize) {
        let (taken, rest) = input.split_at((len - self.buffer.len()).min(input.len()));
        *input = rest;
        let arrived = self.buffer.len() + taken.len();
        self.make_room(arrived, len);
        self.buffer.extend_from_slice(taken);
        if arrived < len {
            return;
        }
        if len >= BLOB_MIN_LEN {
            self.arguments.push_blob(Blob::new(std::mem::take(&mut self.buffer)));
        } else {
            self.arguments.push(&self.buffer);
            self.buffer.clear();
        }
        self.missing -= 1;
        self.expect = Expect::Terminator(2);
    }
}
