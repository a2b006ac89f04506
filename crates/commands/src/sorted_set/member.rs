//! Looking up, counting and removing members by name.

use slotwise_store::sorted_set::Direction::{self, Ascending, Descending};
use slotwise_store::sorted_set::SortedSet;

use super::{READS, REMOVES};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[ZCARD, ZSCORE, ZMSCORE, ZRANK, ZREVRANK, ZREM];

const ZCARD: Command = Command::new("zcard", 2, zcard)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("1.2.0", "key", "Counts the members of a sorted set.");

fn zcard(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.keys.read(args.key()?)?.map_or(0, SortedSet::len));
    Ok(())
}

const ZSCORE: Command = Command::new("zscore", 3, reply_scores)
    .flags(READONLY | FAST)
    .keys(READS)
    .docs("1.2.0", "key member", "Reads a member's score.");

const ZMSCORE: Command = Command::new("zmscore", -3, zmscore)
    .flags(READONLY | FAST)
    .keys(READS)
    .docs("6.2.0", "key member [member ...]", "Reads the scores of several members.");

fn zmscore(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.array(args.len() - 1);
    reply_scores(cx, args)
}

fn reply_scores(cx: &mut Context, args: &mut Args) -> Result<()> {
    let set = cx.keys.read::<SortedSet>(args.key()?)?;
    for member in args {
        match set.and_then(|set| set.score(member)) {
            Some(score) => cx.reply.double(score),
            None => cx.reply.null(),
        }
    }
    Ok(())
}

const ZRANK: Command = Command::new("zrank", -3, |cx, args| rank(cx, args, Ascending))
    .flags(READONLY | FAST)
    .keys(READS)
    .docs("2.0.0", "key member [WITHSCORE]", "Gives a member's place, from the lowest score.");

const ZREVRANK: Command = Command::new("zrevrank", -3, |cx, args| rank(cx, args, Descending))
    .flags(READONLY | FAST)
    .keys(READS)
    .docs("2.0.0", "key member [WITHSCORE]", "Gives a member's place, from the highest score.");

fn rank(cx: &mut Context, args: &mut Args, direction: Direction) -> Result<()> {
    let (key, member) = (args.key()?, args.bytes()?);
    if args.len() > 1 {
        return Err(Error::arity(cx.command));
    }
    let with_score = args.accept("WITHSCORE");
    args.end()?;
    let found = cx.keys.read::<SortedSet>(key)?.and_then(|set| {
        let (rank, score) = set.rank(member)?;
        Some((direction.pick(rank, set.len() - 1 - rank), score))
    });
    match (found, with_score) {
        (Some((rank, _)), false) => cx.reply.count(rank),
        (Some((rank, score)), true) => {
            cx.reply.array(2);
            cx.reply.count(rank);
            cx.reply.double(score);
        }
        (None, false) => cx.reply.null(),
        (None, true) => cx.reply.null_array(),
    }
    Ok(())
}

const ZREM: Command = Command::new("zrem", -3, zrem).flags(WRITE | FAST).keys(REMOVES).docs(
    "1.2.0",
    "key member [member ...]",
    "Removes members from a sorted set.",
);

fn zrem(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut removed = 0;
    if let Some(mut set) = cx.keys.write::<SortedSet>(args.key()?)? {
        removed = args.filter(|member| set.remove(member)).count();
        if removed > 0 {
            set.changed(Event::zset("zrem"));
        }
    }
    cx.reply.count(removed);
    Ok(())
}
