//! Commands that read fields and values.

use slotwise_store::Keyspace;
use slotwise_store::hash::{Field, Hash};

use super::reply_value;
use crate::ScanOptions;
use crate::prelude::*;
use crate::sample::Sample;

pub const COMMANDS: &[Command] =
    &[HEXISTS, HGET, HGETALL, HKEYS, HLEN, HMGET, HRANDFIELD, HSCAN, HSTRLEN, HVALS];

const HGET: Command = Command::new("hget", 3, hget)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("2.0.0", "key field", "Reads one field of a hash.");

fn hget(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (horizon, hash) = (cx.keys.horizon(), cx.keys.read::<Hash>(args.key()?)?);
    for field in args {
        reply_value(cx.reply, hash.and_then(|hash| hash.get_live(field, horizon)));
    }
    Ok(())
}

const HMGET: Command = Command::new("hmget", -3, hmget)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("2.0.0", "key field [field ...]", "Reads several fields of a hash.");

fn hmget(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.array(args.len() - 1);
    hget(cx, args)
}

const HEXISTS: Command = Command::new("hexists", 3, hexists)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("2.0.0", "key field", "Tells whether a hash has a field.");

fn hexists(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.integer(value_len(cx.keys, args)?.is_some().into());
    Ok(())
}

const HSTRLEN: Command = Command::new("hstrlen", 3, hstrlen)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("3.2.0", "key field", "Counts the bytes of a field's value.");

fn hstrlen(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.count(value_len(cx.keys, args)?.unwrap_or(0));
    Ok(())
}

fn value_len(keys: &mut Keyspace, args: &mut Args) -> Result<Option<usize>> {
    let (horizon, hash, field) = (keys.horizon(), keys.read::<Hash>(args.key()?)?, args.bytes()?);
    Ok(hash.and_then(|hash| hash.get_live(field, horizon)).map(|value| value.len()))
}

const HLEN: Command = Command::new("hlen", 2, hlen)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("2.0.0", "key", "Counts the fields of a hash.");

fn hlen(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.keys.read(args.key()?)?.map_or(0, Hash::len));
    Ok(())
}

const fn listing(name: &'static str, handler: crate::Handler, summary: &'static str) -> Command {
    Command::new(name, 2, handler)
        .flags(READONLY)
        .keys(const { &[KeySpec::at(1, RO | ACCESS)] })
        .tips(&["nondeterministic_output_order"])
        .docs("2.0.0", "key", summary)
}

const HGETALL: Command = listing(
    "hgetall",
    |cx, args| list(cx, args, Reply::map, |reply, field| reply_field(reply, field, true)),
    "Reads a whole hash.",
);
const HKEYS: Command = listing(
    "hkeys",
    |cx, args| list(cx, args, Reply::array, |reply, field| reply.bulk(field.name)),
    "Lists the names of a hash's fields.",
);
const HVALS: Command = listing(
    "hvals",
    |cx, args| list(cx, args, Reply::array, |reply, field| reply.bulk(field.value)),
    "Lists the values of a hash's fields.",
);

fn list(
    cx: &mut Context,
    args: &mut Args,
    header: fn(&mut Reply, usize),
    write: impl Fn(&mut Reply, Field),
) -> Result<()> {
    let (horizon, hash) = (cx.keys.horizon(), cx.keys.read_whole::<Hash>(args.key()?)?);
    if let Some(live) = hash.and_then(|hash| hash.live_part(horizon)) {
        header(cx.reply, live.len());
        live.into_iter().for_each(|field| write(cx.reply, field));
        return Ok(());
    }
    header(cx.reply, hash.map_or(0, Hash::len));
    hash.into_iter().flat_map(Hash::iter).for_each(|field| write(cx.reply, field));
    Ok(())
}

fn reply_field(reply: &mut Reply, field: Field, with_value: bool) {
    reply.bulk(field.name);
    if with_value {
        reply.bulk(field.value);
    }
}

const HRANDFIELD: Command = Command::new("hrandfield", -2, hrandfield)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output"])
    .docs(
        "6.2.0",
        "key [count [WITHVALUES]]",
        "Picks fields at random; a negative count allows repeats.",
    );

fn hrandfield(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let sample = args.peek().map(|_| Sample::parse_with(args, "WITHVALUES")).transpose()?;
    let (horizon, hash) = (cx.keys.horizon(), cx.keys.read_whole::<Hash>(key)?);
    let live = hash.and_then(|hash| hash.live_part(horizon));
    let len = live.as_ref().map(Vec::len).or(hash.map(Hash::len)).unwrap_or(0);
    let listed = |index: usize| live.as_ref().map(|live| live[index]);
    match (hash.filter(|_| len > 0), sample) {
        (hash, None) => {
            let field = hash.and_then(|hash| {
                let index = cx.rng.usize(..len);
                listed(index).or_else(|| hash.nth(index))
            });
            cx.reply.bulk_or_null(field.map(|field| field.name));
        }
        (None, Some(_)) => cx.reply.array(0),
        (Some(hash), Some(sample)) => {
            let numbered = hash.numbered();
            let field = |index| listed(index).unwrap_or_else(|| numbered(index));
            let write = |reply: &mut Reply, index| reply_field(reply, field(index), sample.paired);
            sample.reply(len, cx.rng, cx.reply, write)?;
        }
    }
    Ok(())
}

const HSCAN: Command = Command::new("hscan", -3, hscan)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output"])
    .docs(
        "2.8.0",
        "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
        "Walks a hash a part at a time.",
    );

fn hscan(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, cursor) = (args.key()?, ScanOptions::cursor(args.bytes()?)?);
    let (mark, mut next, mut written) = (cx.reply.mark(), 0, 0);
    let horizon = cx.keys.horizon();
    if let Some(hash) = cx.keys.read::<Hash>(key)? {
        let mut with_values = true;
        let options = ScanOptions::parse(args, |word, _| {
            with_values = false;
            (word.as_str() == "NOVALUES").then_some(()).ok_or(Error::SYNTAX)
        })?;
        next = hash.scan(cursor, options.count, |field| {
            if field.is_live(horizon) && options.matches(&field.name) {
                reply_field(cx.reply, field, with_values);
                written += 1 + usize::from(with_values);
            }
        });
    }
    ScanOptions::finish(cx.reply, mark, next, written);
    Ok(())
}
