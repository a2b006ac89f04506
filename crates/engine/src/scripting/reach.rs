//! Keeps a narrow script to its keys: judged from its source before it is planned, and checked
//! again at each call.

use slotwise_commands::{Flags, FromArg, Route, Scope};
use slotwise_resp::{Arguments, Argv};
use slotwise_script::Operand;
use slotwise_store::Slot;

use crate::registry::{Entry, REGISTRY};

/// An open-ended call is tried with up to this many more arguments than its command needs, which
/// shows every pattern in which keys repeat.
const EXTRA_ARGUMENTS: usize = 4;
/// Up to this many declared keys are compared as they are, before any slot is worked out.
const FEW_KEYS: usize = 4;

/// Whether a call with these operands needs only the shards of its script's keys.
pub(super) fn keeps_to_keys(operands: &[Operand<'_>]) -> bool {
    let (known, tail) = match operands {
        [known @ .., Operand::Keys] => (known, Some(Operand::Key)),
        [known @ .., Operand::Rest] => (known, Some(Operand::Unknown)),
        known => (known, None),
    };
    let mut operands = known.to_vec();
    // What is not a literal stands as a word that is no command, option or count.
    let word = |operand: &Operand<'_>| {
        if let Operand::Literal(text) = operand { text.to_vec() } else { b"?".to_vec() }
    };
    let mut words: Arguments = operands.iter().map(word).collect();
    let Some(Ok(entry)) = (!words.is_empty()).then(|| REGISTRY.resolve(words.all())) else {
        return false;
    };
    // An argument that is not known could be a keyword, a subcommand, or widen the scope.
    let is_plain = matches!(entry.route, Route::Fixed(Scope::Keys) | Route::Split(_))
        && entry.subcommands.is_empty()
        && entry.key_specs.iter().all(|spec| matches!(spec.from, FromArg::Index(_)))
        && !(entry.flags.contains(Flags::MOVABLEKEYS)
            && (tail.is_some() || entry.key_finder.is_some()));
    let longest = operands.len().max(entry.arity.unsigned_abs() as usize) + EXTRA_ARGUMENTS;
    loop {
        let is_key = |index: usize| operands[index] == Operand::Key;
        if !is_plain || entry.accepts(words.len()) && !all_keys(entry, words.all(), is_key) {
            return false;
        }
        let Some(more) = tail.filter(|_| operands.len() < longest) else { return true };
        words.push(&word(&more));
        operands.push(more);
    }
}

/// Whether all of a request's keys can be found, and `holds` for the index of each.
fn all_keys(entry: &Entry, argv: Argv<'_>, mut holds: impl FnMut(usize) -> bool) -> bool {
    let mut all = true;
    entry.find_keys(argv, |index, _| all &= holds(index)) && all
}

/// The keys that a run may touch: those in the slots of its declared keys. Going by slots, rather
/// than by the shards held, gives the same answer for any number of shards.
pub(super) struct Fence<'a> {
    declared: Argv<'a>,
    /// Sorted; worked out when first needed.
    slots: Option<Vec<Slot>>,
}

impl<'a> Fence<'a> {
    pub fn new(declared: Argv<'a>) -> Self {
        Self { declared, slots: None }
    }

    pub fn admits(&mut self, entry: &Entry, argv: Argv<'_>) -> bool {
        if let Some(index) = entry.only_key {
            return self.encloses(argv.at(index));
        }
        entry.scope(argv) == Scope::Keys
            && all_keys(entry, argv, |index| self.encloses(argv.at(index)))
    }

    fn encloses(&mut self, key: &[u8]) -> bool {
        if self.declared.iter().take(FEW_KEYS).any(|declared| declared == key) {
            return true;
        }
        let slots = self.slots.get_or_insert_with(|| {
            let mut slots: Vec<_> = self.declared.iter().map(Slot::of).collect();
            slots.sort_unstable();
            slots
        });
        slots.binary_search(&Slot::of(key)).is_ok()
    }
}
