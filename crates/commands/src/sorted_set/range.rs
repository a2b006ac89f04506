//! Reading, storing, counting and removing ranges of ranks, scores or names.

use slotwise_store::sorted_set::Direction::{self, Ascending, Descending};
use slotwise_store::sorted_set::{Iter, SortedSet};

use super::bounds::{Bounds, By, part_of};
use super::{Listing, READS, REMOVES, store};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[
    ZRANGE,
    ZREVRANGE,
    ZRANGEBYSCORE,
    ZREVRANGEBYSCORE,
    ZRANGEBYLEX,
    ZREVRANGEBYLEX,
    ZRANGESTORE,
    ZCOUNT,
    ZLEXCOUNT,
    ZREMRANGEBYRANK,
    ZREMRANGEBYSCORE,
    ZREMRANGEBYLEX,
];

/// What a command's name says of its range. Without one, options say it.
type Preset = Option<(By, Direction)>;

struct Query<'a> {
    key: &'a [u8],
    bounds: Bounds<'a>,
    direction: Direction,
    skip: usize,
    take: usize,
    with_scores: bool,
}

impl<'a> Query<'a> {
    fn parse(args: &mut Args<'a>, preset: Preset, may_show_scores: bool) -> Result<Self> {
        let (key, ends) = (args.key()?, [args.bytes()?, args.bytes()?]);
        let (mut by, mut direction) = preset.unzip();
        let (mut offset, mut count, mut with_scores) = (0, -1, false);
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "WITHSCORES" if may_show_scores => with_scores = true,
                "LIMIT" if args.len() >= 2 => (offset, count) = (args.integer()?, args.integer()?),
                "REV" if direction.is_none() => direction = Some(Descending),
                "BYSCORE" if by.is_none() => by = Some(By::Score),
                "BYLEX" if by.is_none() => by = Some(By::Name),
                _ => return Err(Error::SYNTAX),
            }
        }
        let (by, direction) = (by.unwrap_or(By::Rank), direction.unwrap_or(Ascending));
        match by {
            By::Rank if count != -1 => {
                return Err(Error::new(
                    "ERR syntax error, LIMIT is only supported in combination with either \
                     BYSCORE or BYLEX",
                ));
            }
            By::Rank => offset = 0,
            By::Name if with_scores => {
                return Err(Error::new(
                    "ERR syntax error, WITHSCORES not supported in combination with BYLEX",
                ));
            }
            By::Name | By::Score => {}
        }
        // A negative offset skips everything, and a negative count takes everything.
        let [skip, take] = [offset, count].map(|n| usize::try_from(n).unwrap_or(usize::MAX));
        let bounds = Bounds::parse(by, ends, direction)?;
        Ok(Self { key, bounds, direction, skip, take, with_scores })
    }

    #[inline]
    fn select<'s>(&self, set: &'s SortedSet) -> Iter<'s> {
        let steps = self.skip..self.skip.saturating_add(self.take);
        set.range(part_of(self.bounds.ranks(set), steps, self.direction), self.direction)
    }
}

const ZRANGE: Command =
    Command::new("zrange", -4, |cx, args| read(cx, args, None)).flags(READONLY).keys(READS).docs(
        "1.2.0",
        "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
        "Lists the members in a range of ranks, scores or names.",
    );

const ZREVRANGE: Command =
    Command::new("zrevrange", -4, |cx, args| read(cx, args, Some((By::Rank, Descending))))
        .flags(READONLY)
        .keys(READS)
        .docs("1.2.0", "key start stop [WITHSCORES]", "An older form of ZRANGE REV.");

const ZRANGEBYSCORE: Command =
    Command::new("zrangebyscore", -4, |cx, args| read(cx, args, Some((By::Score, Ascending))))
        .flags(READONLY)
        .keys(READS)
        .docs(
            "1.0.5",
            "key min max [WITHSCORES] [LIMIT offset count]",
            "An older form of ZRANGE BYSCORE.",
        );

const ZREVRANGEBYSCORE: Command =
    Command::new("zrevrangebyscore", -4, |cx, args| read(cx, args, Some((By::Score, Descending))))
        .flags(READONLY)
        .keys(READS)
        .docs(
            "2.2.0",
            "key max min [WITHSCORES] [LIMIT offset count]",
            "An older form of ZRANGE BYSCORE REV.",
        );

const ZRANGEBYLEX: Command =
    Command::new("zrangebylex", -4, |cx, args| read(cx, args, Some((By::Name, Ascending))))
        .flags(READONLY)
        .keys(READS)
        .docs("2.8.9", "key min max [LIMIT offset count]", "An older form of ZRANGE BYLEX.");

const ZREVRANGEBYLEX: Command =
    Command::new("zrevrangebylex", -4, |cx, args| read(cx, args, Some((By::Name, Descending))))
        .flags(READONLY)
        .keys(READS)
        .docs("2.8.9", "key max min [LIMIT offset count]", "An older form of ZRANGE BYLEX REV.");

fn read(cx: &mut Context, args: &mut Args, preset: Preset) -> Result<()> {
    let query = Query::parse(args, preset, true)?;
    let listing = Listing::new(query.with_scores, cx.reply);
    match cx.keys.read(query.key)? {
        Some(set) => listing.all(cx.reply, query.select(set)),
        None => cx.reply.array(0),
    }
    Ok(())
}

const ZRANGESTORE: Command = Command::new("zrangestore", -5, zrangestore)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, OW | UPDATE), KeySpec::at(2, RO | ACCESS)])
    .docs(
        "6.2.0",
        "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]",
        "Copies a range of a sorted set to another key.",
    );

fn zrangestore(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (destination, query) = (args.key()?, Query::parse(args, None, false)?);
    let (mut result, limits) = (SortedSet::default(), cx.config.into());
    if let Some(members) = cx.keys.read(query.key)?.map(|set| query.select(set)) {
        // Other ranges start out packed, as in Redis, which shows in the sign of a zero.
        if let Bounds::Ranks(..) = query.bounds {
            result.expect_batch(members.len(), limits);
        }
        members.for_each(|member| result.insert(&member.name, member.score(), limits));
    }
    store(cx, destination, result, "zrangestore");
    Ok(())
}

const ZCOUNT: Command = Command::new("zcount", 4, |cx, args| count(cx, args, By::Score))
    .flags(READONLY | FAST)
    .keys(READS)
    .docs("2.0.0", "key min max", "Counts the members in a range of scores.");

const ZLEXCOUNT: Command = Command::new("zlexcount", 4, |cx, args| count(cx, args, By::Name))
    .flags(READONLY | FAST)
    .keys(READS)
    .docs("2.8.9", "key min max", "Counts the members in a range of names.");

fn key_and_bounds<'a>(args: &mut Args<'a>, by: By) -> Result<(&'a [u8], Bounds<'a>)> {
    Ok((args.key()?, Bounds::parse(by, [args.bytes()?, args.bytes()?], Ascending)?))
}

fn count(cx: &mut Context, args: &mut Args, by: By) -> Result<()> {
    let (key, bounds) = key_and_bounds(args, by)?;
    cx.reply.count(cx.keys.read(key)?.map_or(0, |set| bounds.ranks(set).len()));
    Ok(())
}

const ZREMRANGEBYRANK: Command =
    Command::new("zremrangebyrank", 4, |cx, args| remove(cx, args, By::Rank))
        .flags(WRITE)
        .keys(REMOVES)
        .docs("2.0.0", "key start stop", "Removes the members in a range of ranks.");

const ZREMRANGEBYSCORE: Command =
    Command::new("zremrangebyscore", 4, |cx, args| remove(cx, args, By::Score))
        .flags(WRITE)
        .keys(REMOVES)
        .docs("1.2.0", "key min max", "Removes the members in a range of scores.");

const ZREMRANGEBYLEX: Command =
    Command::new("zremrangebylex", 4, |cx, args| remove(cx, args, By::Name))
        .flags(WRITE)
        .keys(REMOVES)
        .docs("2.8.9", "key min max", "Removes the members in a range of names.");

fn remove(cx: &mut Context, args: &mut Args, by: By) -> Result<()> {
    let (key, bounds) = key_and_bounds(args, by)?;
    let mut ranks = 0..0;
    if let Some(mut set) = cx.keys.write::<SortedSet>(key)? {
        ranks = bounds.ranks(&set);
        if !ranks.is_empty() {
            set.remove_ranks(ranks.clone());
            set.changed(Event::zset(cx.command));
        }
    }
    cx.reply.count(ranks.len());
    Ok(())
}
