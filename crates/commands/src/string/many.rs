//! Several strings at once.

use slotwise_store::Expiry;

use super::options::{ExpiryOption, Presence};
use super::set::{SET_EVENT, overwrite};
use crate::generic::expire::EXPIRE_EVENT;
use crate::prelude::*;
use crate::{FindKeys, FromArg, Merge, Route};

pub(super) const COMMANDS: &[Command] = &[MGET, MSET, MSETNX, MSETEX];

const SPLIT_ALL_MUST_SUCCEED: &[&str] =
    &["request_policy:multi_shard", "response_policy:all_succeeded"];

const MGET: Command = Command::new("mget", -2, mget)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::range(1, -1, 1, RO | ACCESS)])
    .route(Route::Split(Merge::Array))
    .tips(&["request_policy:multi_shard"])
    .docs("1.0.0", "key [key ...]", "Reads several strings; null for a key that holds none.");

fn mget(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.array(args.len());
    for key in args {
        match cx.keys.read_string(key) {
            // One value named a million times would otherwise be copied a million times.
            Ok(Some(_)) if cx.reply.is_over_budget() => break,
            Ok(Some(string)) => string.reply(cx.reply),
            Ok(None) | Err(_) => cx.reply.null(),
        }
    }
    Ok(())
}

const MSET: Command = Command::new("mset", -3, mset)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::range(1, -1, 2, OW | UPDATE)])
    .route(Route::Split(Merge::Ok))
    .tips(SPLIT_ALL_MUST_SUCCEED)
    .docs("1.0.1", "key value [key value ...]", "Stores several strings in one step.");

fn mset(cx: &mut Context, args: &mut Args) -> Result<()> {
    store_pairs(cx, args, Presence::Either)?;
    cx.reply.ok();
    Ok(())
}

const MSETNX: Command = Command::new("msetnx", -3, msetnx)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::range(1, -1, 2, OW | INSERT)])
    .docs(
        "1.0.1",
        "key value [key value ...]",
        "Stores several strings, if none of the keys exists.",
    );

fn msetnx(cx: &mut Context, args: &mut Args) -> Result<()> {
    let stored = store_pairs(cx, args, Presence::Missing)?;
    cx.reply.integer(stored.into());
    Ok(())
}

/// Stores all the pairs or none, and returns which.
fn store_pairs(cx: &mut Context, args: &mut Args, presence: Presence) -> Result<bool> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::arity(cx.command));
    }
    let allowed = all_keys_allow(cx, args.rest(), presence);
    while allowed && let Some(key) = args.next() {
        overwrite(&mut cx.keys.open(key), args.string()?);
    }
    Ok(allowed)
}

fn all_keys_allow(cx: &mut Context, pairs: Argv, presence: Presence) -> bool {
    presence == Presence::Either
        || pairs.pairs().all(|(key, _)| presence.allows(cx.keys.contains(key)))
}

const MSETEX: Command = Command::new("msetex", -4, msetex)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::new(FromArg::Index(1), FindKeys::Counted { step: 2 }, OW | UPDATE)])
    .tips(SPLIT_ALL_MUST_SUCCEED)
    .docs(
        "8.4.0",
        "numkeys key value [key value ...] [NX | XX] [EX seconds | PX milliseconds | \
         EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
        "Stores several strings with one expiry, all of them or none.",
    );

fn msetex(cx: &mut Context, args: &mut Args) -> Result<()> {
    let count = args.integer_or(1..=i32::MAX.into(), "ERR invalid numkeys value")? as usize;
    let pairs =
        args.several(count * 2).or(Err(Error::new("ERR wrong number of key-value pairs")))?;
    let (mut presence, mut option) = (Presence::Either, ExpiryOption::Unstated);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "NX" => presence.choose(Presence::Missing)?,
            "XX" => presence.choose(Presence::Existing)?,
            "KEEPTTL" => option.choose(ExpiryOption::KeepTtl)?,
            other => option.choose(ExpiryOption::read_time(other, args)?)?,
        }
    }
    let expiry = option.resolve(cx, Expiry::Never)?;
    let allowed = all_keys_allow(cx, pairs, presence);
    let mut pairs = Args::new(pairs);
    while allowed && let Some(name) = pairs.next() {
        let mut key = cx.keys.open(name);
        key.set_string(pairs.string()?, expiry);
        if matches!(expiry, Expiry::At(_)) {
            key.notify(EXPIRE_EVENT);
        }
        key.changed(SET_EVENT);
        cx.rewrite.as_set(&key, expiry);
    }
    cx.reply.integer(allowed.into());
    Ok(())
}
