//! The arguments of the commands that take `FIELDS numfields field ...` and a time.

use slotwise_store::UnixMillis;

use crate::Keyword;
use crate::deadline::{TimeForm, invalid_expire_time};
use crate::prelude::*;

/// The latest deadline that Redis can give a field.
const MAX_DEADLINE: i64 = (1 << 46) - 1;

/// Reads a list of fields that is all that is left.
pub(super) fn trailing<'a>(args: &mut Args<'a>) -> Result<Argv<'a>> {
    if !args.accept("FIELDS") {
        return Err(Error::new(
            "ERR Mandatory argument FIELDS is missing or not at the right position",
        ));
    }
    let count = args.integer_or(1..=i64::MAX, "ERR Number of fields must be a positive integer")?;
    if count as usize != args.len() {
        return Err(Error::new("ERR The `numfields` parameter must match the number of arguments"));
    }
    Ok(args.rest())
}

/// A list of fields that may stand anywhere among a command's options.
pub(super) struct FieldList {
    /// The arguments to a field.
    pub(super) stride: usize,
    /// The fewest arguments that may follow FIELDS.
    pub(super) min_len: usize,
    pub(super) too_short: fn(command: &str) -> Error,
    pub(super) bad_count: &'static str,
}

impl FieldList {
    /// Reads all that is left. Other words go to `option`, which says whether it knew them.
    pub(super) fn parse<'a>(
        &self,
        command: &str,
        args: &mut Args<'a>,
        mut option: impl FnMut(Keyword<'a>, &mut Args<'a>) -> Result<bool>,
    ) -> Result<Argv<'a>> {
        let mut list = None;
        while let Some(word) = args.keyword() {
            if word.as_str() != "FIELDS" {
                if !option(word, args)? {
                    return Err(Error::concat(&[b"ERR unknown argument: ", word.given]));
                }
            } else if list.is_some() {
                return Err(Error::new("ERR FIELDS keyword specified multiple times"));
            } else if args.len() < self.min_len {
                return Err((self.too_short)(command));
            } else {
                let count = args.integer_or(1..=i32::MAX.into(), self.bad_count)? as usize;
                let fields = args.several(count * self.stride);
                list = Some(fields.or(Err(Error::new("ERR wrong number of arguments")))?);
            }
        }
        list.ok_or(Error::new("ERR missing FIELDS argument"))
    }
}

/// Reads a time, which may have passed.
pub(super) fn deadline(
    args: &mut Args,
    form: TimeForm,
    now: UnixMillis,
    command: &str,
) -> Result<UnixMillis> {
    if args.peek().is_none() {
        return Err(Error::new("ERR missing expire time"));
    }
    let amount = args.integer()?;
    if amount < 0 {
        return Err(Error::new("ERR invalid expire time, must be >= 0"));
    }
    let deadline = form.to_deadline(amount, now).filter(|deadline| deadline.0 <= MAX_DEADLINE);
    deadline.ok_or_else(|| invalid_expire_time(command))
}
