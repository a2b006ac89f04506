//! Finding out which keys there are.

use slotwise_resp::glob;
use slotwise_store::Keyspace;

use crate::prelude::*;
use crate::{Route, ScanOptions, Scope};

pub(super) const COMMANDS: &[Command] = &[KEYS, SCAN, RANDOMKEY];

const KEYS: Command = Command::new("keys", 2, keys)
    .flags(READONLY | PER_NODE)
    .on_all_shards()
    .categories(&[Category::KEYSPACE, Category::DANGEROUS])
    .tips(&["request_policy:all_shards", "nondeterministic_output_order"])
    .docs("1.0.0", "pattern", "Lists every key that matches a pattern.");

fn keys(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (pattern, mark) = (args.bytes()?, cx.reply.mark());
    let mut found = 0;
    cx.keys.on_node(|keys| {
        for item in keys.iter().filter(|item| pattern == b"*" || glob::matches(pattern, item.key()))
        {
            cx.reply.bulk(item.key());
            found += 1;
        }
    });
    cx.reply.insert(mark, |reply| reply.array(found));
    Ok(())
}

const SCAN: Command = Command::new("scan", -2, scan)
    .flags(READONLY | PER_NODE)
    .route(Route::By(scan_scope))
    .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
    .docs(
        "2.8.0",
        "cursor [MATCH pattern] [COUNT count] [TYPE type]",
        "Lists the keys a few at a time.",
    );

/// The first call sees every shard, so that a small database is listed in one call, as in Redis.
fn scan_scope(argv: Argv<'_>) -> Scope {
    match ScanOptions::cursor(argv.at(1)) {
        Ok(0) | Err(_) => Scope::All,
        Ok(cursor) => Scope::Shard(Keyspace::shard_of_cursor(cursor)),
    }
}

fn scan(cx: &mut Context, args: &mut Args) -> Result<()> {
    let cursor = ScanOptions::cursor(args.bytes()?)?;
    let mut wanted_type = None;
    let options = ScanOptions::parse(args, |word, args| match word.as_str() {
        "TYPE" => args.bytes().map(|name| wanted_type = Some(name)),
        _ => Err(ScanOptions::refusal(word)),
    })?;
    let (mark, mut found) = (cx.reply.mark(), 0);
    let next = cx.keys.on_node(|keys| {
        keys.scan(cursor, options.count, |item| {
            let has_type = |name: &[u8]| name.eq_ignore_ascii_case(item.type_name().as_bytes());
            if wanted_type.is_none_or(has_type) && options.matches(item.key()) {
                cx.reply.bulk(item.key());
                found += 1;
            }
        })
    });
    ScanOptions::finish(cx.reply, mark, next, found);
    Ok(())
}

const RANDOMKEY: Command = Command::new("randomkey", 1, randomkey)
    .flags(READONLY | PER_NODE)
    .on_all_shards()
    .tips(&["request_policy:all_shards", "response_policy:special", "nondeterministic_output"])
    .docs("1.0.0", "", "Picks a key at random.");

fn randomkey(cx: &mut Context, _: &mut Args) -> Result<()> {
    cx.reply.bulk_or_null(cx.keys.on_node(|keys| keys.random_key(cx.rng)));
    Ok(())
}
