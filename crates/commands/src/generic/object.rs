//! OBJECT: how a value is stored and used. Asking is neither a use of the key nor an event.

use slotwise_resp::parse_i64;
use slotwise_store::{Item, Value};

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
        "Tells how often a key is used, under an LFU policy.",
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

/// The longest string that is called `embstr`.
const EMBSTR_MAX_LEN: usize = 44;

const fn question(name: &'static str, handler: Handler) -> Command {
    const LOOKS: &[KeySpec] = &[KeySpec::at(2, RO)];
    Command::new(name, 3, handler).flags(READONLY).keys(LOOKS).tips(&["nondeterministic_output"])
}

/// Replies with null for a missing key, and otherwise as `answer` does.
fn ask(
    cx: &mut Context,
    args: &mut Args,
    answer: impl FnOnce(Item, &mut Reply) -> Result<()>,
) -> Result<()> {
    let key = args.key()?;
    match cx.keys.contains(key).then(|| cx.keys.peek(key)).flatten() {
        Some(item) => answer(item, cx.reply)?,
        None => cx.reply.null(),
    }
    Ok(())
}

fn encoding(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |item, reply| {
        reply.bulk(match item.string().map(|string| string.bytes()) {
            Ok(bytes) if item.is_raw() || bytes.len() > EMBSTR_MAX_LEN => "raw",
            Ok(bytes) if parse_i64(bytes).is_some() => "int",
            Ok(_) => "embstr",
            Err(_) => item.value().map_or("raw", Value::encoding),
        });
        Ok(())
    })
}

fn freq(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |_, _| {
        Err(Error::new(
            "ERR An LFU maxmemory policy is not selected, access frequency not tracked. Please note \
             that when switching between policies at runtime LRU and LFU data will take some time \
             to adjust.",
        ))
    })
}

fn idletime(cx: &mut Context, args: &mut Args) -> Result<()> {
    let now = cx.keys.now();
    ask(cx, args, |item, reply| {
        reply.integer(item.idle_seconds(now).into());
        Ok(())
    })
}

fn refcount(cx: &mut Context, args: &mut Args) -> Result<()> {
    ask(cx, args, |_, reply| {
        reply.integer(1);
        Ok(())
    })
}
