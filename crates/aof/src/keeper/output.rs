//! The incremental file that is being written.

use slotwise_store::UnixMillis;

use super::Disk;
use crate::{File, describe};

/// Room is kept for twice the latest write, within these bounds. So a disk that fills up stops
/// new writes while those under way still fit.
const MIN_ROOM: usize = 16 << 10;
const MAX_ROOM: usize = 16 << 20;

pub(super) struct Output<F> {
    pub listing: File,
    pub file: F,
    pub len: u64,
    /// Whether it has bytes that no sync has been started for.
    pub is_dirty: bool,
    /// Why the latest write failed, or why the next one would.
    pub error: Option<String>,
    /// What failed writes have left over. Writers are refused meanwhile, which bounds it.
    unwritten: Vec<u8>,
    room: usize,
    /// The second of the latest annotation.
    annotated: i64,
}

impl<F> Output<F> {
    pub fn new(listing: File, file: F, len: u64) -> Self {
        Self {
            listing,
            file,
            len,
            is_dirty: len > 0,
            error: None,
            unwritten: Vec::new(),
            room: MIN_ROOM,
            annotated: 0,
        }
    }

    pub fn unwritten(&self) -> usize {
        self.unwritten.len()
    }

    /// Appends what is left over, and then `bytes`, which are annotated with `time` if it is new.
    pub fn write(
        &mut self,
        disk: &mut impl Disk<File = F>,
        bytes: &[u8],
        time: Option<UnixMillis>,
    ) {
        if bytes.is_empty() && self.error.is_none() {
            return;
        }
        if !bytes.is_empty() {
            self.room = (bytes.len() * 2).clamp(MIN_ROOM, MAX_ROOM);
            if let Some(second) = time.map(|now| now.0 / 1000).filter(|it| *it > self.annotated) {
                self.annotated = second;
                self.unwritten.extend_from_slice(format!("#TS:{second}\r\n").as_bytes());
            }
        }
        let mut joined = std::mem::take(&mut self.unwritten);
        let mut rest = bytes;
        if !joined.is_empty() {
            joined.extend_from_slice(bytes);
            rest = &joined;
        }
        let mut append_all = || {
            while !rest.is_empty() {
                let written = disk.append(&mut self.file, rest)?;
                (rest, self.is_dirty) = (&rest[written..], true);
                self.len += written as u64;
            }
            disk.reserve(&mut self.file, self.room)
        };
        self.error = append_all().err().map(|error| describe(&error));
        self.unwritten = rest.to_vec();
    }
}
