//! Storing one string.

use slotwise_store::{Expiry, KeyMut, Str, UnixMillis};

use super::READS_AND_UPDATES;
use super::get::reply_with_string;
use super::options::{Comparison, ExpiryOption, Presence};
use crate::generic::expire::EXPIRE_EVENT;
use crate::prelude::*;
use crate::{KeyFlags, Keyword, TimeForm};

pub(super) const COMMANDS: &[Command] = &[SET, SETNX, SETEX, PSETEX, GETSET];

pub(super) const SET_EVENT: Event = Event::string("set");

const SET: Command = Command::new("set", -3, set)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE | VARIABLE_FLAGS)])
    .find_keys_with(find_set_key)
    .docs(
        "1.0.0",
        "key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | \
         IFDNE ifdne-digest] [GET] [EX seconds | PX milliseconds | EXAT unix-time-seconds | \
         PXAT unix-time-milliseconds | KEEPTTL]",
        "Stores a string, whatever the key held before.",
    );

/// SET reveals the old value only with GET, and looks at it only for a comparison.
fn find_set_key(argv: Argv<'_>, found: &mut dyn FnMut(usize, KeyFlags)) {
    let has_option =
        |test: fn(&str) -> bool| argv.skip(3).iter().any(|word| test(Keyword::new(word).as_str()));
    let flags = if has_option(|word| word == "GET") {
        RW | ACCESS | UPDATE
    } else if has_option(|word| Comparison::of_option(word).is_some()) {
        RW | UPDATE
    } else {
        OW | UPDATE
    };
    found(1, KeyFlags::from_bits_retain(flags));
}

#[derive(Default)]
struct SetOptions<'a> {
    presence: Presence,
    comparison: Option<(Comparison, &'a [u8])>,
    returns_old: bool,
    expiry: ExpiryOption<'a>,
}

impl<'a> SetOptions<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "NX" => options.presence.choose(Presence::Missing)?,
                "XX" => options.presence.choose(Presence::Existing)?,
                "GET" => options.returns_old = true,
                "KEEPTTL" => options.expiry.choose(ExpiryOption::KeepTtl)?,
                other => match Comparison::of_option(other) {
                    Some(comparison) => options.compare(comparison, args.bytes()?)?,
                    None => options.expiry.choose(ExpiryOption::read_time(other, args)?)?,
                },
            }
        }
        Ok(options)
    }

    /// As in Redis, NX or XX may follow a comparison, but not come before it.
    fn compare(&mut self, comparison: Comparison, operand: &'a [u8]) -> Result<()> {
        let has_rival = self.comparison.is_some_and(|(before, _)| before != comparison);
        if has_rival || self.presence != Presence::Either {
            return Err(Error::SYNTAX);
        }
        self.comparison = Some((comparison, operand));
        Ok(())
    }

    fn allow(&self, key: &KeyMut) -> Result<bool> {
        let allowed = self.presence.allows(key.exists());
        match self.comparison {
            Some((comparison, operand)) if allowed => {
                comparison.holds(key.string()?.map(Str::bytes), operand)
            }
            _ => Ok(allowed),
        }
    }
}

fn set(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (name, value, now) = (args.key()?, args.string()?, cx.keys.horizon());
    if args.peek().is_none() {
        overwrite(&mut cx.keys.open(name), value);
        cx.reply.ok();
        return Ok(());
    }
    let options = SetOptions::parse(args)?;
    let expiry = options.expiry.resolve(cx, Expiry::Never)?;
    if options.returns_old {
        reply_with_string(cx, name)?;
    }
    let mut key = cx.keys.open(name);
    let allowed = options.allow(&key)?;
    if allowed {
        store(&mut key, value, expiry, now);
        cx.rewrite.as_set(&key, expiry);
    }
    match (options.returns_old, allowed) {
        (true, _) => {}
        (false, true) => cx.reply.ok(),
        (false, false) => cx.reply.null(),
    }
    Ok(())
}

/// Stores a string with no deadline.
#[inline]
pub(super) fn overwrite(key: &mut KeyMut, value: Str) {
    key.set_string(value, Expiry::Never);
    key.changed(SET_EVENT);
}

fn store(key: &mut KeyMut, value: Str, expiry: Expiry, now: UnixMillis) {
    if let Expiry::At(deadline) = expiry
        && deadline <= now
    {
        return key.store_expired();
    }
    key.set_string(value, expiry);
    key.changed(SET_EVENT);
    if matches!(expiry, Expiry::At(_)) {
        key.notify(EXPIRE_EVENT);
    }
}

const SETNX: Command = Command::new("setnx", 3, setnx)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, OW | INSERT)])
    .docs("1.0.0", "key value", "Stores a string only if the key is missing.");

fn setnx(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut key = cx.keys.open(args.key()?);
    let is_missing = !key.exists();
    if is_missing {
        overwrite(&mut key, args.string()?);
    }
    cx.reply.integer(is_missing.into());
    Ok(())
}

const SETEX: Command = Command::new("setex", 4, |cx, args| set_for(cx, args, TimeForm::Seconds))
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, OW | UPDATE)])
    .docs("2.0.0", "key seconds value", "Stores a string for so many seconds.");

const PSETEX: Command = Command::new("psetex", 4, |cx, args| set_for(cx, args, TimeForm::Millis))
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, OW | UPDATE)])
    .docs("2.6.0", "key milliseconds value", "Stores a string for so many milliseconds.");

fn set_for(cx: &mut Context, args: &mut Args, form: TimeForm) -> Result<()> {
    let (name, now) = (args.key()?, cx.keys.horizon());
    let deadline = cx.positive_deadline(form, args.bytes()?)?;
    let mut key = cx.keys.open(name);
    store(&mut key, args.string()?, Expiry::At(deadline), now);
    cx.rewrite.as_set(&key, Expiry::At(deadline));
    cx.reply.ok();
    Ok(())
}

const GETSET: Command = Command::new("getset", 3, getset)
    .flags(WRITE | DENYOOM | FAST)
    .keys(READS_AND_UPDATES)
    .docs("1.0.0", "key value", "Stores a string, and returns the one that it replaces.");

fn getset(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (name, value) = (args.key()?, args.string()?);
    reply_with_string(cx, name)?;
    overwrite(&mut cx.keys.open(name), value);
    cx.rewrite.command("SET").arg(name).arg(value.bytes());
    Ok(())
}
