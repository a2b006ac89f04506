//! Commands that set, clear and read the deadlines of fields.

use slotwise_store::hash::Hash;

use super::fields::{self, FieldList};
use super::{Edit, change_each};
use crate::Handler;
use crate::deadline::{Conditions, TimeForm};
use crate::prelude::*;

pub const COMMANDS: &[Command] =
    &[HEXPIRE, HEXPIREAT, HEXPIRETIME, HPERSIST, HPEXPIRE, HPEXPIREAT, HPEXPIRETIME, HPTTL, HTTL];

// What these commands answer for each field.
const NO_FIELD: i64 = -2;
const NO_DEADLINE: i64 = -1;
const CONDITION_NOT_MET: i64 = 0;
const CHANGED: i64 = 1;
const REMOVED: i64 = 2;

const FIELDS_SYNTAX: &str = "key FIELDS numfields field [field ...]";

const fn setting(name: &'static str, handler: Handler) -> Command {
    Command::new(name, -6, handler)
        .flags(WRITE | FAST)
        .keys(const { &[KeySpec::at(1, RW | UPDATE)] })
}

const HEXPIRE: Command = setting("hexpire", |cx, args| expire(cx, args, TimeForm::Seconds)).docs(
    "7.4.0",
    "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
    "Makes fields expire after so many seconds.",
);
const HPEXPIRE: Command = setting("hpexpire", |cx, args| expire(cx, args, TimeForm::Millis)).docs(
    "7.4.0",
    "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
    "Makes fields expire after so many milliseconds.",
);
const HEXPIREAT: Command = setting("hexpireat", |cx, args| expire(cx, args, TimeForm::UnixSeconds))
    .docs(
        "7.4.0",
        "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
        "Makes fields expire at a Unix time in seconds.",
    );
const HPEXPIREAT: Command =
    setting("hpexpireat", |cx, args| expire(cx, args, TimeForm::UnixMillis)).docs(
        "7.4.0",
        "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
        "Makes fields expire at a Unix time in milliseconds.",
    );

const FIELD_LIST: FieldList = FieldList {
    stride: 1,
    min_len: 2,
    too_short: |_| Error::new("ERR FIELDS requires at least numfields and one field argument"),
    bad_count: "ERR Parameter `numFields` should be greater than 0",
};

fn expire(cx: &mut Context, args: &mut Args, form: TimeForm) -> Result<()> {
    let (now, horizon) = (cx.keys.now(), cx.keys.horizon());
    let mut hash = cx.keys.write_or_create::<Hash>(args.key()?)?;
    let deadline = fields::deadline(args, form, now, cx.command)?;
    let mut conditions = Conditions::empty();
    let fields = FIELD_LIST.parse(cx.command, args, |word, _| {
        Ok(Conditions::from_name(word.as_str()).map(|named| conditions |= named).is_some())
    })?;
    if conditions.iter().count() > 1 {
        return Err(Error::new("ERR Multiple condition flags specified"));
    }

    hash.make_timed();
    cx.reply.array(fields.len());
    let edit = Edit::expiring(deadline, horizon);
    change_each(&mut hash, fields.iter(), (edit, cx.rewrite), |hash, field| {
        let outcome = match hash.field(field).map(|field| field.deadline) {
            None => NO_FIELD,
            Some(old) if !conditions.allow(old, deadline) => CONDITION_NOT_MET,
            Some(_) if edit == Edit::Remove => {
                hash.remove(field);
                REMOVED
            }
            Some(_) => {
                hash.set_deadline(field, Some(deadline));
                CHANGED
            }
        };
        cx.reply.integer(outcome);
        outcome >= CHANGED
    });
    Ok(())
}

const HPERSIST: Command = Command::new("hpersist", -5, hpersist)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs("7.4.0", FIELDS_SYNTAX, "Clears the deadlines of fields.");

fn hpersist(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut hash = cx.keys.write_or_create::<Hash>(args.key()?)?;
    let fields = fields::trailing(args)?;
    cx.reply.array(fields.len());
    change_each(&mut hash, fields.iter(), (Edit::ClearDeadline, cx.rewrite), |hash, field| {
        let outcome = match hash.field(field).map(|field| field.deadline) {
            None => NO_FIELD,
            Some(None) => NO_DEADLINE,
            Some(Some(_)) => {
                hash.set_deadline(field, None);
                CHANGED
            }
        };
        cx.reply.integer(outcome);
        outcome == CHANGED
    });
    Ok(())
}

const fn reading(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    Command::new(name, -5, handler)
        .flags(READONLY | FAST)
        .keys(const { &[KeySpec::at(1, RO | ACCESS)] })
        .docs("7.4.0", FIELDS_SYNTAX, summary)
}

const HTTL: Command = reading(
    "httl",
    |cx, args| show(cx, args, TimeForm::Seconds),
    "Tells how many seconds fields have left.",
)
.tips(&["nondeterministic_output"]);
const HPTTL: Command = reading(
    "hpttl",
    |cx, args| show(cx, args, TimeForm::Millis),
    "Tells how many milliseconds fields have left.",
)
.tips(&["nondeterministic_output"]);
const HEXPIRETIME: Command = reading(
    "hexpiretime",
    |cx, args| show(cx, args, TimeForm::UnixSeconds),
    "Tells when fields expire, as Unix times in seconds.",
);
const HPEXPIRETIME: Command = reading(
    "hpexpiretime",
    |cx, args| show(cx, args, TimeForm::UnixMillis),
    "Tells when fields expire, as Unix times in milliseconds.",
);

fn show(cx: &mut Context, args: &mut Args, form: TimeForm) -> Result<()> {
    let now = cx.keys.now();
    let hash = cx.keys.read::<Hash>(args.key()?)?;
    let fields = fields::trailing(args)?;
    cx.reply.array(fields.len());
    for field in fields.iter() {
        cx.reply.integer(match hash.and_then(|hash| hash.field(field)).map(|it| it.deadline) {
            Some(Some(deadline)) if deadline > now => form.express_rounding_up(deadline, now),
            Some(None) => NO_DEADLINE,
            Some(Some(_)) | None => NO_FIELD,
        });
    }
    Ok(())
}
