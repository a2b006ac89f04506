//! Making a filter, and adding to it.

use std::num::{NonZeroU16, NonZeroU64};
use std::ops::RangeInclusive;

use slotwise_store::sketch::{Bloom, BloomShape, Refusal, TooLarge};
use slotwise_store::{Keyspace, Write};

use super::NOT_FOUND;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[ADD, INSERT_ITEMS, MADD, RESERVE];

const KEY: &[KeySpec] = &[KeySpec::at(1, RW | ACCESS | INSERT)];
const CAPACITIES: RangeInclusive<i64> = 1..=1 << 30;
/// Zero means that the filter does not scale.
const EXPANSIONS: RangeInclusive<i64> = 0..=1 << 15;
const DEFAULT_SHAPE: BloomShape = BloomShape {
    capacity: NonZeroU64::new(100).unwrap(),
    error_rate: 0.01,
    expansion: NonZeroU16::new(2),
};

const RESERVE: Command = Command::new("bf.reserve", -4, reserve)
    .growth(Growth::Unknown)
    .flags(WRITE | DENYOOM | FAST)
    .keys(KEY)
    .docs(
        "1.0.0",
        "key error_rate capacity [EXPANSION expansion] [NONSCALING]",
        "Makes an empty Bloom filter for a given number of items and rate of false positives.",
    );

fn reserve(cx: &mut Context, args: &mut Args) -> Result<()> {
    if args.len() > 6 {
        return Err(Error::arity(cx.command));
    }
    let key = args.key()?;
    let error_rate = args.float().map_err(|_| Error::new("ERR bad error rate"))?;
    if !is_error_rate(error_rate) {
        return Err(Error::new("ERR error rate must be in the range (0.000000, 1.000000)"));
    }
    let capacity = capacity(named_integer(args, "capacity", CAPACITIES)?);
    let (mut factor, mut scales) = (None, true);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "NONSCALING" => scales = false,
            "EXPANSION" if args.peek().is_none() => return Err(Error::new("ERR no expansion")),
            "EXPANSION" => factor = Some(named_integer(args, "expansion", EXPANSIONS)?),
            _ => return Err(Error::SYNTAX),
        }
    }
    let expansion = match (scales, factor) {
        (true, factor) => factor.map_or(DEFAULT_SHAPE.expansion, expansion),
        (false, None | Some(0)) => None,
        (false, Some(_)) => return Err(Error::new("Nonscaling filters cannot expand")),
    };
    if cx.keys.write::<Bloom>(key)?.is_some() {
        return Err(Error::new("ERR item exists"));
    }
    open(cx.keys, key, Some(BloomShape { capacity, error_rate, expansion }))?;
    cx.reply.ok();
    Ok(())
}

const ADD: Command = Command::new("bf.add", 3, add).flags(WRITE | DENYOOM).keys(KEY).docs(
    "1.0.0",
    "key item",
    "Adds an item to a Bloom filter, and tells whether it was new.",
);

fn add(cx: &mut Context, args: &mut Args) -> Result<()> {
    let bloom = open(cx.keys, args.key()?, Some(DEFAULT_SHAPE))?;
    add_each(bloom, args, cx.reply);
    Ok(())
}

const MADD: Command = Command::new("bf.madd", -3, madd).flags(WRITE | DENYOOM).keys(KEY).docs(
    "1.0.0",
    "key item [item ...]",
    "Adds items to a Bloom filter, and tells which were new.",
);

fn madd(cx: &mut Context, args: &mut Args) -> Result<()> {
    add_many(cx, args.key()?, Some(DEFAULT_SHAPE), args)
}

const INSERT_ITEMS: Command = Command::new("bf.insert", -4, insert)
    .growth(Growth::Unknown)
    .flags(WRITE | DENYOOM)
    .keys(KEY)
    .docs(
        "1.0.0",
        "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] \
         ITEMS item [item ...]",
        "Adds items to a Bloom filter, which is made to the given measure if it is missing.",
    );

fn insert(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let (mut shape, mut creates, mut scales) = (DEFAULT_SHAPE, true, true);
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "ITEMS" => break,
            "NOCREATE" => creates = false,
            "NONSCALING" => scales = false,
            "CAPACITY" | "ERROR" | "EXPANSION" if args.peek().is_none() => break,
            "CAPACITY" => shape.capacity = capacity(args.integer_or(CAPACITIES, "Bad capacity")?),
            "ERROR" => {
                let rate = args.float().ok().filter(|&rate| is_error_rate(rate));
                shape.error_rate = rate.ok_or(Error::new("Bad error rate"))?;
            }
            "EXPANSION" => {
                shape.expansion = expansion(args.integer_or(EXPANSIONS, "Bad expansion")?)
            }
            _ => return Err(Error::new("Unknown argument received")),
        }
    }
    if args.peek().is_none() {
        return Err(Error::arity(cx.command));
    }
    shape.expansion = shape.expansion.filter(|_| scales);
    add_many(cx, key, creates.then_some(shape), args)
}

fn is_error_rate(rate: f64) -> bool {
    0.0 < rate && rate < 1.0
}

fn capacity(checked: i64) -> NonZeroU64 {
    NonZeroU64::new(checked as u64).expect("it is in CAPACITIES")
}

fn expansion(checked: i64) -> Option<NonZeroU16> {
    NonZeroU16::new(checked as u16)
}

fn named_integer(args: &mut Args, name: &str, range: RangeInclusive<i64>) -> Result<i64> {
    let value = args.integer().map_err(|_| Error::text(format_args!("ERR bad {name}")))?;
    let (min, max) = (range.start(), range.end());
    let outside = || Error::text(format_args!("ERR {name} must be in the range [{min}, {max}]"));
    range.contains(&value).then_some(value).ok_or_else(outside)
}

/// The filter at `key`. A missing one is made if there is a `shape` for it.
fn open<'a>(
    keys: &'a mut Keyspace,
    key: &'a [u8],
    shape: Option<BloomShape>,
) -> Result<Write<'a, Bloom>> {
    let key = keys.open(key);
    if key.exists() {
        return key.collection()?.ok_or(NOT_FOUND);
    }
    let new = Bloom::new(shape.ok_or(NOT_FOUND)?)
        .map_err(|TooLarge| Error::new("ERR Insufficient memory to create filter"))?;
    let mut bloom = key.collection_or(|| new)?;
    bloom.modified();
    Ok(bloom)
}

fn add_many(
    cx: &mut Context,
    key: &[u8],
    shape: Option<BloomShape>,
    items: &mut Args,
) -> Result<()> {
    let bloom = open(cx.keys, key, shape)?;
    let mark = cx.reply.mark();
    let answered = add_each(bloom, items, cx.reply);
    cx.reply.insert(mark, |reply| reply.array(answered));
    Ok(())
}

/// Answers for each item, up to the first that finds the filter full. Returns how many answers.
fn add_each(mut bloom: Write<Bloom>, items: &mut Args, reply: &mut Reply) -> usize {
    let (before, mut answered) = (bloom.items(), 0);
    for item in items {
        answered += 1;
        match bloom.insert(item) {
            Ok(new) => reply.boolean(new),
            Err(Refusal::TooLarge) => reply.error("ERR problem inserting into filter"),
            Err(Refusal::Full) => {
                reply.error("ERR non scaling filter is full");
                break;
            }
        }
    }
    if bloom.items() != before {
        bloom.modified();
    }
    answered
}
