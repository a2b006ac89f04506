//! HyperLogLog: strings that estimate how many distinct elements were added to them.

use slotwise_store::hyperloglog::{self, Corrupt, HyperLogLog, Observation, Registers};
use slotwise_store::{KeyMut, Keyspace, Str};

use crate::prelude::*;

pub const FAMILY: Family =
    Family { group: Group::HYPERLOGLOG, commands: &[&[PFADD, PFCOUNT, PFMERGE]] };

const ADDED: Event = Event::string("pfadd");

impl From<Corrupt> for Error {
    fn from(_: Corrupt) -> Self {
        Self::new("INVALIDOBJ Corrupted HLL object detected")
    }
}

/// A missing key reads as an empty HyperLogLog.
fn parse(string: Option<Str<'_>>) -> Result<HyperLogLog<'_>> {
    let Some(string) = string else { return Ok(HyperLogLog::empty()) };
    HyperLogLog::parse(string.bytes())
        .ok_or(Error::new("WRONGTYPE Key is not a valid HyperLogLog string value."))
}

fn store(key: &mut KeyMut, bytes: &[u8]) -> Result<()> {
    if key.string()?.is_some_and(|old| old.bytes().len() == bytes.len()) {
        key.edit_string(0)?.copy_from_slice(bytes);
    } else {
        // Growing in place would keep room to spare. The empty edit makes the encoding `raw`.
        key.update_string(bytes);
        key.edit_string(0)?;
    }
    key.changed(ADDED);
    Ok(())
}

fn merge(union: &mut Registers, keys: &mut Keyspace, sources: Args) -> Result<()> {
    for source in sources {
        union.merge(&parse(keys.read_string(source)?)?)?;
    }
    Ok(())
}

const PFADD: Command = Command::new("pfadd", -2, pfadd)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | INSERT)])
    .docs("2.8.9", "key [element ...]", "Notes elements in a HyperLogLog.");

fn pfadd(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut key = cx.keys.open(args.key()?);
    let mut observations = args.map(Observation::of);
    let mut hll = parse(key.string()?)?;
    let is_changed;
    if hll.is_dense() {
        // Nothing can fail here, so the string is changed where it lies.
        let news = observations.find(|&seen| hll.dense_lacks(seen));
        is_changed = news.is_some();
        if is_changed {
            let bytes = key.edit_string(0)?;
            for seen in news.into_iter().chain(observations) {
                hyperloglog::add_to_dense(bytes, seen);
            }
            key.changed(ADDED);
        }
    } else {
        observations.try_for_each(|seen| hll.add(seen, cx.config.hll_sparse_max_bytes))?;
        is_changed = hll.is_changed() || !key.exists();
        if is_changed {
            let bytes = hll.into_bytes();
            store(&mut key, &bytes)?;
        }
    }
    cx.reply.integer(is_changed.into());
    Ok(())
}

const PFCOUNT: Command = Command::new("pfcount", -2, pfcount)
    .flags(READONLY | MAY_REPLICATE)
    .keys(&[KeySpec::range(1, -1, 1, RW | ACCESS)])
    .docs("2.8.9", "key [key ...]", "Estimates the distinct elements in one or more HyperLogLogs.");

fn pfcount(cx: &mut Context, args: &mut Args) -> Result<()> {
    let count = if args.len() == 1 {
        count_and_cache(cx.keys, args.key()?)?
    } else {
        let mut union = Registers::default();
        merge(&mut union, cx.keys, args.clone())?;
        union.count()
    };
    cx.reply.integer(count);
    Ok(())
}

fn count_and_cache(keys: &mut Keyspace, key: &[u8]) -> Result<i64> {
    let Some(string) = keys.read_string(key)? else { return Ok(0) };
    let hll = parse(Some(string))?;
    if let Some(count) = hll.cached_count() {
        return Ok(count);
    }
    let count = hll.count()?;
    let mut key = keys.open(key);
    hyperloglog::cache_count(key.edit_string(0)?, count);
    key.modified();
    Ok(count)
}

const PFMERGE: Command = Command::new("pfmerge", -2, pfmerge)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | ACCESS | INSERT), KeySpec::range(2, -1, 1, RO | ACCESS)])
    .docs("2.8.9", "destkey [sourcekey ...]", "Adds HyperLogLogs to another.");

fn pfmerge(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut union = Registers::default();
    merge(&mut union, cx.keys, args.clone())?;
    let mut key = cx.keys.open(args.key()?);
    let mut hll = parse(key.string()?)?;
    hll.become_union(&union, cx.config.hll_sparse_max_bytes)?;
    let bytes = hll.into_bytes();
    store(&mut key, &bytes)?;
    cx.reply.ok();
    Ok(())
}
