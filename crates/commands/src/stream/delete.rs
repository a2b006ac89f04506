//! Deleting entries by their IDs.

use slotwise_store::Write;
use slotwise_store::stream::{Deletion, References, Stream};

use super::{ids, references_named, write_counted};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[XDEL, XDELEX, XACKDEL];

const DELETED: Event = Event::stream("xdel");

const XDEL: Command = Command::new("xdel", -3, xdel)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .docs("5.0.0", "key id [id ...]", "Deletes entries of a stream.");

fn xdel(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut deleted = 0;
    if let Some(mut stream) = cx.keys.write::<Stream>(args.key()?)? {
        deleted = ids::all_exact(args.rest())?.filter(|id| stream.log_mut().delete(*id)).count();
        if deleted > 0 {
            stream.changed(DELETED);
        }
    }
    cx.reply.count(deleted);
    Ok(())
}

const XDELEX: Command = Command::new("xdelex", -5, xdelex)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .docs(
        "8.2.0",
        "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
        "Deletes entries of a stream, with a rule for those that groups still need.",
    );

fn xdelex(cx: &mut Context, args: &mut Args) -> Result<()> {
    let stream = cx.keys.write::<Stream>(args.key()?)?;
    let (references, ids) = options(args)?;
    cx.reply.array(ids.len());
    let Some(mut stream) = stream else { return all_missing(cx.reply, ids) };
    let before = Before::of(&stream, references);
    for id in ids::all_exact(ids)? {
        cx.reply.integer(code(stream.delete(id, references)));
    }
    before.report_changes(&mut stream, false);
    Ok(())
}

const XACKDEL: Command = Command::new("xackdel", -6, xackdel)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE | DELETE)])
    .docs(
        "8.2.0",
        "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
        "Acknowledges pending entries and deletes them from the stream.",
    );

fn xackdel(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, group) = (args.key()?, args.bytes()?);
    let stream = write_counted(cx.keys, key)?.filter(|stream| stream.group(group).is_some());
    let (references, ids) = options(args)?;
    cx.reply.array(ids.len());
    let Some(mut stream) = stream else { return all_missing(cx.reply, ids) };
    let before = Before::of(&stream, references);
    let mut has_acknowledged = false;
    for id in ids::all_exact(ids)? {
        let was_pending = stream.group_mut(group).is_some_and(|mut group| group.acknowledge(id));
        has_acknowledged |= was_pending;
        cx.reply.integer(code(match was_pending.then(|| stream.delete(id, references)) {
            None => Deletion::Missing,
            Some(Deletion::StillReferenced) => Deletion::StillReferenced,
            Some(Deletion::Deleted | Deletion::Missing) => Deletion::Deleted,
        }));
    }
    before.report_changes(&mut stream, has_acknowledged);
    Ok(())
}

/// What a stream held before some deletions.
struct Before {
    entries: usize,
    /// Counted only under DELREF, which visits every group anyway.
    pending: Option<usize>,
}

impl Before {
    fn of(stream: &Stream, references: References) -> Self {
        let pending = (references == References::Delete).then(|| count_pending(stream));
        Self { entries: stream.log().len(), pending }
    }

    fn report_changes(self, stream: &mut Write<Stream>, has_acknowledged: bool) {
        if stream.log().len() < self.entries {
            stream.changed(DELETED);
        } else if has_acknowledged || self.pending.is_some_and(|old| count_pending(stream) < old) {
            stream.altered();
        }
    }
}

fn count_pending(stream: &Stream) -> usize {
    stream.groups().map(|(_, group)| group.pending_len()).sum()
}

fn options<'a>(args: &mut Args<'a>) -> Result<(References, Argv<'a>)> {
    let (mut references, mut ids) = (None, None);
    while let Some(word) = args.keyword() {
        if word.as_str() == "IDS" {
            let count =
                args.integer_or(1..=i64::MAX, "ERR Number of IDs must be a positive integer")?;
            ids = Some(args.several(count as usize).or(Err(Error::new(
                "ERR The `numids` parameter must match the number of arguments",
            )))?);
        } else if references.replace(references_named(&word).ok_or(Error::SYNTAX)?).is_some() {
            return Err(Error::SYNTAX);
        }
    }
    Ok((references.unwrap_or_default(), ids.ok_or(Error::SYNTAX)?))
}

fn code(deletion: Deletion) -> i64 {
    match deletion {
        Deletion::Missing => -1,
        Deletion::Deleted => 1,
        Deletion::StillReferenced => 2,
    }
}

fn all_missing(reply: &mut Reply, ids: Argv) -> Result<()> {
    ids.iter().for_each(|_| reply.integer(code(Deletion::Missing)));
    Ok(())
}
