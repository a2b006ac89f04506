//! Setting, clearing and reading a key's deadline.

use slotwise_resp::parse_i64;
use slotwise_store::{Expiry, KeyMut, UnixMillis};

use crate::Handler;
use crate::TimeForm::{self, Millis, Seconds, UnixSeconds};
use crate::deadline::Conditions;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] =
    &[
        setter("expire", |cx, args| expire(cx, args, Seconds)).docs(
            "1.0.0",
            "key seconds [NX | XX | GT | LT]",
            "Makes a key expire in so many seconds.",
        ),
        setter("pexpire", |cx, args| expire(cx, args, Millis)).docs(
            "2.6.0",
            "key milliseconds [NX | XX | GT | LT]",
            "Makes a key expire in so many milliseconds.",
        ),
        setter("expireat", |cx, args| expire(cx, args, UnixSeconds)).docs(
            "1.2.0",
            "key unix-time-seconds [NX | XX | GT | LT]",
            "Makes a key expire at a Unix time in seconds.",
        ),
        setter("pexpireat", |cx, args| expire(cx, args, TimeForm::UnixMillis)).docs(
            "2.6.0",
            "key unix-time-milliseconds [NX | XX | GT | LT]",
            "Makes a key expire at a Unix time in milliseconds.",
        ),
        getter("ttl", |cx, args| report(cx, args, Seconds))
            .tips(&["nondeterministic_output"])
            .docs("1.0.0", "key", "Gives the seconds that a key has left."),
        getter("pttl", |cx, args| report(cx, args, Millis))
            .tips(&["nondeterministic_output"])
            .docs("2.6.0", "key", "Gives the milliseconds that a key has left."),
        getter("expiretime", |cx, args| report(cx, args, UnixSeconds)).docs(
            "7.0.0",
            "key",
            "Gives the Unix time in seconds at which a key expires.",
        ),
        getter("pexpiretime", |cx, args| report(cx, args, TimeForm::UnixMillis)).docs(
            "7.0.0",
            "key",
            "Gives the Unix time in milliseconds at which a key expires.",
        ),
        Command::new("persist", 2, persist).flags(WRITE | FAST).keys(UPDATES).docs(
            "2.2.0",
            "key",
            "Keeps a key from expiring.",
        ),
    ];

pub(crate) const EXPIRE_EVENT: Event = Event::generic("expire");
const UPDATES: &[KeySpec] = &[KeySpec::at(1, RW | UPDATE)];
const NO_SUCH_KEY: i64 = -2;
const NO_DEADLINE: i64 = -1;

const fn setter(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -3, handler).flags(WRITE | FAST).keys(UPDATES)
}

const fn getter(name: &'static str, handler: Handler) -> Command {
    const READS: &[KeySpec] = &[KeySpec::at(1, RO | ACCESS)];
    Command::new(name, 2, handler).flags(READONLY | FAST).keys(READS)
}

/// Gives a key a deadline and reports it. One that is not in the future deletes the key.
fn expire_at(key: &mut KeyMut, deadline: UnixMillis, now: UnixMillis) {
    if deadline > now {
        key.set_deadline(Some(deadline));
        key.changed(EXPIRE_EVENT);
    } else {
        key.expire_now();
    }
}

/// Applies `expiry` to a key and reports it. Returns whether anything changed.
pub(crate) fn change_expiry(key: &mut KeyMut, expiry: Expiry, now: UnixMillis) -> bool {
    match expiry {
        Expiry::At(deadline) => expire_at(key, deadline, now),
        Expiry::Never if key.deadline().is_some() => {
            key.set_deadline(None);
            key.changed(Event::generic("persist"));
        }
        Expiry::Never | Expiry::Keep => return false,
    }
    true
}

fn parse_conditions(args: &mut Args) -> Result<Conditions> {
    let mut conditions = Conditions::empty();
    while let Some(word) = args.keyword() {
        conditions |= Conditions::from_name(word.as_str())
            .ok_or_else(|| Error::concat(&[b"ERR Unsupported option ", word.given]))?;
    }
    if conditions.contains(Conditions::NX) && conditions != Conditions::NX {
        Err(Error::new("ERR NX and XX, GT or LT options at the same time are not compatible"))
    } else if conditions.contains(Conditions::GT | Conditions::LT) {
        Err(Error::new("ERR GT and LT options at the same time are not compatible"))
    } else {
        Ok(conditions)
    }
}

fn expire(cx: &mut Context, args: &mut Args, form: TimeForm) -> Result<()> {
    let (name, time, now) = (args.key()?, args.bytes()?, cx.keys.now());
    let conditions = parse_conditions(args)?;
    let amount = parse_i64(time).ok_or(Error::NOT_AN_INTEGER)?;
    let deadline = form.to_deadline(amount, now).ok_or_else(|| cx.invalid_expire_time())?;
    let horizon = cx.keys.horizon();
    let mut key = cx.keys.open(name);
    let allowed = key.exists() && conditions.allow(key.deadline(), deadline);
    if allowed {
        expire_at(&mut key, deadline, horizon);
        cx.rewrite.as_deadline(&key);
    }
    cx.reply.integer(allowed.into());
    Ok(())
}

fn report(cx: &mut Context, args: &mut Args, form: TimeForm) -> Result<()> {
    let now = cx.keys.now();
    cx.reply.integer(match cx.keys.inspect(args.key()?) {
        Some(item) => item.deadline().map_or(NO_DEADLINE, |deadline| form.express(deadline, now)),
        None => NO_SUCH_KEY,
    });
    Ok(())
}

fn persist(cx: &mut Context, args: &mut Args) -> Result<()> {
    let now = cx.keys.now();
    let changed = change_expiry(&mut cx.keys.open(args.key()?), Expiry::Never, now);
    cx.reply.integer(changed.into());
    Ok(())
}
