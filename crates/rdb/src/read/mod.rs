//! Cuts a file into records as its bytes arrive. Values are only measured here; a [`Builder`] looks
//! inside them.
//!
//! The decoder holds the chunk that it was last fed, and the record that straddles its start.

mod builder;
mod extent;
mod hash;
mod packed;
mod stream;

use std::io::{self, Read};

pub use builder::{Builder, Loaded};
use slotwise_store::UnixMillis;

use crate::strings::{Input, Written};
use crate::write::HEADER_LEN;
use crate::{Cause, Checksum, Error, Format, Notice, Version, module, opcode};

pub(crate) const FUNCTION_PRE_GA: Cause =
    Cause::Unsupported("a function from a release candidate of Redis 7.0");
pub(crate) const KEY_METADATA: Cause =
    Cause::Unsupported("metadata that a module attached to a key");

/// What [`Decoder::feed_from`] asks for.
const CHUNK_BYTES: u64 = 256 << 10;
/// An incomplete record longer than this is not tried again until it has doubled, so that the work
/// on it stays linear.
const EAGER_BYTES: usize = 4096;

#[derive(Debug)]
pub enum Record<'a> {
    Aux {
        name: &'a [u8],
        value: &'a [u8],
    },
    /// The source of a function library.
    Function(&'a [u8]),
    /// The file's claim of how many keys a database has. Nothing vouches for it.
    DbSizes {
        db: u64,
        keys: u64,
        with_deadline: u64,
    },
    Key(Key<'a>),
    /// Something was passed over, which the reader should log.
    Notice(Notice),
    /// The end mark, with a checksum that is right or absent.
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// Any number, which the reader must check against its `databases`.
    pub db: u64,
    pub name: &'a [u8],
    pub deadline: Option<UnixMillis>,
    pub idle_seconds: Option<u64>,
    pub frequency: Option<u8>,
    pub value: Encoded<'a>,
}

/// A value as the file has it. Its fields may be copied elsewhere and put together again.
#[derive(Clone, Copy, Debug)]
pub struct Encoded<'a> {
    pub format: Format,
    pub bytes: &'a [u8],
    /// Where `bytes` lie in the file.
    pub offset: u64,
}

/// What earlier records have said of the next key.
#[derive(Default)]
struct Preface {
    deadline: Option<UnixMillis>,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    /// The offset of `buffer` in the file.
    base: u64,
    /// Covers the file up to `base`.
    checksum: Checksum,
    ignores_checksum: bool,
    /// The bytes of `buffer` that are dealt with.
    consumed: usize,
    /// The bytes past `consumed` that make another try worthwhile.
    wanted: usize,
    finished: bool,
    ended: bool,
    version: Option<Version>,
    db: u64,
    preface: Preface,
    notice: Option<Notice>,
    scratch: [Vec<u8>; 2],
}

/// A whole record, whose strings are not yet expanded.
enum Framed<'a> {
    Aux(Written<'a>, Written<'a>),
    Function(Written<'a>),
    Key {
        name: Written<'a>,
        format: Format,
        bytes: &'a [u8],
        has_producers: bool,
    },
    Plain(Record<'static>),
    /// It only changed the decoder.
    Absorbed,
}

impl Decoder {
    /// Whether a file that starts so is an RDB, or has one as its preamble.
    pub fn recognizes(start: &[u8]) -> bool {
        start.starts_with(b"REDIS") || start.starts_with(b"VALKEY")
    }

    /// Accepts any checksum, as Redis does under `rdbchecksum no`.
    pub fn ignore_checksum(&mut self) {
        self.ignores_checksum = true;
    }

    /// Adds the next bytes of the file.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.discard();
        self.buffer.extend_from_slice(bytes);
    }

    /// Feeds it one chunk of `source`, or calls [`Self::finish`] at the end of that.
    pub fn feed_from(&mut self, source: impl Read) -> io::Result<()> {
        self.discard();
        self.buffer.reserve(CHUNK_BYTES as usize);
        self.finished = source.take(CHUNK_BYTES).read_to_end(&mut self.buffer)? == 0;
        Ok(())
    }

    /// Says that no more bytes will come. From here on, each call gives a record or an error.
    pub fn finish(&mut self) {
        self.finished = true;
    }

    fn discard(&mut self) {
        if self.consumed > 0 {
            self.checksum.update(&self.buffer[..self.consumed]);
            self.buffer.drain(..self.consumed);
            self.base += std::mem::take(&mut self.consumed) as u64;
        }
    }

    /// The bytes of the file that records have been made of. After [`Record::End`], its length.
    pub fn offset(&self) -> u64 {
        self.base + self.consumed as u64
    }

    /// Known once the header is read.
    pub fn version(&self) -> Option<Version> {
        self.version
    }

    /// The next record, or `None` if it takes more bytes or [`Self::finish`]. After the end, it is
    /// [`Record::End`] again.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>, Error> {
        if let Some(notice) = self.notice.take() {
            return Ok(Some(Record::Notice(notice)));
        } else if self.ended {
            return Ok(Some(Record::End));
        } else if self.buffer.len() - self.consumed < self.wanted && !self.finished {
            return Ok(None);
        }
        self.wanted = 0;
        loop {
            let (start, offset) = (self.consumed, self.offset());
            let mut input = Input(&self.buffer[start..]);
            let framed = match self.version {
                Some(version) => frame(&mut input, version, &mut self.db, &mut self.preface),
                None => header(&mut input).map(|version| {
                    self.version = Some(version);
                    Framed::Absorbed
                }),
            };
            let framed = match framed {
                Ok(framed) => framed,
                Err(Cause::Truncated) if !self.finished => {
                    let held = self.buffer.len() - start;
                    self.wanted = if held > EAGER_BYTES { 2 * held } else { 0 };
                    return Ok(None);
                }
                Err(cause) => return Err(cause.at(offset)),
            };
            self.consumed = self.buffer.len() - input.0.len();
            if let Framed::Absorbed = framed {
                continue;
            }
            let [first, second] = &mut self.scratch;
            let at = |cause: Cause| cause.at(offset);
            return Ok(Some(match framed {
                Framed::Key { name, format, bytes, has_producers } => {
                    let name = name.text(first).map_err(at)?;
                    if has_producers {
                        self.notice = Some(Notice::Producers(name.into()));
                    }
                    let Preface { deadline, idle_seconds, frequency } =
                        std::mem::take(&mut self.preface);
                    let offset = self.base + (self.consumed - bytes.len()) as u64;
                    let value = Encoded { format, bytes, offset };
                    Record::Key(Key { db: self.db, name, deadline, idle_seconds, frequency, value })
                }
                Framed::Aux(name, value) => Record::Aux {
                    name: name.text(first).map_err(at)?,
                    value: value.text(second).map_err(at)?,
                },
                Framed::Function(source) => Record::Function(source.text(first).map_err(at)?),
                Framed::Plain(Record::End) => {
                    let (covered, stored) = self.buffer[..self.consumed].split_at(start + 1);
                    let stored = stored.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
                    let mut actual = self.checksum;
                    actual.update(covered);
                    if stored != 0 && stored != actual.value() && !self.ignores_checksum {
                        self.consumed = start;
                        return Err(Cause::WrongChecksum.at(offset + 1));
                    }
                    self.ended = true;
                    Record::End
                }
                Framed::Plain(record) => record,
                Framed::Absorbed => unreachable!("the loop went on"),
            }));
        }
    }
}

fn header(input: &mut Input) -> Result<Version, Cause> {
    let header = input.take(HEADER_LEN)?;
    let (digits, valkey) = match header.strip_prefix(b"REDIS") {
        Some(digits) => (digits, false),
        None => (header.strip_prefix(b"VALKEY").ok_or(Cause::NotRdb)?, true),
    };
    let digit = |number: u16, byte: &u8| Some(10 * number + char::from(*byte).to_digit(10)? as u16);
    let version = Version(digits.iter().try_fold(0, digit).ok_or(Cause::NotRdb)?);
    let known = version.0 > 0 && version.is_known() && valkey == (version >= Version::VALKEY_9);
    if known { Ok(version) } else { Err(Cause::UnknownVersion(version)) }
}

/// Reads one record. It changes `db` and `preface` only if that is whole.
#[inline]
fn frame<'a>(
    input: &mut Input<'a>,
    version: Version,
    db: &mut u64,
    preface: &mut Preface,
) -> Result<Framed<'a>, Cause> {
    match input.byte()? {
        opcode::DEADLINE_MILLIS => preface.deadline = Some(input.time()?),
        opcode::DEADLINE_SECONDS => {
            let seconds = i32::from_le_bytes(input.array()?);
            preface.deadline = Some(UnixMillis(i64::from(seconds) * 1000));
        }
        opcode::IDLE => preface.idle_seconds = Some(input.length()?),
        opcode::FREQUENCY => preface.frequency = Some(input.byte()?),
        opcode::SELECT_DB => *db = input.length()?,
        // A slot and two counts, which serve only to size Redis's tables.
        opcode::SLOT_SIZES => extent::lengths(input, 3)?,
        opcode::DB_SIZES => {
            let (keys, with_deadline) = (input.length()?, input.length()?);
            return Ok(Framed::Plain(Record::DbSizes { db: *db, keys, with_deadline }));
        }
        opcode::AUX => return Ok(Framed::Aux(input.written()?, input.written()?)),
        opcode::FUNCTION => return input.written().map(Framed::Function),
        opcode::MODULE_AUX => {
            return Ok(Framed::Plain(Record::Notice(Notice::ModuleData(module::skip(input)?))));
        }
        opcode::END => {
            input.take(if version >= Version::FIRST_WITH_CHECKSUM { 8 } else { 0 })?;
            return Ok(Framed::Plain(Record::End));
        }
        opcode::FUNCTION_PRE_GA => return Err(FUNCTION_PRE_GA),
        opcode::KEY_METADATA if version >= Version::VALKEY_9 => {
            return Err(Cause::Unsupported("a file that Valkey saved while it imported slots"));
        }
        opcode::KEY_METADATA => return Err(KEY_METADATA),
        code => {
            let (format, name) = (Format::of(code, version)?, input.written()?);
            let before = input.0;
            let has_producers = extent::skip(input, format)?;
            let bytes = &before[..before.len() - input.0.len()];
            return Ok(Framed::Key { name, format, bytes, has_producers });
        }
    }
    Ok(Framed::Absorbed)
}
