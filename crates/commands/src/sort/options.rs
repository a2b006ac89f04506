//! The arguments of SORT, and the keys that they name.

use std::ops::Range;

use slotwise_resp::glob;
use slotwise_store::Slot;

use super::pattern::Pattern;
use crate::prelude::*;
use crate::{KeyFlags, Scope};

#[derive(Default)]
pub(super) struct Options<'a> {
    pub(super) by: Option<Pattern<'a>>,
    /// Whether a BY with no star asks for the collection's own order.
    pub(super) unsorted: bool,
    pub(super) alpha: bool,
    pub(super) descending: bool,
    offset: usize,
    count: Option<usize>,
    pub(super) gets: Vec<Pattern<'a>>,
    pub(super) store: Option<&'a [u8]>,
}

impl<'a> Options<'a> {
    /// Reads what follows the key. With a `slot`, patterns must keep to it.
    pub(super) fn parse(
        args: &mut Args<'a>,
        may_store: bool,
        reads_any_key: bool,
        slot: Option<Slot>,
    ) -> Result<Self> {
        let check = |option: &str, pattern: &[u8]| {
            let reason = match pattern != b"#" && slot.is_some() && slot != slot_of(pattern) {
                true => "in Cluster mode when keys formed by the pattern may be in different slots",
                false if reads_any_key => return Ok(()),
                false => "due to insufficient ACL permissions",
            };
            Err(Error::text(format_args!("ERR {option} option of SORT denied {reason}.")))
        };
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "ASC" => options.descending = false,
                "DESC" => options.descending = true,
                "ALPHA" => options.alpha = true,
                "LIMIT" if args.len() >= 2 => {
                    options.offset = args.integer()?.try_into().unwrap_or(0);
                    options.count = args.integer()?.try_into().ok();
                }
                "BY" => {
                    let text = args.bytes()?;
                    let pattern = Pattern::new(text);
                    if pattern.names_keys() {
                        check("BY", text)?;
                    }
                    options.unsorted |= !pattern.names_keys();
                    options.by = Some(pattern);
                }
                "GET" => {
                    let text = args.bytes()?;
                    check("GET", text)?;
                    options.gets.push(Pattern::new(text));
                }
                "STORE" if may_store => options.store = Some(args.key()?),
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    /// The ranks that LIMIT keeps, of `len`.
    pub(super) fn window(&self, len: usize) -> Range<usize> {
        let start = self.offset.min(len);
        start..start + self.count.unwrap_or(len).min(len - start)
    }
}

/// The slot of all keys that a pattern forms, if a hash tag comes before anything that varies.
fn slot_of(pattern: &[u8]) -> Option<Slot> {
    let fixed = pattern.split(|&byte| glob::is_special(byte)).next()?;
    (fixed.len() == pattern.len() || Slot::tag(fixed).is_some()).then(|| Slot::of(fixed))
}

/// Each option of a whole command that takes an operand, with that operand's index.
fn operands(argv: Argv<'_>) -> impl Iterator<Item = (&'static str, usize)> {
    let mut next = 2;
    std::iter::from_fn(move || {
        while next + 1 < argv.len() {
            let word = argv.at(next);
            next += 1;
            for (name, count) in [("BY", 1), ("GET", 1), ("STORE", 1), ("LIMIT", 2)] {
                if word.eq_ignore_ascii_case(name.as_bytes()) {
                    next += count;
                    return Some((name, next - count));
                }
            }
        }
        None
    })
}

/// A pattern may name a key on any shard.
pub(super) fn scope(argv: Argv<'_>) -> Scope {
    let mut patterns = operands(argv).filter(|(name, _)| matches!(*name, "BY" | "GET"));
    let anywhere = patterns.any(|(_, index)| Pattern::new(argv.at(index)).names_keys());
    if anywhere { Scope::All } else { Scope::Keys }
}

pub(super) fn find_source(_: Argv<'_>, found: &mut dyn FnMut(usize, KeyFlags)) {
    found(1, KeyFlags::RO | KeyFlags::ACCESS);
}

pub(super) fn find_source_and_store(argv: Argv<'_>, found: &mut dyn FnMut(usize, KeyFlags)) {
    find_source(argv, found);
    if let Some((_, index)) = operands(argv).filter(|(name, _)| *name == "STORE").last() {
        found(index, KeyFlags::OW | KeyFlags::UPDATE);
    }
}
