//! What a script may touch on a node of a cluster.

use slotwise_config::Settings;
use slotwise_resp::Argv;
use slotwise_script::Flags as ScriptFlags;
use slotwise_store::Slot;

use super::Refusal;
use crate::exec::Exec;
use crate::plan::Unit;
use crate::registry::Entry;

/// The slots that a script may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Confinement {
    None,
    /// Whichever it touches first.
    ToOneSlot,
    To(Slot),
}

impl Confinement {
    /// For a script with these flags, if it has a `#!` line, and this first key.
    pub fn of<'a>(
        settings: &Settings,
        flags: Option<ScriptFlags>,
        key: impl FnOnce() -> Option<&'a [u8]>,
    ) -> Self {
        if !crate::cluster::is_node(settings) {
            return Self::None;
        }
        match (flags, key()) {
            (Some(flags), _) if flags.contains(ScriptFlags::ALLOW_CROSS_SLOT_KEYS) => Self::None,
            (_, Some(key)) => Self::To(Slot::of(key)),
            (Some(_), None) => Self::ToOneSlot,
            (None, None) => Self::None,
        }
    }
}

impl Exec<'_> {
    /// Decides whether this node serves a command that a script calls.
    #[inline]
    pub fn check_slot_in_script(
        &self,
        (entry, argv): (&Entry, Argv<'_>),
        confinement: &mut Confinement,
    ) -> Result<(), String> {
        let view = self.core.policy.view.as_ref();
        let Some(view) = view.filter(|_| !self.bench.keys.is_replaying()) else { return Ok(()) };
        let (unit, explain) = (Unit::Command(entry, argv), |refusal| explain(refusal, entry.name));
        let located = self.core.locate(view, unit, &self.caller).map_err(explain)?;
        let Some(placement) = located else { return Ok(()) };
        match *confinement {
            Confinement::To(slot) if slot != placement.slot => {
                return Err(
                    "ERR Script attempted to access keys that do not hash to the same slot".into(),
                );
            }
            Confinement::ToOneSlot => *confinement = Confinement::To(placement.slot),
            Confinement::None | Confinement::To(_) => {}
        }
        // A key that is out of reach is refused by the script's fence.
        match self.bench.keys.position_of(self.core.shared.map.owner(placement.slot)) {
            Some(_) => self.check_presence(placement, unit).map_err(explain),
            None => Ok(()),
        }
    }
}

#[cold]
fn explain(refusal: Refusal, command: &str) -> String {
    match refusal {
        Refusal::CrossSlot => format!(
            "ERR Command '{command}' in script attempted to access keys that don't hash to the same \
             slot"
        ),
        Refusal::TryAgain => format!(
            "ERR Unable to execute command '{command}' in script because undeclared keys were \
             accessed during rehashing of the slot"
        ),
        Refusal::Unserved => "ERR Script attempted to access a slot not served".into(),
        Refusal::Down => {
            "ERR Script attempted to execute a command while the cluster is down".into()
        }
        Refusal::DownForWrites => {
            "ERR Script attempted to execute a write command while the cluster is down and readonly"
                .into()
        }
        Refusal::Moved(..) | Refusal::Ask(..) => {
            "ERR Script attempted to access a non local key in a cluster node".into()
        }
    }
}
