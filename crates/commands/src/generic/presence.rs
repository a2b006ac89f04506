//! Whether keys exist, and deleting them.

use slotwise_store::{Item, KeyMut, Keyspace};

use crate::prelude::*;
use crate::{Handler, Merge, Route};

pub(super) const COMMANDS: &[Command] = &[DEL, UNLINK, EXISTS, TOUCH, TYPE];

const REMOVES_ALL: &[KeySpec] = &[KeySpec::range(1, -1, 1, RM | DELETE)];
const LOOKS_AT_ALL: &[KeySpec] = &[KeySpec::range(1, -1, 1, RO)];

/// A command that handles each of its keys alone, and answers with a count.
const fn counting(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -2, handler)
        .route(Route::Split(Merge::Sum))
        .tips(&["request_policy:multi_shard", "response_policy:agg_sum"])
}

#[inline]
fn count(
    cx: &mut Context,
    args: &mut Args,
    counts: impl Fn(&mut Keyspace, &[u8]) -> bool,
) -> Result<()> {
    cx.reply.count(args.filter(|key| counts(cx.keys, key)).count());
    Ok(())
}

/// Deletes a key and reports it. Returns whether it existed.
pub(crate) fn remove(key: &mut KeyMut, lazily: bool) -> bool {
    let existed = key.delete_freeing(lazily);
    if existed {
        key.changed(Event::DEL);
    }
    existed
}

const DEL: Command = counting("del", del).flags(WRITE).keys(REMOVES_ALL).docs(
    "1.0.0",
    "key [key ...]",
    "Deletes keys.",
);

fn del(cx: &mut Context, args: &mut Args) -> Result<()> {
    let lazily = cx.config.lazyfree_lazy_user_del;
    count(cx, args, |keys, key| remove(&mut keys.open(key), lazily))
}

const UNLINK: Command = counting("unlink", unlink).flags(WRITE | FAST).keys(REMOVES_ALL).docs(
    "4.0.0",
    "key [key ...]",
    "Deletes keys, and frees large values in the background.",
);

fn unlink(cx: &mut Context, args: &mut Args) -> Result<()> {
    count(cx, args, |keys, key| remove(&mut keys.open(key), true))
}

const EXISTS: Command = counting("exists", exists).flags(READONLY | FAST).keys(LOOKS_AT_ALL).docs(
    "1.0.0",
    "key [key ...]",
    "Counts how many of the keys exist.",
);

fn exists(cx: &mut Context, args: &mut Args) -> Result<()> {
    count(cx, args, |keys, key| keys.inspect(key).is_some())
}

const TOUCH: Command = counting("touch", touch).flags(READONLY | FAST).keys(LOOKS_AT_ALL).docs(
    "3.2.1",
    "key [key ...]",
    "Marks keys as just used, and counts those that exist.",
);

fn touch(cx: &mut Context, args: &mut Args) -> Result<()> {
    // This is the one command that CLIENT NO-TOUCH does not silence.
    let was_touching = std::mem::replace(&mut cx.keys.touching, true);
    let result = count(cx, args, |keys, key| keys.lookup(key).is_some());
    cx.keys.touching = was_touching;
    result
}

const TYPE: Command = Command::new("type", 2, type_of)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("1.0.0", "key", "Names the type of a key's value.");

fn type_of(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.simple(cx.keys.inspect(args.key()?).map_or("none", Item::type_name));
    Ok(())
}
