//! BITFIELD and BITFIELD_RO. The arguments are read twice, first to check them all and then to
//! run them, so that an error changes nothing and no list is allocated.

use slotwise_resp::parse_i64;
use slotwise_store::bitmap::{Field, Overflow};

use super::{BIT_SET, bytes_or_empty, offset};
use crate::prelude::*;
use crate::{KeyFlags, Keyword};

pub const COMMANDS: &[Command] = &[BITFIELD, BITFIELD_RO];

const BITFIELD: Command = Command::new("bitfield", -2, |cx, args| bitfield(cx, args, true))
    .growth(Growth::ToOffset(1))
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE | VARIABLE_FLAGS)])
    .find_keys_with(find_key)
    .docs(
        "3.2.0",
        "key [GET encoding offset | [OVERFLOW <WRAP | SAT | FAIL>] \
         <SET encoding offset value | INCRBY encoding offset increment> ...]",
        "Reads, sets and increments integers of any width within a string.",
    );

const BITFIELD_RO: Command = Command::new("bitfield_ro", -2, |cx, args| bitfield(cx, args, false))
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("6.0.0", "key [GET encoding offset ...]", "Reads integers of any width within a string.");

/// The key is only read if every operation is a whole GET or OVERFLOW.
fn find_key(argv: Argv<'_>, found: &mut dyn FnMut(usize, KeyFlags)) {
    let mut args = Args::new(argv.skip(2));
    while let Some(word) = args.keyword() {
        let is_read = match word.as_str() {
            "GET" => args.several(2).is_ok(),
            "OVERFLOW" => args.several(1).is_ok(),
            _ => false,
        };
        if !is_read {
            return found(1, KeyFlags::RW | KeyFlags::ACCESS | KeyFlags::UPDATE);
        }
    }
    found(1, KeyFlags::RO | KeyFlags::ACCESS);
}

fn bitfield(cx: &mut Context, args: &mut Args, may_write: bool) -> Result<()> {
    let key = args.key()?;
    let max_len = cx.max_string_len();
    let mut steps = Steps { args: args.clone(), overflow: Overflow::Wrap, max_len };

    let (mut checked, mut count, mut written_len) = (steps.clone(), 0, None);
    while let Some(step) = checked.read()? {
        count += 1;
        if !matches!(step.action, Action::Get) {
            written_len = written_len.max(Some(step.field.end(step.offset)));
        }
    }
    cx.reply.array(count);

    let Some(written_len) = written_len else {
        let bytes = bytes_or_empty(cx.keys.read_string(key)?);
        while let Some(step) = steps.read()? {
            cx.reply.integer(step.field.get(bytes, step.offset));
        }
        return Ok(());
    };
    if !may_write {
        return Err(Error::new("ERR BITFIELD_RO only supports the GET subcommand"));
    }

    let mut key = cx.keys.open(key);
    let has_grown = bytes_or_empty(key.string()?).len() < written_len;
    let bytes = key.edit_string(written_len)?;
    let mut has_changed = false;
    while let Some(Step { action, field, offset }) = steps.read()? {
        let old = field.get(bytes, offset);
        let new = match action {
            Action::Get => {
                cx.reply.integer(old);
                continue;
            }
            Action::Set(value) => field.assigned(value, steps.overflow),
            Action::Increment(by) => field.sum(old, by, steps.overflow),
        };
        let Some(new) = new else {
            cx.reply.null();
            continue;
        };
        field.set(bytes, offset, new);
        has_changed |= has_grown || new != old;
        cx.reply.integer(if matches!(action, Action::Set(_)) { old } else { new });
    }
    if has_changed {
        key.changed(BIT_SET);
    } else if has_grown {
        // Every write overflowed. Redis has no event for this, but the string is another now.
        key.modified();
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Action {
    Get,
    Set(i64),
    Increment(i64),
}

struct Step {
    action: Action,
    field: Field,
    offset: u64,
}

#[derive(Clone)]
struct Steps<'a> {
    args: Args<'a>,
    /// As the latest OVERFLOW read has set it.
    overflow: Overflow,
    max_len: usize,
}

impl Steps<'_> {
    fn read(&mut self) -> Result<Option<Step>> {
        while self.args.accept("OVERFLOW") {
            self.overflow = match Keyword::new(self.args.bytes()?).as_str() {
                "WRAP" => Overflow::Wrap,
                "SAT" => Overflow::Saturate,
                "FAIL" => Overflow::Fail,
                _ => return Err(Error::new("ERR Invalid OVERFLOW type specified")),
            };
        }
        let Some(word) = self.args.keyword() else { return Ok(None) };
        let write: Option<fn(i64) -> Action> = match (word.as_str(), self.args.len()) {
            ("GET", 2..) => None,
            ("SET", 3..) => Some(Action::Set),
            ("INCRBY", 3..) => Some(Action::Increment),
            _ => return Err(Error::SYNTAX),
        };
        let field = field(self.args.bytes()?).ok_or(Error::new(
            "ERR Invalid bitfield type. Use something like i16 u8. \
             Note that u64 is not supported but i64 is.",
        ))?;
        let offset = match self.args.bytes()? {
            [b'#', index @ ..] => offset(index, field.width(), self.max_len)?,
            bits => offset(bits, 1, self.max_len)?,
        };
        let action = match write {
            Some(write) => write(self.args.integer()?),
            None => Action::Get,
        };
        Ok(Some(Step { action, field, offset }))
    }
}

fn field(name: &[u8]) -> Option<Field> {
    let [sign @ (b'i' | b'u'), width @ ..] = name else { return None };
    Field::new(*sign == b'i', parse_i64(width)?.try_into().ok()?)
}
