//! Reading one string, and the commands that read it on the way to changing its lifetime.

use slotwise_store::Expiry;

use super::options::{self, Comparison, ExpiryOption};
use super::{READS_AND_UPDATES, READS_VALUE};
use crate::generic::expire::change_expiry;
use crate::generic::presence::remove;
use crate::prelude::*;
use crate::{KeyFlags, Keyword};

pub(super) const COMMANDS: &[Command] = &[GET, GETDEL, GETEX, DIGEST, DELEX];

/// Replies with the string at `key`, or with null. Returns whether there was one.
#[inline]
pub(super) fn reply_with_string(cx: &mut Context, key: &[u8]) -> Result<bool> {
    let string = cx.keys.read_string(key)?;
    match string {
        Some(string) => string.reply(cx.reply),
        None => cx.reply.null(),
    }
    Ok(string.is_some())
}

const GET: Command = Command::new("get", 2, get).flags(READONLY | FAST).keys(READS_VALUE).docs(
    "1.0.0",
    "key",
    "Reads a string.",
);

fn get(cx: &mut Context, args: &mut Args) -> Result<()> {
    reply_with_string(cx, args.key()?)?;
    Ok(())
}

const GETDEL: Command = Command::new("getdel", 2, getdel)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | DELETE)])
    .docs("6.2.0", "key", "Reads a string and deletes it.");

fn getdel(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    if reply_with_string(cx, key)? {
        remove(&mut cx.keys.open(key), false);
        cx.rewrite.command("DEL").arg(key);
    }
    Ok(())
}

const GETEX: Command =
    Command::new("getex", -2, getex).flags(WRITE | FAST).keys(READS_AND_UPDATES).docs(
        "6.2.0",
        "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
         PXAT unix-time-milliseconds | PERSIST]",
        "Reads a string, and sets or clears its expiry.",
    );

fn getex(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, now) = (args.key()?, cx.keys.horizon());
    let mut option = ExpiryOption::Unstated;
    while let Some(word) = args.keyword() {
        option.choose(match word.as_str() {
            "PERSIST" => ExpiryOption::Persist,
            other => ExpiryOption::read_time(other, args)?,
        })?;
    }
    if reply_with_string(cx, key)? {
        let expiry = option.resolve(cx, Expiry::Keep)?;
        let mut key = cx.keys.open(key);
        change_expiry(&mut key, expiry, now);
        cx.rewrite.as_deadline(&key);
    }
    Ok(())
}

const DIGEST: Command = Command::new("digest", 2, digest)
    .flags(READONLY | FAST)
    .keys(READS_VALUE)
    .docs("8.4.0", "key", "Gives the XXH3 hash of a string, as IFDEQ and IFDNE take it.");

fn digest(cx: &mut Context, args: &mut Args) -> Result<()> {
    let string = cx.keys.read_string(args.key()?)?;
    cx.reply.bulk_or_null(string.map(|string| options::digest(string.bytes())));
    Ok(())
}

const DELEX: Command = Command::new("delex", -2, delex)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | DELETE | VARIABLE_FLAGS)])
    .find_keys_with(find_delex_key)
    .docs(
        "8.4.0",
        "key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]",
        "Deletes a key, if its string passes a comparison.",
    );

fn find_delex_key(argv: Argv<'_>, found: &mut dyn FnMut(usize, KeyFlags)) {
    let compares =
        argv.get(2).and_then(|word| Comparison::of_option(Keyword::new(word).as_str())).is_some();
    found(1, KeyFlags::from_bits_retain(if compares { RW | DELETE } else { RM | DELETE }));
}

fn delex(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let passes = match args.len() {
        0 => true,
        2 => passes_comparison(cx, key, args)?,
        _ => return Err(Error::arity(cx.command)),
    };
    let deleted = passes && remove(&mut cx.keys.open(key), cx.config.lazyfree_lazy_user_del);
    cx.rewrite.command("DEL").arg(key);
    cx.reply.integer(deleted.into());
    Ok(())
}

fn passes_comparison(cx: &mut Context, key: &[u8], args: &mut Args) -> Result<bool> {
    const NOT_A_STRING: Error =
        Error::new("ERR Key should be of string type if conditions are specified");
    const UNKNOWN: Error = Error::new("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    let Some(string) = cx.keys.read_string(key).or(Err(NOT_A_STRING))? else { return Ok(false) };
    let comparison = args.keyword().and_then(|word| Comparison::of_option(word.as_str()));
    comparison.ok_or(UNKNOWN)?.holds(Some(string.bytes()), args.bytes()?)
}
