//! Writes replies. Callers name the RESP3 type; under RESP2 it becomes its nearest relative.

use std::ops::Range;

use crate::{Blob, format_double, write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocol {
    #[default]
    Resp2,
    Resp3,
}

/// A position in a [`Reply`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    bytes: usize,
    blobs: usize,
}

impl Mark {
    /// So many bytes further on, among which is no blob.
    #[inline]
    pub fn plus(self, bytes: usize) -> Self {
        Self { bytes: self.bytes + bytes, ..self }
    }
}

/// A stretch of encoded replies.
pub enum Segment<'a> {
    Bytes(&'a [u8]),
    Blob(&'a Blob),
}

/// Blobs shorter than this are cheaper to copy than to send on their own.
const SHARE_MIN_LEN: usize = 16 * 1024;

/// A buffer of encoded replies, in which long values are referred to rather than copied.
#[derive(Clone, Debug)]
pub struct Reply {
    bytes: Vec<u8>,
    /// Each blob, with the offset in `bytes` before which it belongs.
    blobs: Vec<(usize, Blob)>,
    blob_bytes: usize,
    ceiling: usize,
    pub protocol: Protocol,
}

impl Default for Reply {
    fn default() -> Self {
        Self::new(Protocol::Resp2)
    }
}

impl Reply {
    pub const fn new(protocol: Protocol) -> Self {
        Self { bytes: Vec::new(), blobs: Vec::new(), blob_bytes: 0, ceiling: usize::MAX, protocol }
    }

    #[inline]
    pub fn is_resp3(&self) -> bool {
        self.protocol == Protocol::Resp3
    }

    /// Appends bytes that are already encoded.
    #[inline]
    pub fn raw(&mut self, encoded: &[u8]) {
        self.bytes.extend_from_slice(encoded);
    }

    /// Appends a blob that is already encoded.
    pub fn raw_blob(&mut self, encoded: &Blob) {
        if encoded.len() < SHARE_MIN_LEN {
            return self.raw(encoded);
        }
        self.blob_bytes += encoded.len();
        self.blobs.push((self.bytes.len(), encoded.clone()));
    }

    #[inline]
    fn header(&mut self, kind: u8, number: usize) {
        write::header(&mut self.bytes, kind, number);
    }

    #[inline]
    fn line(&mut self, kind: u8, text: &[u8]) {
        write::line(&mut self.bytes, kind, text);
    }

    /// Writes a line of users' text, in which a line break would end the reply early.
    fn text_line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        let blanked =
            text.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte });
        self.bytes.extend(blanked);
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn ok(&mut self) {
        self.raw(b"+OK\r\n");
    }

    pub fn simple(&mut self, text: impl AsRef<[u8]>) {
        self.text_line(b'+', text.as_ref());
    }

    /// `message` starts with its code, as in `ERR syntax error`.
    pub fn error(&mut self, message: impl AsRef<[u8]>) {
        self.text_line(b'-', message.as_ref());
    }

    #[inline]
    pub fn integer(&mut self, value: i64) {
        match usize::try_from(value) {
            Ok(count) => self.count(count),
            Err(_) => self.line(b':', itoa::Buffer::new().format(value).as_bytes()),
        }
    }

    /// An integer reply that is a length or a count.
    #[inline]
    pub fn count(&mut self, count: usize) {
        self.header(b':', count);
    }

    #[inline]
    pub fn bulk(&mut self, value: impl AsRef<[u8]>) {
        let value = value.as_ref();
        self.bytes.reserve(value.len() + 16);
        self.header(b'$', value.len());
        self.raw(value);
        self.raw(b"\r\n");
    }

    pub fn bulk_blob(&mut self, value: &Blob) {
        self.header(b'$', value.len());
        self.raw_blob(value);
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn bulk_integer(&mut self, value: impl itoa::Integer) {
        self.bulk(itoa::Buffer::new().format(value));
    }

    #[inline]
    pub fn bulk_or_null(&mut self, value: Option<impl AsRef<[u8]>>) {
        match value {
            Some(value) => self.bulk(value),
            None => self.null(),
        }
    }

    /// An array of bulk strings.
    pub fn bulks(&mut self, values: impl ExactSizeIterator<Item = impl AsRef<[u8]>>) {
        self.array(values.len());
        values.for_each(|value| self.bulk(value));
    }

    pub fn double(&mut self, value: f64) {
        self.double_text(&format_double(value));
    }

    /// A double that is already printed.
    pub fn double_text(&mut self, text: &[u8]) {
        if self.is_resp3() { self.line(b',', text) } else { self.bulk(text) }
    }

    pub fn boolean(&mut self, value: bool) {
        if self.is_resp3() {
            self.raw(if value { b"#t\r\n" } else { b"#f\r\n" });
        } else {
            self.count(value.into());
        }
    }

    /// Text for people to read, as INFO gives.
    pub fn verbatim(&mut self, text: impl AsRef<[u8]>) {
        self.verbatim_as(*b"txt", text.as_ref());
    }

    pub fn verbatim_as(&mut self, format: [u8; 3], text: &[u8]) {
        if !self.is_resp3() {
            return self.bulk(text);
        }
        self.header(b'=', text.len() + 4);
        self.raw(&format);
        self.raw(b":");
        self.raw(text);
        self.raw(b"\r\n");
    }

    #[inline]
    pub fn null(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"$-1\r\n") }
    }

    pub fn null_array(&mut self) {
        if self.is_resp3() { self.raw(b"_\r\n") } else { self.raw(b"*-1\r\n") }
    }

    #[inline]
    pub fn array(&mut self, len: usize) {
        self.header(b'*', len);
    }

    pub fn map(&mut self, pairs: usize) {
        if self.is_resp3() { self.header(b'%', pairs) } else { self.array(pairs * 2) }
    }

    pub fn set(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'~' } else { b'*' }, len);
    }

    pub fn push(&mut self, len: usize) {
        self.header(if self.is_resp3() { b'>' } else { b'*' }, len);
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { bytes: self.bytes.len(), blobs: self.blobs.len() }
    }

    /// Puts what `write` writes at `mark`, for a header whose length is known only afterwards:
    /// `reply.insert(mark, |reply| reply.array(count))`.
    pub fn insert(&mut self, mark: Mark, write: impl FnOnce(&mut Self)) {
        let end = self.mark();
        write(self);
        debug_assert_eq!(end.blobs, self.blobs.len());
        let added = self.bytes.len() - end.bytes;
        self.bytes[mark.bytes..].rotate_right(added);
        self.blobs[mark.blobs..].iter_mut().for_each(|(offset, _)| *offset += added);
    }

    /// Takes back all that was written since `mark`.
    pub fn truncate(&mut self, mark: Mark) {
        self.bytes.truncate(mark.bytes);
        for (_, blob) in self.blobs.drain(mark.blobs..) {
            self.blob_bytes -= blob.len();
        }
    }

    /// Empties the buffer, keeping up to `keep` bytes of it for reuse.
    pub fn clear(&mut self, keep: usize) {
        self.truncate(Mark::default());
        self.bytes.shrink_to(keep);
        self.ceiling = usize::MAX;
    }

    /// The encoded length, blobs included.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + self.blob_bytes
    }

    /// How much has been written since `mark`.
    pub fn len_since(&self, mark: Mark) -> usize {
        let blobs = self.blobs[mark.blobs..].iter().map(|(_, blob)| blob.len());
        self.bytes.len() - mark.bytes + blobs.sum::<usize>()
    }

    /// How much of its length is long values that it only refers to.
    #[inline]
    pub fn shared_len(&self) -> usize {
        self.blob_bytes
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it has allocated any memory.
    #[inline]
    pub fn has_buffer(&self) -> bool {
        self.bytes.capacity() > 0
    }

    /// Allows `budget` more bytes before [`Self::is_over_budget`]. Blobs are free.
    #[inline]
    pub fn set_budget(&mut self, budget: usize) {
        self.ceiling = self.bytes.len().saturating_add(budget);
    }

    /// Whether the client will be cut off for this much output. A command whose reply is not
    /// bounded by the size of the data checks this as it goes, and just stops.
    #[inline]
    pub fn is_over_budget(&self) -> bool {
        self.bytes.len() > self.ceiling
    }

    /// The bytes between two marks, leaving out any blobs.
    #[inline]
    pub fn bytes(&self, range: Range<Mark>) -> &[u8] {
        &self.bytes[range.start.bytes..range.end.bytes]
    }

    /// Visits all that lies between two marks, in order.
    #[inline]
    pub fn segments<'a>(&'a self, range: Range<Mark>, mut visit: impl FnMut(Segment<'a>)) {
        let mut from = range.start.bytes;
        for (offset, blob) in &self.blobs[range.start.blobs..range.end.blobs] {
            visit(Segment::Bytes(&self.bytes[from..*offset]));
            visit(Segment::Blob(blob));
            from = *offset;
        }
        visit(Segment::Bytes(&self.bytes[from..range.end.bytes]));
    }

    /// Appends a stretch of another buffer, sharing its blobs.
    #[inline]
    pub fn append(&mut self, other: &Self, range: Range<Mark>) {
        other.segments(range, |segment| match segment {
            Segment::Bytes(bytes) => self.raw(bytes),
            Segment::Blob(blob) => self.raw_blob(blob),
        });
    }

    /// From the start to the end.
    #[inline]
    pub fn whole(&self) -> Range<Mark> {
        Mark::default()..self.mark()
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.flatten();
        self.bytes
    }

    /// Everything as one slice, copying the blobs in if there are any.
    pub fn flatten(&mut self) -> &[u8] {
        if !self.blobs.is_empty() {
            let mut flat = Vec::with_capacity(self.len());
            self.segments(self.whole(), |segment| match segment {
                Segment::Bytes(bytes) => flat.extend_from_slice(bytes),
                Segment::Blob(blob) => flat.extend_from_slice(blob),
            });
            self.truncate(Mark::default());
            self.bytes = flat;
        }
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resp3_types_degrade_under_resp2() {
        let write = |protocol| {
            let mut reply = Reply::new(protocol);
            reply.map(1);
            reply.double(1.5);
            reply.null();
            reply.flatten().to_vec()
        };
        assert_eq!(write(Protocol::Resp2), b"*2\r\n$3\r\n1.5\r\n$-1\r\n");
        assert_eq!(write(Protocol::Resp3), b"%1\r\n,1.5\r\n_\r\n");
    }

    #[test]
    fn users_text_cannot_end_a_line() {
        let mut reply = Reply::default();
        reply.error("ERR no 'a\r\n+OK'");
        assert_eq!(reply.flatten(), b"-ERR no 'a  +OK'\r\n");
    }

    #[test]
    fn a_late_header_moves_the_blobs_behind_it() {
        let blob = Blob::new(vec![b'x'; SHARE_MIN_LEN]);
        let mut reply = Reply::default();
        reply.integer(-120);
        let mark = reply.mark();
        reply.bulk_blob(&blob);
        reply.insert(mark, |reply| reply.array(1));
        assert_eq!(Blob::strong_count(&blob), 2);
        assert_eq!(reply.flatten(), [b":-120\r\n*1\r\n$16384\r\n", &blob[..], b"\r\n"].concat());
    }
}
