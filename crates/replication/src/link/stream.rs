//! Cuts the stream into batches that end between two units, so that no offset which is applied,
//! acknowledged or offered lies inside a command or a transaction.

use slotwise_resp::{ArgRange, Arguments, Argv, Limits, Parser, parse_i64};

use super::Fault;

/// The most that one command or transaction may take of the stream.
const MAX_UNIT_BYTES: usize = 8 << 30;
/// The primary has accepted each argument, whatever `proto-max-bulk-len` is here.
const LIMITS: Limits = Limits { max_bulk_len: MAX_UNIT_BYTES, authenticated: true };

#[derive(Clone, Debug)]
pub struct Command {
    pub request: ArgRange,
    pub db: usize,
    /// Whether it belongs to the transaction of the command before it.
    pub is_joined: bool,
}

/// Whole units of the stream.
#[derive(Debug, Default)]
pub struct Batch {
    pub arguments: Arguments,
    /// All but those that only steer the stream: SELECT, MULTI, EXEC, PING and REPLCONF.
    pub commands: Vec<Command>,
    /// As they came, for the replica's own replicas.
    pub bytes: Vec<u8>,
    /// The offset after it, and the database that is selected there.
    pub end: u64,
    pub db: usize,
}

/// Where the last whole unit ends in what has been read.
#[derive(Clone, Copy, Default)]
struct Boundary {
    commands: usize,
    bytes: usize,
    db: usize,
}

#[derive(Default)]
pub(super) struct Stream {
    parser: Parser,
    is_in_command: bool,
    /// What has been read since `offset`. Its `db` is the one that is selected now.
    read: Batch,
    offset: u64,
    boundary: Boundary,
    is_in_transaction: bool,
    wants_acknowledgement: bool,
    asked_at: u64,
}

impl Stream {
    pub fn new(offset: u64, db: usize) -> Self {
        Self { offset, read: Batch { db, ..Batch::default() }, ..Self::default() }
    }

    /// The offset up to which the primary has asked for an acknowledgement.
    pub fn asked_at(&self) -> u64 {
        self.asked_at
    }

    /// Takes all of `input`.
    pub fn read(&mut self, input: &mut &[u8]) -> Result<Option<Batch>, Fault> {
        self.read.bytes.extend_from_slice(input);
        while let [first, ..] = **input {
            match first {
                _ if self.is_in_command => {}
                b'*' => {}
                // Blank lines count for the offset, and for nothing else.
                b'\r' | b'\n' => {
                    *input = &input[1..];
                    self.take(0..0, self.read.bytes.len() - input.len())?;
                    continue;
                }
                // The parser would take it for an inline command.
                _ => return Err(Fault::unexpected(input, "a command")),
            }
            let request = self.parser.parse(input, LIMITS, &mut self.read.arguments);
            let request = request.map_err(|error| Fault::Garbage(error.to_string()))?;
            self.is_in_command = request.is_none();
            if let Some(request) = request {
                self.take(request, self.read.bytes.len() - input.len())?;
            }
        }
        if self.read.bytes.len() - self.boundary.bytes > MAX_UNIT_BYTES {
            return Err(Fault::Garbage(format!("a unit of more than {MAX_UNIT_BYTES} bytes")));
        }
        Ok((self.boundary.bytes > 0).then(|| self.cut()))
    }

    /// Takes a request that ends at `end` in the bytes that have been read.
    #[inline]
    fn take(&mut self, request: ArgRange, end: usize) -> Result<(), Fault> {
        let Batch { arguments, commands, bytes, db, .. } = &mut self.read;
        let argv = arguments.argv(request.clone());
        let is =
            |index, word: &[u8]| argv.get(index).is_some_and(|it| it.eq_ignore_ascii_case(word));
        if argv.is_empty() || is(0, b"PING") {
        } else if !bytes[..end].ends_with(b"\r\n") {
            return Err(Fault::unexpected(&bytes[end.saturating_sub(2)..], "the end of a command"));
        } else if is(0, b"SELECT") {
            *db = selected(argv)?;
        } else if is(0, b"MULTI") || is(0, b"EXEC") {
            let opens = is(0, b"MULTI");
            if std::mem::replace(&mut self.is_in_transaction, opens) == opens {
                let what = if opens { "MULTI inside MULTI" } else { "EXEC without MULTI" };
                return Err(Fault::Garbage(what.into()));
            }
        } else if is(0, b"REPLCONF") {
            self.wants_acknowledgement |= is(1, b"GETACK");
        } else if is(0, b"CLUSTER") && is(1, b"SETSLOT") {
            // Valkey's note of a migration. The cluster bus brings its outcome.
        } else {
            let is_joined = commands.len() > self.boundary.commands;
            commands.push(Command { request, db: *db, is_joined });
        }
        if !self.is_in_transaction {
            self.boundary = Boundary { commands: commands.len(), bytes: end, db: *db };
            if std::mem::take(&mut self.wants_acknowledgement) {
                self.asked_at = self.offset + end as u64;
            }
        }
        Ok(())
    }

    /// Gives away all before the boundary.
    fn cut(&mut self) -> Batch {
        let boundary = std::mem::take(&mut self.boundary);
        let mut batch = std::mem::take(&mut self.read);
        for command in batch.commands.drain(boundary.commands..) {
            let request = self.read.arguments.extend(batch.arguments.argv(command.request));
            self.read.commands.push(Command { request, ..command });
        }
        (self.read.bytes, self.read.db) = (batch.bytes.split_off(boundary.bytes), batch.db);
        self.offset += boundary.bytes as u64;
        Batch { end: self.offset, db: boundary.db, ..batch }
    }
}

fn selected(select: Argv<'_>) -> Result<usize, Fault> {
    let number = select.get(1).unwrap_or_default();
    let db = parse_i64(number).and_then(|db| db.try_into().ok());
    db.ok_or_else(|| Fault::unexpected(number, "the number of a database"))
}
