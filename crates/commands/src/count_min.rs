//! Count-Min sketches, with RedisBloom's syntax and replies. Like it, they publish no keyspace
//! events.

use std::num::NonZeroUsize;

use slotwise_resp::parse_i64;
use slotwise_store::sketch::{CountMin, MergeError, TooLarge};

use crate::prelude::*;

pub const FAMILY: Family =
    Family { group: Group::CMS, commands: &[&[INCRBY, INFO, INITBYDIM, INITBYPROB, MERGE, QUERY]] };

const NEW_KEY: &[KeySpec] = &[KeySpec::at(1, RW | INSERT)];
const READ_KEY: &[KeySpec] = &[KeySpec::at(1, RO | ACCESS)];
const MISSING: Error = Error::new("CMS: key does not exist");

const INITBYDIM: Command = Command::new("cms.initbydim", 4, initbydim)
    .growth(Growth::Unknown)
    .flags(WRITE | DENYOOM | FAST)
    .keys(NEW_KEY)
    .docs("2.0.0", "key width depth", "Makes an empty Count-Min sketch of a given size.");

fn initbydim(cx: &mut Context, args: &mut Args) -> Result<()> {
    create(cx, args.key()?, || {
        let mut side = |message| {
            let side = args.integer().ok().and_then(|side| usize::try_from(side).ok());
            side.and_then(NonZeroUsize::new).ok_or(Error::new(message))
        };
        CountMin::new(side("CMS: invalid width")?, side("CMS: invalid depth")?).map_err(too_large)
    })
}

const INITBYPROB: Command = Command::new("cms.initbyprob", 4, initbyprob)
    .growth(Growth::Unknown)
    .flags(WRITE | DENYOOM | FAST)
    .keys(NEW_KEY)
    .docs("2.0.0", "key error probability", "Makes an empty Count-Min sketch of a given accuracy.");

fn initbyprob(cx: &mut Context, args: &mut Args) -> Result<()> {
    create(cx, args.key()?, || {
        let mut share = |message| {
            args.float().ok().filter(|&share| 0.0 < share && share < 1.0).ok_or(Error::new(message))
        };
        let error = share("CMS: invalid overestimation value")?;
        CountMin::with_error(error, share("CMS: invalid prob value")?).map_err(too_large)
    })
}

/// An existing key is reported before any fault in the arguments that `make` reads.
fn create(cx: &mut Context, key: &[u8], make: impl FnOnce() -> Result<CountMin>) -> Result<()> {
    let key = cx.keys.open(key);
    if key.exists() {
        return Err(Error::new("CMS: key already exists"));
    }
    let sketch = make()?;
    key.collection_or(|| sketch)?.modified();
    cx.reply.ok();
    Ok(())
}

fn too_large(_: TooLarge) -> Error {
    Error::new("CMS: Insufficient memory to create the key")
}

const INCRBY: Command = Command::new("cms.incrby", -4, incrby)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs(
        "2.0.0",
        "key item increment [item increment ...]",
        "Adds to items' counts in a Count-Min sketch, and gives their new estimates.",
    );

fn incrby(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    if !args.len().is_multiple_of(2) {
        return Err(Error::arity(cx.command));
    }
    let mut sketch = cx.keys.write::<CountMin>(key)?.ok_or(MISSING)?;
    let pairs = args.rest().pairs();
    // All are checked before any is applied.
    pairs.clone().try_for_each(|(_, text)| increment(text).map(drop))?;
    cx.reply.array(pairs.len());
    for (item, text) in pairs {
        match sketch.add(item, increment(text)?) {
            u32::MAX => cx.reply.error("CMS: INCRBY overflow"),
            estimate => cx.reply.integer(estimate.into()),
        }
    }
    sketch.modified();
    Ok(())
}

fn increment(text: &[u8]) -> Result<u64> {
    let value = parse_i64(text).ok_or(Error::new("CMS: Cannot parse number"))?;
    value.try_into().map_err(|_| Error::new("CMS: Number cannot be negative"))
}

const QUERY: Command = Command::new("cms.query", -3, query).flags(READONLY).keys(READ_KEY).docs(
    "2.0.0",
    "key item [item ...]",
    "Estimates items' counts in a Count-Min sketch.",
);

fn query(cx: &mut Context, args: &mut Args) -> Result<()> {
    let sketch = cx.keys.read::<CountMin>(args.key()?)?.ok_or(MISSING)?;
    cx.reply.array(args.len());
    args.for_each(|item| cx.reply.integer(sketch.estimate(item).into()));
    Ok(())
}

const MERGE: Command = Command::new("cms.merge", -4, merge)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | UPDATE), KeySpec::counted(2, RO | ACCESS)])
    .docs(
        "2.0.0",
        "destination numkeys key [key ...] [WEIGHTS weight [weight ...]]",
        "Replaces a Count-Min sketch's counts with the weighted sum of other sketches.",
    );

fn merge(cx: &mut Context, args: &mut Args) -> Result<()> {
    let destination = args.key()?;
    cx.keys.write::<CountMin>(destination)?.ok_or(MISSING)?;
    let (names, weights) = sources_and_weights(args)?;
    let mut found = cx.keys.lookup_many([destination].into_iter().chain(names.iter())).into_iter();
    let mut next_sketch = || Ok(found.next().flatten().ok_or(MISSING)?.collection::<CountMin>()?);
    let old = next_sketch()?;
    let sources = (0..names.len()).map(|index| {
        let weight = weights.get(index).map_or(Some(1), parse_i64);
        let weight = weight.ok_or(Error::new("CMS: invalid weight value"))?;
        next_sketch().map(|sketch| (sketch, weight))
    });
    let merged = old.merged(&sources.collect::<Result<Vec<_>>>()?).map_err(|error| {
        Error::new(match error {
            MergeError::UnequalShapes => "CMS: width/depth is not equal",
            MergeError::Overflow => "CMS: MERGE overflow",
            MergeError::TooManyCounters => "CMS: too many counters to merge at once",
        })
    })?;
    let mut sketch = cx.keys.write::<CountMin>(destination)?.ok_or(MISSING)?;
    *sketch = merged;
    sketch.modified();
    cx.reply.ok();
    Ok(())
}

/// The sources' keys, and a weight for each or none at all.
fn sources_and_weights<'a>(args: &mut Args<'a>) -> Result<(Argv<'a>, Argv<'a>)> {
    let count = args.integer().map_err(|_| Error::new("CMS: invalid numkeys"))?;
    let count = usize::try_from(count).ok().filter(|&count| count > 0);
    let count = count.ok_or(Error::new("CMS: Number of keys must be positive"))?;
    let weighted = args.clone().any(|word| word.eq_ignore_ascii_case(b"WEIGHTS"));
    match args.several(count) {
        Ok(names) if args.peek().is_none() || (args.accept("WEIGHTS") && args.len() == count) => {
            Ok((names, args.rest()))
        }
        _ if weighted => Err(Error::new("CMS: wrong number of keys/weights")),
        _ => Err(Error::new("CMS: wrong number of keys")),
    }
}

const INFO: Command = Command::new("cms.info", 2, info).flags(READONLY | FAST).keys(READ_KEY).docs(
    "2.0.0",
    "key",
    "Gives a Count-Min sketch's width, depth and total count.",
);

fn info(cx: &mut Context, args: &mut Args) -> Result<()> {
    let sketch = cx.keys.read::<CountMin>(args.key()?)?.ok_or(MISSING)?;
    let (width, depth) = (sketch.width() as i64, sketch.depth() as i64);
    cx.reply.map(3);
    for (label, value) in [("width", width), ("depth", depth), ("count", sketch.total() as i64)] {
        cx.reply.simple(label);
        cx.reply.integer(value);
    }
    Ok(())
}
