//! Reads the commands of one file, however its bytes are split.
//!
//! Only whole units come out: a transaction's commands once its EXEC is there. Memory follows the
//! bytes that have arrived, never a length that the file claims.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};

use slotwise_config::Settings;
use slotwise_engine::Replay;
use slotwise_resp::{Arguments, parse_i64};

/// No count or length has more digits.
const MAX_DIGITS: usize = 18;
/// About so many bytes of commands make a round.
const PIECE_BYTES: usize = 64 << 10;

/// Commands with their databases. SELECT, MULTI, EXEC and annotations are left out.
#[derive(Default)]
pub struct Commands {
    pub replay: Replay,
    /// Where in the file each starts.
    pub offsets: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    pub offset: u64,
    pub cause: &'static str,
    /// The file is sound up to here, which is between two units.
    pub sound_len: u64,
    /// Whether the file only ends too early, as a crash can leave it.
    pub is_torn_tail: bool,
}

impl Damage {
    /// Whether the settings let the last file be cut here, at a loss of so many bytes.
    pub fn may_be_cut(&self, lost: u64, settings: &Settings) -> bool {
        match self.is_torn_tail {
            true => settings.aof_load_truncated,
            false => lost <= settings.aof_load_corrupt_tail_max_size,
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "at offset {}: {}", self.offset, self.cause)
    }
}

/// Reads `file` from `offset` to its end, or to damage. `take` gets the commands a piece at a time,
/// and how many more bytes have been read.
pub fn read_commands(
    mut file: impl Read + Seek,
    offset: u64,
    mut take: impl FnMut(Commands, usize) -> io::Result<()>,
) -> io::Result<Option<Damage>> {
    file.seek(SeekFrom::Start(offset))?;
    let (mut reader, mut buffer) = (Reader::new(offset), vec![0; PIECE_BYTES]);
    let mut commands = Commands::default();
    let outcome = loop {
        let len @ 1.. = file.read(&mut buffer)? else { break reader.finish(&mut commands) };
        if let Err(damage) = reader.feed(&buffer[..len], &mut commands) {
            break Err(damage);
        }
        take(std::mem::take(&mut commands), len)?;
    };
    take(commands, 0).map(|()| outcome.err())
}

pub struct Reader {
    /// What follows the last whole unit, and where in the file that is.
    rest: Vec<u8>,
    offset: u64,
    /// A unit that is not whole is read again only at this length, which keeps the work linear.
    retry_len: usize,
    db: usize,
    /// A fault from which on there have been only zeros. A loss of power can leave those.
    zeros: Option<Damage>,
}

enum Stop {
    Short { in_transaction: bool },
    Fault(usize, &'static str),
}

const SHORT: Stop = Stop::Short { in_transaction: false };

impl Reader {
    /// `offset` is where in the file the commands start.
    pub fn new(offset: u64) -> Self {
        Self { rest: Vec::new(), offset, retry_len: 0, db: 0, zeros: None }
    }

    /// Takes the file's next bytes. What came before any damage is in `out` in any case.
    pub fn feed(&mut self, bytes: &[u8], out: &mut Commands) -> Result<(), Damage> {
        if let Some(damage) = self.zeros {
            return if is_blank(bytes) { Ok(()) } else { Err(damage) };
        }
        self.rest.extend_from_slice(bytes);
        if self.rest.len() >= self.retry_len {
            self.read_units(out)?;
            self.retry_len = self.rest.len() * 2;
        }
        Ok(())
    }

    /// Takes the end of the file.
    pub fn finish(mut self, out: &mut Commands) -> Result<(), Damage> {
        let in_transaction = self.zeros.is_none() && self.read_units(out)?;
        let cause = match self.zeros {
            Some(_) => "the file ends in zeros",
            None if self.rest.is_empty() => return Ok(()),
            None if in_transaction => "the file ends within a transaction",
            None => "the file ends within a command",
        };
        Err(Damage { offset: self.offset, cause, sound_len: self.offset, is_torn_tail: true })
    }

    /// Returns whether what is left is the start of a transaction.
    fn read_units(&mut self, out: &mut Commands) -> Result<bool, Damage> {
        let mut cursor = Cursor { bytes: &self.rest, at: 0, offset: self.offset, db: self.db };
        let (stop, sound) = loop {
            let (start, count, words) = (cursor.at, out.offsets.len(), out.replay.arguments.len());
            if let Err(stop) = cursor.unit(out) {
                out.offsets.truncate(count);
                out.replay.commands.truncate(count);
                out.replay.arguments.truncate(words);
                break (stop, start);
            }
            self.db = cursor.db;
        };
        let sound_len = self.offset + sound as u64;
        let outcome = match stop {
            Stop::Short { in_transaction } => Ok(in_transaction),
            Stop::Fault(at, cause) => {
                let offset = self.offset + at as u64;
                let damage = Damage { offset, cause, sound_len, is_torn_tail: false };
                self.zeros = is_blank(&self.rest[at..]).then_some(damage);
                self.zeros.map(|_| false).ok_or(damage)
            }
        };
        self.rest.drain(..sound);
        self.offset = sound_len;
        outcome
    }
}

fn is_blank(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0)
}

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    /// Where in the file `bytes` start.
    offset: u64,
    db: usize,
}

impl Cursor<'_> {
    /// Reads an annotation, a command or a transaction.
    fn unit(&mut self, out: &mut Commands) -> Result<(), Stop> {
        let mut in_transaction = false;
        loop {
            let (start, arguments) = (self.at, &mut out.replay.arguments);
            let first = arguments.len();
            self.frame(arguments).map_err(|stop| match stop {
                Stop::Short { .. } => Stop::Short { in_transaction },
                fault => fault,
            })?;
            let argv = arguments.argv(first..arguments.len());
            let is = |name: &str| argv.at(0).eq_ignore_ascii_case(name.as_bytes());
            if argv.is_empty() {
                // An annotation.
            } else if is("select") {
                let db = argv.get(1).filter(|_| argv.len() == 2).and_then(parse_i64);
                let db = db.and_then(|db| usize::try_from(db).ok());
                self.db = db.ok_or(Stop::Fault(start, "SELECT names no database"))?;
            } else if is("multi") || is("exec") {
                if std::mem::replace(&mut in_transaction, is("multi")) == is("multi") {
                    return Err(Stop::Fault(start, "MULTI and EXEC are not in pairs"));
                }
            } else {
                out.replay.commands.push((first..arguments.len(), self.db));
                out.offsets.push(self.offset + start as u64);
            }
            if !in_transaction {
                return Ok(());
            }
        }
    }

    /// Reads a command, or passes over an annotation.
    #[inline]
    fn frame(&mut self, out: &mut Arguments) -> Result<(), Stop> {
        if self.bytes.get(self.at) == Some(&b'#') {
            self.at += self.bytes[self.at..].iter().position(|b| *b == b'\n').ok_or(SHORT)? + 1;
            return Ok(());
        }
        let start = self.at;
        let count @ 1.. = self.header(b'*', "a command should start here")? else {
            return Err(Stop::Fault(start, "a command has no words"));
        };
        for _ in 0..count {
            let len = self.header(b'$', "an argument should start here")?;
            out.push(self.bytes[self.at..].get(..len).ok_or(SHORT)?);
            self.at += len;
            self.line_end("an argument is longer than it says")?;
        }
        Ok(())
    }

    #[inline]
    fn expect(&mut self, byte: u8, cause: &'static str) -> Result<(), Stop> {
        if *self.bytes.get(self.at).ok_or(SHORT)? != byte {
            return Err(Stop::Fault(self.at, cause));
        }
        self.at += 1;
        Ok(())
    }

    #[inline]
    fn line_end(&mut self, cause: &'static str) -> Result<(), Stop> {
        self.expect(b'\r', cause)?;
        self.expect(b'\n', cause)
    }

    #[inline]
    fn header(&mut self, kind: u8, cause: &'static str) -> Result<usize, Stop> {
        const NO_NUMBER: &str = "a length is not a number";
        self.expect(kind, cause)?;
        let (start, mut number) = (self.at, 0);
        while let digit @ b'0'..=b'9' = *self.bytes.get(self.at).ok_or(SHORT)?
            && self.at < start + MAX_DIGITS
        {
            number = number * 10 + usize::from(digit - b'0');
            self.at += 1;
        }
        if self.at == start {
            return Err(Stop::Fault(start, NO_NUMBER));
        }
        self.line_end(NO_NUMBER).map(|()| number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNITS: [&str; 4] = [
        "#TS:1800000000\r\n",
        "*2\r\n$3\r\nDEL\r\n$1\r\na\r\n",
        "*1\r\n$5\r\nMULTI\r\n*2\r\n$6\r\nSELECT\r\n$1\r\n3\r\n*2\r\n$4\r\nINCR\r\n$1\r\nb\r\n\
         *1\r\n$4\r\nexec\r\n",
        "*2\r\n$4\r\nLPOP\r\n$0\r\n\r\n",
    ];

    /// Each command's name and database, and how the file ended.
    fn read(file: &[u8], piece: usize) -> (Vec<String>, Result<(), Damage>) {
        let (mut reader, mut out) = (Reader::new(0), Commands::default());
        let fed = file.chunks(piece).try_for_each(|bytes| reader.feed(bytes, &mut out));
        let outcome = fed.and_then(|()| reader.finish(&mut out));
        let Replay { arguments, commands } = out.replay;
        let show = |(range, db)| format!("{} {db}", arguments.argv(range).at(0).escape_ascii());
        (commands.into_iter().map(show).collect(), outcome)
    }

    #[test]
    fn a_file_that_is_cut_anywhere_gives_its_whole_units() {
        let file = UNITS.concat().into_bytes();
        let ends: Vec<_> = (0..=4).map(|count| UNITS[..count].concat().len()).collect();
        for (len, piece, zeros) in
            (0..=file.len()).flat_map(|len| [(len, 1, 0), (len, 7, 0), (len, 999, 0), (len, 5, 40)])
        {
            let units = ends.iter().rposition(|end| *end <= len).unwrap();
            let (commands, outcome) = read(&[&file[..len], &vec![0; zeros]].concat(), piece);
            assert_eq!(commands, ["DEL 0", "INCR 3", "LPOP 3"][..units.saturating_sub(1)]);
            let torn = outcome.err().map(|damage| (damage.is_torn_tail, damage.sound_len));
            assert_eq!(torn, (len + zeros > ends[units]).then_some((true, ends[units] as u64)));
        }
    }

    #[test]
    fn damage_is_placed() {
        let sound = UNITS[1].len() as u64;
        for (bad, at) in [
            ("SET a b\r\n", 0),
            ("*0\r\n", 0),
            ("*-1\r\n", 1),
            ("*1\r\n$99999999999999999999999\r\n", 23),
            ("*1\r\n$3\r\nINCR\r\n", 11),
            ("*1\r\n$4\r\nEXEC\r\n", 0),
            ("*1\r\n$5\r\nMULTI\r\n*1\r\n$5\r\nMULTI\r\n", 15),
            ("*2\r\n$6\r\nSELECT\r\n$2\r\n-1\r\n", 0),
            ("\0\0\0\0", 0),
        ] {
            for piece in [1, 999] {
                let (commands, outcome) =
                    read([UNITS[1], bad, UNITS[3]].concat().as_bytes(), piece);
                let Damage { offset, sound_len, is_torn_tail, .. } = outcome.unwrap_err();
                assert_eq!((offset, sound_len, is_torn_tail), (sound + at, sound, false), "{bad}");
                assert_eq!(commands, ["DEL 0"]);
            }
        }
    }
}
