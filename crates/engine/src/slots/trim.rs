//! The commands about whole slots that Redis and Valkey put in their journals. No client can send
//! them, but a replica that left the keys in place would serve them again if their slot came back.

use std::collections::BTreeSet;

use slotwise_commands::prelude::*;
use slotwise_commands::{Route, Scope};
use slotwise_resp::Arguments;
use slotwise_store::Slot;

use super::departure::KEYS_PER_BATCH;
use crate::cluster::slot_number;
use crate::exec::Exec;
use crate::registry::{Entry, ExecFn, Handler, declare};

const fn foreign(name: &'static str, arity: i32, handler: ExecFn) -> Entry {
    let declaration = declare(name, arity, Handler::Ordered(handler));
    Entry::errand(declaration.flags(WRITE).route(Route::Fixed(Scope::All)))
}

/// Redis's `TRIMSLOTS RANGES count first last [first last ...]`.
static TRIM: Entry = foreign("trimslots", -5, trim);
/// Valkey's `CLUSTER FLUSHSLOT slot [SYNC | ASYNC]`.
static FLUSH: Entry = foreign("cluster|flushslot", -3, flush);
/// Notes of a migration's progress. Its keys come as commands, and its outcome on the bus.
static NOTE: Entry = foreign("cluster|syncslots", -3, |_, _, _| Ok(()));

pub(crate) fn find_foreign(argv: Argv<'_>) -> Option<&'static Entry> {
    let is_named = |entry: &&Entry| {
        let mut words = entry.name.split('|').enumerate();
        words.all(|(at, word)| {
            argv.get(at).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()))
        })
    };
    [&TRIM, &FLUSH, &NOTE].into_iter().find(is_named)
}

fn trim(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    if !args.bytes()?.eq_ignore_ascii_case(b"RANGES") {
        return Err(Error::SYNTAX);
    }
    let (count, mut slots): (i64, _) = (args.integer()?, BTreeSet::new());
    for _ in 0..count {
        slots.extend(usize::from(slot_number(args)?)..=usize::from(slot_number(args)?));
    }
    args.end()?;
    exec.empty_slots(&slots);
    Ok(())
}

fn flush(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let _subcommand = args.bytes()?;
    exec.empty_slots(&[slot_number(args)?.into()].into());
    Ok(())
}

impl Exec<'_> {
    /// A server outside a cluster can follow a node too, and has no index by slot.
    fn empty_slots(&mut self, slots: &BTreeSet<usize>) {
        let keys = &self.bench.keys;
        let names: Arguments = if self.core.shared.map.is_clustered() {
            let slots = slots.iter().filter_map(|number| Slot::new(*number));
            slots.flat_map(|slot| keys.in_slot(slot)).map(|item| item.key()).collect()
        } else {
            keys.names(keys.db()).filter(|name| slots.contains(&Slot::of(name).index())).collect()
        };
        for first in (0..names.len()).step_by(KEYS_PER_BATCH) {
            self.drop_keys(names.argv(first..names.len().min(first + KEYS_PER_BATCH)));
        }
    }
}
