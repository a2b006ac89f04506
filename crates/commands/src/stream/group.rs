//! XGROUP: creating and removing groups and consumers.

use slotwise_store::stream::{Log, Progress, Stream, StreamId};
use slotwise_store::{Keyspace, Write};

use super::{CONSUMER_CREATED, ids, no_group};
use crate::Rewrite;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[XGROUP, CREATE, SETID, DESTROY, CREATECONSUMER, DELCONSUMER];

const XGROUP: Command =
    Command::container("xgroup").docs("5.0.0", "", "Manages the consumer groups of a stream.");

const NO_KEY: Error = Error::new(
    "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to \
     use the MKSTREAM option to create an empty stream automatically.",
);

fn open<'a>(keys: &'a mut Keyspace, key: &'a [u8]) -> Result<Write<'a, Stream>> {
    keys.write(key)?.ok_or(NO_KEY)
}

/// The options of CREATE, and those of SETID, which lacks MKSTREAM.
#[derive(Default)]
struct Options {
    make_stream: bool,
    entries_read: Option<u64>,
}

impl Options {
    fn parse(mut args: Args, may_make: bool) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "MKSTREAM" if may_make => options.make_stream = true,
                "ENTRIESREAD" if args.peek().is_some() => match args.integer()? {
                    ..-1 => {
                        return Err(Error::new("ERR value for ENTRIESREAD must be positive or -1"));
                    }
                    count => options.entries_read = count.try_into().ok(),
                },
                _ => return Err(Error::BadSubcommand),
            }
        }
        Ok(options)
    }

    /// Where a group starts: at `id`, or else at the end of `log`.
    fn progress(&self, log: &Log, id: Option<StreamId>) -> Progress {
        Progress {
            last_delivered: id.unwrap_or(log.last_id()),
            entries_read: self.entries_read.map(|read| read.min(log.entries_added())),
        }
    }

    /// Older servers would keep a count that was cut down here, so the journal has the result.
    fn journal(&self, rewrite: &mut Rewrite, start: [&[u8]; 3], progress: Progress) {
        if let Some(read) = progress.entries_read.filter(|read| Some(*read) != self.entries_read) {
            rewrite.command("XGROUP").args(start).arg(&*progress.last_delivered.text());
            rewrite.args(self.make_stream.then_some("MKSTREAM")).arg("ENTRIESREAD").number(read);
        }
    }
}

const CREATE: Command = Command::new("xgroup|create", -5, create)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(2, RW | INSERT)])
    .docs(
        "5.0.0",
        "key group <id | $> [MKSTREAM] [ENTRIESREAD entriesread]",
        "Creates a group that reads what follows an ID.",
    );

fn create(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name, id) = (args.key()?, args.bytes()?, args.bytes()?);
    let options = Options::parse(args.clone(), true)?;
    let exists = cx.keys.write::<Stream>(key)?.is_some();
    if !exists && !options.make_stream {
        return Err(NO_KEY);
    }
    if args.len() > 3 {
        return Err(Error::BadSubcommand);
    }
    let id = (id != b"$").then(|| ids::exact(id)).transpose()?;

    let mut stream = cx.keys.write_or_create::<Stream>(key)?;
    if !exists {
        stream.modified();
    }
    let progress = options.progress(stream.log(), id);
    if !stream.add_group(name, progress) {
        return Err(Error::new("BUSYGROUP Consumer Group name already exists"));
    }
    options.journal(cx.rewrite, [b"CREATE", key, name], progress);
    stream.publish(Event::stream("xgroup-create"));
    cx.reply.ok();
    Ok(())
}

const SETID: Command =
    Command::new("xgroup|setid", -5, setid).flags(WRITE).keys(&[KeySpec::at(2, RW | UPDATE)]).docs(
        "5.0.0",
        "key group <id | $> [ENTRIESREAD entriesread]",
        "Sets the ID after which a group reads on.",
    );

fn setid(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name, id) = (args.key()?, args.bytes()?, args.bytes()?);
    let options = Options::parse(args.clone(), false)?;
    let mut stream = open(cx.keys, key)?;
    let mut group = stream.group_mut(name).ok_or_else(|| no_group(key, name))?;
    if args.len() > 2 {
        return Err(Error::BadSubcommand);
    }
    let id = (id != b"$").then(|| ids::position(id, 0)).transpose()?;
    group.progress = options.progress(group.log, id);
    options.journal(cx.rewrite, [b"SETID", key, name], group.progress);
    drop(group);
    stream.publish(Event::stream("xgroup-setid"));
    cx.reply.ok();
    Ok(())
}

const DESTROY: Command = Command::new("xgroup|destroy", 4, destroy)
    .flags(WRITE)
    .keys(&[KeySpec::at(2, RW | DELETE)])
    .docs("5.0.0", "key group", "Removes a group, with its consumers and pending entries.");

fn destroy(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut stream = open(cx.keys, args.key()?)?;
    let removed = stream.remove_group(args.bytes()?);
    if removed {
        // Its blocked readers wake to an error.
        stream.notify(Event::stream("xgroup-destroy"));
    }
    cx.reply.count(removed.into());
    Ok(())
}

const CREATECONSUMER: Command = Command::new("xgroup|createconsumer", 5, create_consumer)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(2, RW | INSERT)])
    .docs("6.2.0", "key group consumer", "Adds a consumer to a group.");

fn create_consumer(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name, consumer, now) = (args.key()?, args.bytes()?, args.bytes()?, cx.keys.now());
    let mut stream = open(cx.keys, key)?;
    let new =
        stream.group_mut(name).ok_or_else(|| no_group(key, name))?.add_consumer(consumer, now);
    if new {
        stream.publish(CONSUMER_CREATED);
    }
    cx.reply.count(new.into());
    Ok(())
}

const DELCONSUMER: Command = Command::new("xgroup|delconsumer", 5, delete_consumer)
    .flags(WRITE)
    .keys(&[KeySpec::at(2, RW | DELETE)])
    .docs("5.0.0", "key group consumer", "Removes a consumer and its pending entries.");

fn delete_consumer(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, name, consumer) = (args.key()?, args.bytes()?, args.bytes()?);
    let mut stream = open(cx.keys, key)?;
    let had = stream.group_mut(name).ok_or_else(|| no_group(key, name))?.remove_consumer(consumer);
    if had.is_some() {
        stream.publish(Event::stream("xgroup-delconsumer"));
    }
    cx.reply.count(had.unwrap_or(0));
    Ok(())
}
