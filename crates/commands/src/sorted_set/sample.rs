//! Members in no particular order: at random, or by a scan.

use slotwise_resp::{format_double, format_general};
use slotwise_store::sorted_set::{Direction, Member, SortedSet};

use super::READS;
use crate::ScanOptions;
use crate::prelude::*;
use crate::sample::Sample;

pub const COMMANDS: &[Command] = &[ZRANDMEMBER, ZSCAN];

const ZRANDMEMBER: Command = Command::new("zrandmember", -2, zrandmember)
    .flags(READONLY)
    .keys(READS)
    .tips(&["nondeterministic_output"])
    .docs("6.2.0", "key [count [WITHSCORES]]", "Picks members of a sorted set at random.");

fn zrandmember(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let sample =
        args.peek().is_some().then(|| Sample::parse_with(args, "WITHSCORES")).transpose()?;
    match (cx.keys.read::<SortedSet>(key)?, sample) {
        (None, None) => cx.reply.null(),
        (None, Some(_)) => cx.reply.array(0),
        (Some(set), None) => cx.reply.bulk(numbered(set, cx.rng.usize(..set.len())).name),
        (Some(set), Some(sample)) => {
            sample.reply(set.len(), cx.rng, cx.reply, |reply, number| {
                let member = numbered(set, number);
                reply.bulk(member.name);
                if sample.paired {
                    reply.double(member.score());
                }
            })?
        }
    }
    Ok(())
}

/// Counts from the highest score, the order in which Redis lists a sample of the whole set.
fn numbered(set: &SortedSet, number: usize) -> Member<'_> {
    let rank = set.len() - 1 - number;
    set.range(rank..rank + 1, Direction::Ascending).next().expect("the rank exists")
}

const ZSCAN: Command = Command::new("zscan", -3, zscan)
    .flags(READONLY)
    .keys(READS)
    .tips(&["nondeterministic_output"])
    .docs(
        "2.8.0",
        "key cursor [MATCH pattern] [COUNT count]",
        "Walks the members and scores of a sorted set, a few at a time.",
    );

fn zscan(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, cursor) = (args.key()?, ScanOptions::cursor(args.bytes()?)?);
    let (mark, mut next, mut elements) = (cx.reply.mark(), 0, 0);
    if let Some(set) = cx.keys.read::<SortedSet>(key)? {
        let options = ScanOptions::parse(args, |word, _| Err(ScanOptions::refusal(word)))?;
        next = set.scan(cursor, options.count, |member| {
            if !options.matches(&member.name) {
                return;
            }
            cx.reply.bulk(member.name);
            match set.is_packed() {
                true => cx.reply.bulk(&*format_double(member.score())),
                // Only here does Redis print a score to a fixed precision.
                false => cx.reply.bulk(format_general(member.score(), 17)),
            }
            elements += 2;
        });
    }
    ScanOptions::finish(cx.reply, mark, next, elements);
    Ok(())
}
