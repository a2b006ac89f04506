//! OBJECT: how a value is stored and used. Asking is neither a use of the key nor an event.

use slotwise_store::{Item, Keyspace};

use crate::Handler;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[
    Command::container("object").docs("2.2.3", "", "Tells how a value is stored and used."),
    question("object|encoding", encoding).docs(
        "2.2.3",
        "key",
        "Names the form in which a value is stored.",
    ),
    question("object|freq", freq).docs(
        "4.0.0",
        "key",
        "Tells how often a key is used, under an LFU or the adaptive policy.",
    ),
    question("object|idletime", idletime).docs(
        "2.2.3",
        "key",
        "Gives the seconds since a key was last used.",
    ),
    question("object|refcount", refcount).docs(
        "2.2.3",
        "key",
        "Counts the keys that own a value: always one.",
    ),
];

const fn question(name: &'static str, handler: Handler) -> Command {
    const LOOKS: &[KeySpec] = &[KeySpec::at(2, RO)];
    Command::new(name, 3, handler).flags(READONLY).keys(LOOKS).tips(&["nondeterministic_output"])
}

/// Replies with null for a missing key, and otherwise as `answer` does.
fn ask(
    cx: &mut Context,
    args: &mut Args,
    answer: impl FnOnce(&Keyspace, Item, &mut Reply) -> Result<()>,
) -> Result<()> {
    let key = args.key()?;
    match cx.keys.contains(key).then(|| cx.keys.peek(key)).flatten() {
        Some(item) => answer(cx.keys, item, cx.reply)?,
        None => cx.reply.null(),
    }
    Ok(())
}

fn encoding(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |_, item, reply| {
        reply.bulk(item.encoding());
        Ok(())
    })
}

/// The error for asking what the eviction policy does not record.
fn untracked(reason: &str) -> Error {
    Error::text(format_args!(
        "ERR An LFU maxmemory policy is {reason} not tracked. Please note that when switching \
         between policies at runtime LRU and LFU data will take some time to adjust."
    ))
}

fn freq(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |keys, item, reply| {
        let count =
            keys.frequency(item).ok_or_else(|| untracked("not selected, access frequency"))?;
        reply.integer(count.into());
        Ok(())
    })
}

fn idletime(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |keys, item, reply| {
        if keys.frequency(item).is_some() {
            return Err(untracked("selected, idle time"));
        }
        reply.integer(item.idle_seconds(keys.now()).into());
        Ok(())
    })
}

fn refcount(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |_, _, reply| {
        reply.integer(1);
        Ok(())
    })
}
