//! Storage for the arguments of many commands, with no allocation per argument.

use std::ops::Range;
use std::sync::Arc;

/// A long byte string, shared rather than copied between a request, the store and a reply.
pub type Blob = Arc<Vec<u8>>;

/// Arguments of at least this length get a [`Blob`] of their own.
pub const BLOB_MIN_LEN: usize = 32 * 1024;

/// Where an argument is: `bytes[start..end]`, or the blob numbered `start` if `end` is `IN_BLOB`.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: usize,
    end: usize,
}

const IN_BLOB: usize = usize::MAX;

/// A run of consecutive arguments in an [`Arguments`], usually one command.
pub type ArgRange = Range<usize>;

/// An append-only list of arguments.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    bytes: Vec<u8>,
    spans: Vec<Span>,
    blobs: Vec<Blob>,
    blob_bytes: usize,
}

impl Arguments {
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The memory that the arguments take, for limits.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() + self.blob_bytes + self.spans.len() * size_of::<Span>()
    }

    #[inline]
    pub fn push(&mut self, argument: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(argument);
        self.spans.push(Span { start, end: self.bytes.len() });
    }

    pub fn push_blob(&mut self, blob: Blob) {
        self.spans.push(Span { start: self.blobs.len(), end: IN_BLOB });
        self.blob_bytes += blob.len();
        self.blobs.push(blob);
    }

    /// Appends the argument at `index` once more, without copying it.
    #[inline]
    pub fn repeat(&mut self, index: usize) {
        self.spans.push(self.spans[index]);
    }

    /// Appends all of `argv`, sharing its blobs.
    pub fn extend(&mut self, argv: Argv<'_>) -> ArgRange {
        let first = self.len();
        for index in 0..argv.len() {
            match argv.blob(index) {
                Some(blob) => self.push_blob(blob.clone()),
                None => self.push(argv.at(index)),
            }
        }
        first..self.len()
    }

    /// Notes an argument at `range` of a frame that [`Self::commit_frame`] will append.
    #[inline]
    pub(crate) fn push_in_frame(&mut self, range: Range<usize>) {
        let base = self.bytes.len();
        self.spans.push(Span { start: base + range.start, end: base + range.end });
    }

    #[inline]
    pub(crate) fn commit_frame(&mut self, frame: &[u8]) {
        self.bytes.extend_from_slice(frame);
    }

    /// Forgets the arguments from `len` on. Their bytes stay until [`Self::clear`].
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.spans.truncate(len);
    }

    /// Empties the list, keeping about `keep` bytes of each buffer for reuse.
    pub fn clear(&mut self, keep: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(keep);
        self.spans.clear();
        self.spans.shrink_to(keep / size_of::<Span>());
        self.blobs.clear();
        self.blob_bytes = 0;
    }

    #[inline]
    pub fn argv(&self, range: ArgRange) -> Argv<'_> {
        Argv { spans: &self.spans[range], all: self }
    }

    pub fn all(&self) -> Argv<'_> {
        self.argv(0..self.len())
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Arguments {
    fn from_iter<I: IntoIterator<Item = T>>(arguments: I) -> Self {
        let mut list = Self::default();
        arguments.into_iter().for_each(|argument| list.push(argument.as_ref()));
        list
    }
}

impl From<Argv<'_>> for Arguments {
    fn from(argv: Argv<'_>) -> Self {
        let mut list = Self::default();
        list.extend(argv);
        list
    }
}

/// A borrowed run of arguments.
#[derive(Clone, Copy, Debug)]
pub struct Argv<'a> {
    spans: &'a [Span],
    all: &'a Arguments,
}

impl<'a> Argv<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.spans.len()
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.spans.is_empty()
    }

    #[inline]
    fn resolve(self, span: Span) -> &'a [u8] {
        match self.all.bytes.get(span.start..span.end) {
            Some(bytes) => bytes,
            None => &self.all.blobs[span.start],
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<&'a [u8]> {
        self.spans.get(index).map(|span| self.resolve(*span))
    }

    /// The argument at `index`, which the caller knows to exist.
    #[inline]
    pub fn at(self, index: usize) -> &'a [u8] {
        self.resolve(self.spans[index])
    }

    /// The argument at `index`, if it can be kept without a copy.
    #[inline]
    pub fn blob(self, index: usize) -> Option<&'a Blob> {
        let span = self.spans.get(index)?;
        (span.end == IN_BLOB).then(|| &self.all.blobs[span.start])
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { spans: &self.spans[range], all: self.all }
    }

    /// All but the first `count` arguments.
    #[inline]
    pub fn skip(self, count: usize) -> Self {
        self.slice(count.min(self.len())..self.len())
    }

    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + DoubleEndedIterator + Clone {
        self.spans.iter().map(move |span| self.resolve(*span))
    }

    /// The arguments two at a time; an odd last one is left out.
    #[inline]
    pub fn pairs(self) -> impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + Clone {
        self.spans.chunks_exact(2).map(move |pair| (self.resolve(pair[0]), self.resolve(pair[1])))
    }
}
