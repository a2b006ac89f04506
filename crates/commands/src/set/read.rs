//! Commands that read one set.

use slotwise_store::set::Set;

use super::reply_members;
use crate::ScanOptions;
use crate::prelude::*;
use crate::sample::Sample;

pub const COMMANDS: &[Command] = &[SCARD, SISMEMBER, SMEMBERS, SMISMEMBER, SRANDMEMBER, SSCAN];

const SCARD: Command = Command::new("scard", 2, scard)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("1.0.0", "key", "Counts the members of a set.");

fn scard(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.keys.read(args.key()?)?.map_or(0, Set::len));
    Ok(())
}

const SISMEMBER: Command = Command::new("sismember", 3, sismember)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("1.0.0", "key member", "Tells whether a set has a member.");

fn sismember(cx: &mut Context, args: &mut Args) -> Result<()> {
    let set = cx.keys.read::<Set>(args.key()?)?;
    for member in args {
        cx.reply.integer(set.is_some_and(|set| set.contains(member)).into());
    }
    Ok(())
}

const SMISMEMBER: Command = Command::new("smismember", -3, smismember)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("6.2.0", "key member [member ...]", "Tells which of several members a set has.");

fn smismember(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.array(args.len() - 1);
    sismember(cx, args)
}

const SMEMBERS: Command = Command::new("smembers", 2, smembers)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output_order"])
    .docs("1.0.0", "key", "Lists a whole set.");

fn smembers(cx: &mut Context, args: &mut Args) -> Result<()> {
    reply_members(cx.reply, cx.keys.read(args.key()?)?);
    Ok(())
}

const SRANDMEMBER: Command = Command::new("srandmember", -2, srandmember)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output"])
    .docs("1.0.0", "key [count]", "Picks members at random; a negative count allows repeats.");

fn srandmember(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let sample = args.peek().map(|_| Sample::parse(args)).transpose()?;
    match (cx.keys.read::<Set>(key)?, sample) {
        (set, None) => {
            cx.reply.bulk_or_null(set.and_then(|set| set.nth(cx.rng.usize(..set.len()))))
        }
        (None, Some(_)) => cx.reply.array(0),
        (Some(set), Some(sample)) => {
            let member = set.numbered();
            sample.reply(set.len(), cx.rng, cx.reply, |reply, index| reply.bulk(member(index)))?;
        }
    }
    Ok(())
}

const SSCAN: Command = Command::new("sscan", -3, sscan)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .tips(&["nondeterministic_output"])
    .docs("2.8.0", "key cursor [MATCH pattern] [COUNT count]", "Walks a set a part at a time.");

fn sscan(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, cursor) = (args.key()?, ScanOptions::cursor(args.bytes()?)?);
    let (mark, mut next, mut found) = (cx.reply.mark(), 0, 0);
    if let Some(set) = cx.keys.read::<Set>(key)? {
        let options = ScanOptions::parse(args, |word, _| Err(ScanOptions::refusal(word)))?;
        next = set.scan(cursor, options.count, |member| {
            if options.matches(&member) {
                cx.reply.bulk(member);
                found += 1;
            }
        });
    }
    ScanOptions::finish(cx.reply, mark, next, found);
    Ok(())
}
