//! The framing of a full sync's snapshot: its length comes first, or else a mark that also ends it.

use memchr::memmem;
use slotwise_resp::parse_i64;

use super::fault::quote;
use super::line::Line;
use super::{Event, Fault};

const END_MARK_LEN: usize = 40;

pub(super) enum Payload {
    Header(Line),
    /// So many bytes are left.
    Counted(u64),
    /// `held` may be the start of the mark.
    Marked {
        mark: [u8; END_MARK_LEN],
        held: Vec<u8>,
    },
}

impl Default for Payload {
    fn default() -> Self {
        Self::Header(Line::default())
    }
}

impl Payload {
    pub fn read(&mut self, input: &mut &[u8]) -> Result<Option<Event>, Fault> {
        let bytes = match self {
            Self::Header(line) => return line.read(input)?.map(|it| self.begin(&it)).transpose(),
            Self::Counted(0) => return Ok(Some(Event::SnapshotEnds)),
            Self::Counted(left) => {
                let (bytes, rest) = input.split_at(input.len().min(*left as usize));
                (*input, *left) = (rest, *left - bytes.len() as u64);
                bytes.to_vec()
            }
            Self::Marked { mark, held } => {
                let mut bytes = [held, *input].concat();
                if let Some(end) = memmem::find(&bytes, mark) {
                    *input = &input[end + END_MARK_LEN - held.len()..];
                    *self = Self::Counted(0);
                    bytes.truncate(end);
                    if bytes.is_empty() {
                        return Ok(Some(Event::SnapshotEnds));
                    }
                } else {
                    *held = bytes.split_off(bytes.len().saturating_sub(END_MARK_LEN - 1));
                    *input = &[];
                }
                bytes
            }
        };
        Ok((!bytes.is_empty()).then_some(Event::SnapshotBytes(bytes)))
    }

    fn begin(&mut self, header: &[u8]) -> Result<Event, Fault> {
        let mark = header.strip_prefix(b"$EOF:").and_then(|mark| mark.try_into().ok());
        let len = header.strip_prefix(b"$").and_then(|len| parse_i64(len)?.try_into().ok());
        *self = match (mark, len, header) {
            (Some(mark), ..) => Self::Marked { mark, held: Vec::new() },
            (_, Some(len), _) => Self::Counted(len),
            (.., [b'-', error @ ..]) => return Err(Fault::Refused("the snapshot", quote(error))),
            _ => return Err(Fault::unexpected(header, "the length of a snapshot")),
        };
        Ok(Event::SnapshotBegins(len))
    }
}
