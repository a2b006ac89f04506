//! DUMP and RESTORE: a value as an RDB payload, which Redis and Valkey exchange too.

use slotwise_rdb::{Builder, Cause, Loaded, payload};
use slotwise_store::{KeyMut, UnixMillis};

use super::transfer::install;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[DUMP, RESTORE, RESTORE_ASKING];

const DUMP: Command = Command::new("dump", 2, dump)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output"])
    .docs("2.6.0", "key", "Gives a key's value as a payload for RESTORE.");

fn dump(cx: &mut Context, args: &mut Args) -> Result<()> {
    match cx.keys.lookup(args.key()?) {
        Some(item) => cx.reply.bulk(payload::dump(item, cx.config.rdbcompression.into())),
        None => cx.reply.null(),
    }
    Ok(())
}

const RESTORE_SYNTAX: &str =
    "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";
const TARGET: &[KeySpec] = &[KeySpec::at(1, OW | UPDATE)];

const RESTORE: Command = Command::new("restore", -4, restore)
    .flags(WRITE | DENYOOM)
    .categories(&[Category::KEYSPACE, Category::DANGEROUS])
    .keys(TARGET)
    .docs("2.6.0", RESTORE_SYNTAX, "Makes a key of a DUMP payload.");

const RESTORE_ASKING: Command = Command::new("restore-asking", -4, restore)
    .flags(WRITE | DENYOOM | ASKING)
    .categories(&[Category::KEYSPACE, Category::DANGEROUS])
    .keys(TARGET)
    .group(Group::SERVER)
    .docs("3.0.0", RESTORE_SYNTAX, "RESTORE, as MIGRATE sends it within a cluster.");

#[derive(Default)]
struct Options {
    replaces: bool,
    absolute: bool,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

impl Options {
    fn parse(args: &mut Args) -> Result<Self> {
        const BAD_IDLE: Error = Error::new("ERR Invalid IDLETIME value, must be >= 0");
        const BAD_FREQ: Error = Error::new("ERR Invalid FREQ value, must be >= 0 and <= 255");
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "REPLACE" => options.replaces = true,
                "ABSTTL" => options.absolute = true,
                "IDLETIME" if options.frequency.is_none() => {
                    options.idle_seconds = Some(args.integer()?.try_into().or(Err(BAD_IDLE))?);
                }
                "FREQ" if options.idle_seconds.is_none() => {
                    options.frequency = Some(args.integer()?.try_into().or(Err(BAD_FREQ))?);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }
}

fn restore(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (name, ttl, bytes) = (args.key()?, args.bytes()?, args.bytes()?);
    let (options, now) = (Options::parse(args)?, cx.keys.now());
    if !options.replaces && cx.keys.contains(name) {
        return Err(Error::new("BUSYKEY Target key name already exists."));
    }
    let deadline = match slotwise_resp::parse_i64(ttl).ok_or(Error::NOT_AN_INTEGER)? {
        ..0 => return Err(Error::new("ERR Invalid TTL value, must be >= 0")),
        0 => None,
        time if options.absolute => Some(UnixMillis(time)),
        ttl => Some(UnixMillis(now.0.checked_add(ttl).ok_or_else(|| cx.invalid_expire_time())?)),
    };
    let mut builder = Builder::new(cx.config);
    let encoded = payload::value(bytes).map_err(refusal)?;
    let loaded = builder.build(encoded).map_err(|error| refusal(error.cause))?;
    if let Loaded::Empty = loaded {
        return Err(BAD_FORMAT);
    }
    if deadline.is_some_and(|deadline| deadline <= cx.keys.horizon()) {
        let mut key = cx.keys.open(name);
        if key.delete() {
            key.changed(Event::DEL);
            cx.rewrite.command("DEL").arg(name);
        }
    } else {
        let fill = |key: &mut KeyMut| {
            loaded.store(key, deadline);
            key.restore_usage(options.idle_seconds, options.frequency);
        };
        install(cx.keys, name, fill, |keys| keys.changed(name, Event::generic("restore")));
        journal(cx, name, bytes);
    }
    cx.reply.ok();
    Ok(())
}

/// The deadline is made absolute, and a recent payload is written anew, in the oldest version that
/// holds its value.
fn journal(cx: &mut Context, name: &[u8], given: &[u8]) {
    let Some(item) = cx.keys.peek(name).filter(|_| cx.rewrite.is_wanted) else { return };
    let anew =
        payload::is_recent(given).then(|| payload::dump(item, cx.config.rdbcompression.into()));
    let deadline = item.deadline().map_or(0, |deadline| deadline.0);
    let command = cx.rewrite.command("RESTORE").arg(name).number(deadline);
    command.arg(anew.as_deref().unwrap_or(given)).args(["REPLACE", "ABSTTL"]);
}

const BAD_FORMAT: Error = Error::new("ERR Bad data format");

fn refusal(cause: Cause) -> Error {
    match cause {
        Cause::WrongChecksum | Cause::UnknownVersion(_) => {
            Error::new("ERR DUMP payload version or checksum are wrong")
        }
        Cause::Module(_) | Cause::Unsupported(_) => {
            Error::text(format_args!("ERR Bad data format: {cause}"))
        }
        Cause::Truncated | Cause::NotRdb | Cause::UnknownType(_) | Cause::Damaged(_) => BAD_FORMAT,
    }
}
