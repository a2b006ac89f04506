//! HGETEX and HSETEX, which read or set fields and change their deadlines in one step.

use slotwise_store::hash::Hash;
use slotwise_store::{Expiry, UnixMillis};

use super::fields::{self, FieldList};
use super::{DEADLINE_SET, DELETED, Edit, SET, change_each, reply_value};
use crate::Keyword;
use crate::deadline::TimeForm;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[HGETEX, HSETEX];

const FIELDS: FieldList = FieldList {
    stride: 1,
    min_len: 1,
    too_short: Error::arity,
    bad_count: "ERR invalid number of fields",
};
const PAIRS: FieldList = FieldList { stride: 2, ..FIELDS };

/// The choice of EX, PX, EXAT, PXAT, or one word that takes no time.
struct ExpiryOption {
    word: (&'static str, Expiry),
    now: UnixMillis,
    command: &'static str,
    chosen: Option<Expiry>,
}

impl ExpiryOption {
    fn new(cx: &Context, word: &'static str, meaning: Expiry) -> Self {
        Self { word: (word, meaning), now: cx.keys.now(), command: cx.command, chosen: None }
    }

    /// Returns whether `given` is one of the choices.
    fn read(&mut self, given: Keyword, args: &mut Args) -> Result<bool> {
        let ((word, meaning), form) = (self.word, TimeForm::of_option(given.as_str()));
        if form.is_none() && given.as_str() != word {
            return Ok(false);
        }
        if self.chosen.is_some() {
            return Err(Error::text(format_args!(
                "ERR Only one of EX, PX, EXAT, PXAT or {word} arguments can be specified"
            )));
        }
        self.chosen = Some(match form {
            Some(form) => Expiry::At(fields::deadline(args, form, self.now, self.command)?),
            None => meaning,
        });
        Ok(true)
    }
}

const HGETEX: Command = Command::new("hgetex", -5, hgetex)
    .flags(WRITE | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs(
        "8.0.0",
        "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds \
         | PERSIST] FIELDS numfields field [field ...]",
        "Reads fields, and sets or clears their deadlines.",
    );

fn hgetex(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut option = ExpiryOption::new(cx, "PERSIST", Expiry::Never);
    let horizon = cx.keys.horizon();
    let mut hash = cx.keys.write_or_create::<Hash>(args.key()?)?;
    let fields = FIELDS.parse(cx.command, args, |word, args| option.read(word, args))?;
    let expiry = option.chosen.unwrap_or(Expiry::Keep);
    let edit = match expiry {
        Expiry::At(deadline) => Edit::expiring(deadline, horizon),
        Expiry::Never | Expiry::Keep => Edit::ClearDeadline,
    };
    if expiry != Expiry::Keep {
        hash.make_timed();
    }
    cx.reply.array(fields.len());
    change_each(&mut hash, fields.iter(), (edit, cx.rewrite), |hash, name| {
        let field = hash.field(name);
        reply_value(cx.reply, field.map(|field| field.value));
        match (field.map(|field| field.deadline), expiry) {
            (None, _) | (_, Expiry::Keep) | (Some(None), Expiry::Never) => return false,
            (_, Expiry::Never) => hash.set_deadline(name, None),
            (_, Expiry::At(_)) if edit == Edit::Remove => _ = hash.remove(name),
            (_, Expiry::At(deadline)) => hash.set_deadline(name, Some(deadline)),
        }
        true
    });
    Ok(())
}

const HSETEX: Command = Command::new("hsetex", -6, hsetex)
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs(
        "8.0.0",
        "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds \
         | PXAT unix-time-milliseconds | KEEPTTL] FIELDS numfields field value [field value ...]",
        "Sets fields with a deadline; FNX only if none of them exists, FXX only if all do.",
    );

fn hsetex(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, horizon) = (args.key()?, cx.keys.horizon());
    let (mut option, mut must_exist) = (ExpiryOption::new(cx, "KEEPTTL", Expiry::Keep), None);
    let list = PAIRS.parse(cx.command, args, |word, args| match word.as_str() {
        "FNX" | "FXX" if must_exist.replace(word.as_str() == "FXX").is_some() => {
            Err(Error::new("ERR Only one of FXX or FNX arguments can be specified"))
        }
        "FNX" | "FXX" => Ok(true),
        _ => option.read(word, args),
    })?;
    let names = list.iter().step_by(2);

    let mut hash = cx.keys.write_or_create::<Hash>(key)?;
    names.clone().for_each(|name| hash.reclaim(name));
    let allowed = must_exist
        .is_none_or(|exists| names.clone().all(|name| hash.get(name).is_some() == exists));
    cx.reply.integer(allowed.into());
    if !allowed {
        return Ok(());
    }
    let (expiry, limits) = (option.chosen.unwrap_or(Expiry::Never), cx.config.into());
    let event = match expiry {
        Expiry::At(deadline) if deadline <= horizon => {
            // Each field is set and then removed, which can change the form of what is left.
            hash.reserve(names.len(), limits);
            hash.make_timed();
            for (name, value) in list.pairs() {
                hash.set(name, value, Expiry::Keep, limits);
                hash.remove(name);
            }
            Edit::Remove.rewrite(cx.rewrite, &hash, names.clone());
            Some(DELETED)
        }
        _ => {
            hash.set_all(list.pairs(), expiry, limits);
            match expiry {
                // A replica may be too old to know HSETEX.
                Expiry::Never => cx.rewrite.command("HSET").arg(key),
                _ => cx
                    .rewrite
                    .command("HSETEX")
                    .arg(key)
                    .expiry(expiry)
                    .arg("FIELDS")
                    .number(names.len()),
            };
            cx.rewrite.args(list.iter());
            matches!(expiry, Expiry::At(_)).then_some(DEADLINE_SET)
        }
    };
    for event in [SET].into_iter().chain(event) {
        hash.changed_fields(event, names.clone());
    }
    Ok(())
}
