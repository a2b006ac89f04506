//! A TLS client on a serving core. Its output is sealed a slice at a time, as the socket takes it,
//! so the engine's count of unsent output, and the limits on that, hold as they do without TLS.

use std::io::IoSlice;
use std::ops::Range;

use slotwise_resp::{Blob, Reply, Segment};

use super::Session;

/// An idle client holds no buffer for ciphertext: each core keeps this many.
const SPARE_BUFFERS: usize = 64;

#[derive(Default)]
pub(crate) struct SpareBuffers(Vec<Reply>);

impl SpareBuffers {
    pub fn give_back(&mut self, mut buffer: Reply) {
        if self.0.len() < SPARE_BUFFERS {
            buffer.clear(2 * Session::SLICE);
            self.0.push(buffer);
        }
    }
}

/// What is left of a stretch of the output: of its own bytes, or of a blob that it refers to.
struct Piece {
    blob: Option<Blob>,
    range: Range<usize>,
}

pub(crate) struct Secured {
    pub session: Session,
    /// The engine's send in progress, and its pieces that are not sealed yet, the next one last.
    output: Reply,
    unsealed: Vec<Piece>,
    /// The plain length of the slice that the ring has.
    in_flight: usize,
}

impl Secured {
    pub fn new(session: Session) -> Self {
        Self { session, output: Reply::default(), unsealed: Vec::new(), in_flight: 0 }
    }

    /// Starts on some output, and returns the first records to send.
    pub fn begin(&mut self, output: Reply, spares: &mut SpareBuffers) -> Reply {
        let own = output.bytes(output.whole());
        if own.len() == output.len() && own.len() <= Session::SLICE {
            self.in_flight = own.len();
            self.session.seal(&[IoSlice::new(own)]);
            self.output = output;
            return self.records(spares);
        }
        let mut start = 0;
        output.segments(output.whole(), |segment| {
            self.unsealed.push(match segment {
                Segment::Blob(blob) => Piece { blob: Some(blob.clone()), range: 0..blob.len() },
                Segment::Bytes(bytes) => {
                    start += bytes.len();
                    Piece { blob: None, range: start - bytes.len()..start }
                }
            });
        });
        self.unsealed.retain(|piece| !piece.range.is_empty());
        self.unsealed.reverse();
        self.output = output;
        self.seal_slice(spares)
    }

    /// How much plain text the records that have just gone stood for.
    pub fn slice_sent(&mut self) -> usize {
        std::mem::take(&mut self.in_flight)
    }

    /// The next records to send, if the output is not finished.
    pub fn go_on(&mut self, spares: &mut SpareBuffers) -> Option<Reply> {
        (!self.unsealed.is_empty()).then(|| self.seal_slice(spares))
    }

    /// Gives the output back, whether or not all of it has gone.
    pub fn finish(&mut self) -> Reply {
        self.unsealed = Vec::new();
        std::mem::take(&mut self.output)
    }

    fn seal_slice(&mut self, spares: &mut SpareBuffers) -> Reply {
        let (own, mut room) = (self.output.bytes(self.output.whole()), Session::SLICE);
        let mut slices = Vec::new();
        for Piece { blob, range } in self.unsealed.iter_mut().rev() {
            let len = range.len().min(room);
            slices
                .push(IoSlice::new(&blob.as_ref().map_or(own, |blob| blob)[range.start..][..len]));
            (range.start, room) = (range.start + len, room - len);
            if room == 0 {
                break;
            }
        }
        self.in_flight = Session::SLICE - room;
        self.session.seal(&slices);
        while self.unsealed.pop_if(|piece| piece.range.is_empty()).is_some() {}
        self.records(spares)
    }

    fn records(&mut self, spares: &mut SpareBuffers) -> Reply {
        let mut records = spares.0.pop().unwrap_or_default();
        self.session.take_output(|bytes| records.raw(bytes));
        records
    }
}
