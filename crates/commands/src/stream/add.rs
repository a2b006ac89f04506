//! The two ends of a stream: adding at one, trimming at the other.

use slotwise_config::Settings;
use slotwise_store::Write;
use slotwise_store::stream::{
    MAX_ENTRY_BYTES, NodeLimits, References, Stream, StreamId, Threshold, Trim, Trimmed,
    payload_len,
};

use super::ids::{self, NewId};
use super::{limit_of, references_named, reply_id};
use crate::prelude::*;
use crate::{Keyword, Rewrite};

pub const COMMANDS: &[Command] = &[XADD, XTRIM, XSETID];

/// The options that XADD and XTRIM share, as they are read.
#[derive(Default)]
struct TrimOptions {
    threshold: Option<Threshold>,
    approximate: bool,
    limit: Option<i64>,
    references: Option<References>,
}

impl TrimOptions {
    /// Reads the option that starts with `word`; false if that is none.
    fn accept(&mut self, word: &Keyword, args: &mut Args) -> Result<bool> {
        match word.as_str() {
            strategy @ ("MAXLEN" | "MINID") if args.peek().is_some() => {
                if self.threshold.is_some() {
                    return Err(Error::new(
                        "ERR syntax error, MAXLEN and MINID options at the same time are not \
                         compatible",
                    ));
                }
                if args.len() > 1 && !args.accept("=") {
                    self.approximate = args.accept("~");
                }
                self.threshold = Some(match strategy {
                    "MAXLEN" => Threshold::MaxLen(not_negative(args, strategy)? as usize),
                    _ => Threshold::MinId(ids::exact(args.bytes()?)?),
                });
            }
            "LIMIT" if args.peek().is_some() => self.limit = Some(not_negative(args, "LIMIT")?),
            _ => match references_named(word).filter(|_| self.references.is_none()) {
                Some(references) => self.references = Some(references),
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    #[inline]
    fn finish(&self, cx: &Context, required: bool) -> Result<Option<Trim>> {
        let problem = match (self.threshold, self.limit) {
            (None, Some(1..)) => "LIMIT cannot be used without specifying a trimming strategy",
            (None, _) if required => "XTRIM must be called with a trimming strategy",
            // Redis journals a trim with its exact result, and leaves LIMIT in.
            (Some(threshold), _) if cx.keys.is_replaying() && !self.approximate => {
                return Ok(Some(Trim { threshold, whole_nodes: false, limit: usize::MAX }));
            }
            (_, Some(_)) if !self.approximate => {
                "LIMIT cannot be used without the special ~ option"
            }
            (None, _) => return Ok(None),
            (Some(threshold), limit) => {
                let limit = match limit {
                    None if self.approximate => default_limit(cx.config),
                    _ => limit_of(limit.unwrap_or(0)),
                };
                // The other rules visit each entry anyway, so Redis trims exactly under them.
                let whole_nodes =
                    self.approximate && self.references.unwrap_or_default() == References::Keep;
                return Ok(Some(Trim { threshold, whole_nodes, limit }));
            }
        };
        Err(Error::text(format_args!("ERR syntax error, {problem}")))
    }

    fn apply(&self, trim: Trim, stream: &mut Write<Stream>) -> Trimmed {
        let removed = stream.trim(trim, self.references.unwrap_or_default());
        if removed.count > 0 {
            stream.changed(Event::stream("xtrim"));
        }
        removed
    }

    /// The options that trim a stream just as far as this one was, whatever its nodes are like.
    fn rewrite(&self, stream: &Stream, trimmed: Trimmed, rewrite: &mut Rewrite) {
        // A trim to the resulting length could stop at a node whose entries are all spared.
        match trimmed.past_spared.map(StreamId::successor) {
            None => rewrite.args(["MAXLEN", "="]).number(stream.log().len()),
            Some(Some(bound)) => rewrite.args(["MINID", "="]).arg(&*bound.text()),
            Some(None) => rewrite.args(["MAXLEN", "=", "0"]),
        };
        match self.references.unwrap_or_default() {
            References::Keep => rewrite,
            References::Delete => rewrite.arg("DELREF"),
            References::Respect => rewrite.arg("ACKED"),
        };
    }
}

/// How many entries an approximate trim removes at most: a hundred full nodes, within reason.
fn default_limit(config: &Settings) -> usize {
    match config.stream_node_max_entries {
        0 => 10_000,
        per_node => per_node.saturating_mul(100).min(1_000_000),
    }
}

fn not_negative(args: &mut Args, option: &str) -> Result<i64> {
    match args.integer()? {
        ..0 => Err(Error::text(format_args!("ERR The {option} argument must be >= 0."))),
        value => Ok(value),
    }
}

const XADD: Command = Command::new("xadd", -5, xadd)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .tips(&["nondeterministic_output"])
    .docs(
        "5.0.0",
        "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] \
         [<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]",
        "Appends an entry to a stream, and may trim it.",
    );

fn xadd(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let (mut options, mut create) = (TrimOptions::default(), true);
    let id = loop {
        let word = match args.next() {
            None | Some(b"*") => break NewId::FromClock,
            Some(word) => Keyword::new(word),
        };
        match word.as_str() {
            "NOMKSTREAM" => create = false,
            "IDMP" | "IDMPAUTO" => {
                return Err(Error::new("ERR the IDMP and IDMPAUTO options are not supported"));
            }
            _ if options.accept(&word, args)? => {}
            _ => break NewId::parse(word.given)?,
        }
    };
    let trim = options.finish(cx, false)?;
    if args.peek().is_none() || !args.len().is_multiple_of(2) {
        return Err(Error::arity(cx.command));
    }
    if id == NewId::Exact(StreamId::ZERO) {
        return Err(Error::new("ERR The ID specified in XADD must be greater than 0-0"));
    }
    let fields = args.rest().pairs();
    if payload_len(fields.clone()) > MAX_ENTRY_BYTES {
        return Err(Error::new("ERR Elements are too large to be stored"));
    }
    if !create && cx.keys.write::<Stream>(key)?.is_none() {
        cx.reply.null();
        return Ok(());
    }

    let now = cx.keys.now().0.max(0) as u64;
    let limits = NodeLimits {
        max_bytes: cx.config.stream_node_max_bytes,
        max_entries: cx.config.stream_node_max_entries,
    };
    let mut stream = cx.keys.write_or_create::<Stream>(key)?;
    let log = stream.log_mut();
    // A new stream takes any ID but zero, so a refusal here leaves no empty stream behind.
    let id = id.after(log.last_id(), now)?;
    log.append(id, fields, limits);
    stream.changed(Event::stream("xadd"));
    let trimmed = trim.map_or_else(Trimmed::default, |trim| options.apply(trim, &mut stream));
    if cx.rewrite.is_wanted {
        cx.rewrite.command("XADD").arg(key);
        if trimmed.count > 0 {
            options.rewrite(&stream, trimmed, cx.rewrite);
        }
        cx.rewrite.arg(&*id.text()).args(args);
    }
    reply_id(cx.reply, id);
    Ok(())
}

const XTRIM: Command = Command::new("xtrim", -4, xtrim)
    .flags(WRITE)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .tips(&["nondeterministic_output"])
    .docs(
        "5.0.0",
        "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
        "Removes the oldest entries of a stream.",
    );

fn xtrim(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, mut options) = (args.key()?, TrimOptions::default());
    while let Some(word) = args.keyword() {
        if !options.accept(&word, args)? {
            return Err(Error::SYNTAX);
        }
    }
    let trim = options.finish(cx, true)?;
    let work = trim.zip(cx.keys.write::<Stream>(key)?);
    cx.reply.count(work.map_or(0, |(trim, mut stream)| {
        let trimmed = options.apply(trim, &mut stream);
        options.rewrite(&stream, trimmed, cx.rewrite.command("XTRIM").arg(key));
        trimmed.count
    }));
    Ok(())
}

const XSETID: Command = Command::new("xsetid", -3, xsetid)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs(
        "5.0.0",
        "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
        "Overwrites a stream's last ID and counters.",
    );

fn xsetid(cx: &mut Context, args: &mut Args) -> Result<()> {
    let smaller = |what: &str, than: &str| {
        Err(Error::text(format_args!("ERR The {what} specified in XSETID is smaller than {than}")))
    };
    let (key, id) = (args.key()?, ids::exact(args.bytes()?)?);
    let (mut added, mut max_deleted) = (None, None);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "ENTRIESADDED" => {
                let count = u64::try_from(args.integer()?);
                added = Some(count.or(Err(Error::new("ERR entries_added must be positive")))?);
            }
            "MAXDELETEDID" => {
                let given = ids::exact(args.bytes()?)?;
                if id < given {
                    return smaller("ID", "the provided max_deleted_entry_id");
                }
                max_deleted = Some(given).filter(|given| *given != StreamId::ZERO);
            }
            _ => return Err(Error::SYNTAX),
        }
    }

    let mut stream = cx.keys.write::<Stream>(key)?.ok_or(Error::NO_SUCH_KEY)?;
    let log = stream.log_mut();
    if id < log.max_deleted_id() {
        return smaller("ID", "current max_deleted_entry_id");
    }
    if log.last().is_some_and(|entry| id < entry.id) {
        return smaller("ID", "the target stream top item");
    }
    if added.is_some_and(|added| added < log.len() as u64) {
        return smaller("entries_added", "the target stream length");
    }
    let added = added.unwrap_or(log.entries_added());
    log.set_counters(id, added, max_deleted.unwrap_or(log.max_deleted_id()));
    stream.publish(Event::stream("xsetid"));
    cx.reply.ok();
    Ok(())
}
