//! Commands that set and remove fields, and take no deadline.

use slotwise_resp::parse_i64;
use slotwise_store::Expiry;
use slotwise_store::hash::{Hash, Limits};
use slotwise_store::listpack::Element;

use super::{Edit, SET, change_each, fields};
use crate::long_double::LongDouble;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[HDEL, HGETDEL, HINCRBY, HINCRBYFLOAT, HMSET, HSET, HSETNX];

const HSET: Command = Command::new("hset", -4, hset)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs(
        "2.0.0",
        "key field value [field value ...]",
        "Sets fields of a hash, clearing their deadlines, and counts the new ones.",
    );

fn hset(cx: &mut Context, args: &mut Args) -> Result<()> {
    let added = set_pairs(cx, args)?;
    cx.reply.count(added);
    Ok(())
}

const HMSET: Command = Command::new("hmset", -4, hmset)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs("2.0.0", "key field value [field value ...]", "An older HSET, which answers OK.");

fn hmset(cx: &mut Context, args: &mut Args) -> Result<()> {
    set_pairs(cx, args)?;
    cx.reply.ok();
    Ok(())
}

#[inline]
fn set_pairs(cx: &mut Context, args: &mut Args) -> Result<usize> {
    let (key, pairs, limits) = (args.key()?, args.rest().pairs(), Limits::from(cx.config));
    if !args.len().is_multiple_of(2) {
        return Err(Error::arity(cx.command));
    }
    let mut hash = cx.keys.write_or_create::<Hash>(key)?;
    let added = hash.set_all(pairs.clone(), Expiry::Never, limits);
    hash.changed_fields(SET, pairs.map(|(field, _)| field));
    Ok(added)
}

const HSETNX: Command = Command::new("hsetnx", 4, hsetnx)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | INSERT)])
    .docs("2.0.0", "key field value", "Sets a hash field only if it is missing.");

fn hsetnx(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, field, value) = (args.key()?, args.bytes()?, args.bytes()?);
    let mut hash = cx.keys.write_or_create::<Hash>(key)?;
    hash.reclaim(field);
    let missing = hash.get(field).is_none();
    if missing {
        hash.set(field, value, Expiry::Never, cx.config.into());
        hash.changed_fields(SET, [field]);
    }
    cx.reply.integer(missing.into());
    Ok(())
}

const HINCRBY: Command = Command::new("hincrby", 4, hincrby)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs("2.0.0", "key field increment", "Adds an integer to a field; a missing one counts as 0.");

fn hincrby(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, field, increment) = (args.key()?, args.bytes()?, args.integer()?);
    update(cx, key, field, |old, reply| {
        let old = parse_i64(old).ok_or(Error::new("ERR hash value is not an integer"))?;
        let sum = old.checked_add(increment).ok_or(Error::OVERFLOW)?;
        reply.integer(sum);
        Ok(Element::Int(sum).text())
    })
}

const HINCRBYFLOAT: Command = Command::new("hincrbyfloat", 4, hincrbyfloat)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs("2.6.0", "key field increment", "Adds a fraction to a field; a missing one counts as 0.");

fn hincrbyfloat(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, field) = (args.key()?, args.bytes()?);
    let increment = LongDouble::parse(args.bytes()?).ok_or(Error::NOT_A_FLOAT)?;
    if !increment.is_finite() {
        return Err(Error::new("ERR value is NaN or Infinity"));
    }
    update(cx, key, field, |old, reply| {
        let old = LongDouble::parse(old).ok_or(Error::new("ERR hash value is not a float"))?;
        let sum = old + increment;
        if !sum.is_finite() {
            return Err(Error::new("ERR increment would produce NaN or Infinity"));
        }
        let text = sum.to_string();
        reply.bulk(&text);
        Ok(text)
    })
}

/// Gives a number the value that `next` makes of it, and keeps its deadline. The event is named
/// after the command.
fn update<T: AsRef<[u8]>>(
    cx: &mut Context,
    key: &[u8],
    field: &[u8],
    next: impl FnOnce(&[u8], &mut Reply) -> Result<T>,
) -> Result<()> {
    let mut hash = cx.keys.write_or_create::<Hash>(key)?;
    hash.reclaim(field);
    let value = next(hash.get(field).as_deref().unwrap_or(b"0"), cx.reply)?;
    hash.set(field, value.as_ref(), Expiry::Keep, cx.config.into());
    hash.changed_fields(Event::hash(cx.command), [field]);
    // Sums of fractions may be rounded in another way elsewhere.
    if cx.rewrite.is_wanted && cx.command == HINCRBYFLOAT.name {
        match hash.field(field).and_then(|field| field.deadline) {
            Some(_) => cx.rewrite.command("HSETEX").arg(key).args(["KEEPTTL", "FIELDS", "1"]),
            None => cx.rewrite.command("HSET").arg(key),
        };
        cx.rewrite.arg(field).arg(value);
    }
    Ok(())
}

const HDEL: Command = Command::new("hdel", -3, hdel)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | DELETE)])
    .docs("2.0.0", "key field [field ...]", "Takes fields out of a hash.");

fn hdel(cx: &mut Context, args: &mut Args) -> Result<()> {
    let hash = cx.keys.write::<Hash>(args.key()?)?;
    let remove = |mut hash| change_each(&mut hash, args, (Edit::Remove, cx.rewrite), Hash::remove);
    cx.reply.count(hash.map_or(0, remove));
    Ok(())
}

const HGETDEL: Command = Command::new("hgetdel", -5, hgetdel)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | DELETE)])
    .docs("8.0.0", "key FIELDS numfields field [field ...]", "Reads fields and removes them.");

fn hgetdel(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut hash = cx.keys.write_or_create::<Hash>(args.key()?)?;
    let fields = fields::trailing(args)?;
    cx.reply.array(fields.len());
    change_each(&mut hash, fields.iter(), (Edit::Remove, cx.rewrite), |hash, field| {
        cx.reply.bulk_or_null(hash.get(field));
        hash.remove(field)
    });
    Ok(())
}
