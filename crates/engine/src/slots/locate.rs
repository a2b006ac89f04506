//! Whether this node serves a request, and if not, what its client is told.

use slotwise_commands::{Error, Flags};
use slotwise_store::Slot;

use super::{NodeRef, View};
use crate::Core;
use crate::client::Caller;
use crate::plan::Unit;

/// Why a request is not served here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    CrossSlot,
    Unserved,
    Down,
    DownForWrites,
    /// Its keys are on two nodes just now.
    TryAgain,
    Moved(Slot, NodeRef),
    Ask(Slot, NodeRef),
}

impl Refusal {
    pub const CROSS_SLOT: Error =
        Error::new("CROSSSLOT Keys in request don't hash to the same slot");

    /// `is_tls`: the client came over TLS, and so wants another node's TLS port.
    #[cold]
    pub fn error(self, view: &View, is_tls: bool) -> Error {
        let redirection = |code: &str, slot: Slot, node| {
            let node = view.endpoint(node);
            let port = if is_tls { node.tls_port } else { node.port };
            Error::text(format_args!("{code} {} {}:{port}", slot.index(), node.host))
        };
        match self {
            Self::CrossSlot => Self::CROSS_SLOT,
            Self::Unserved => Error::new("CLUSTERDOWN Hash slot not served"),
            Self::Down => Error::new("CLUSTERDOWN The cluster is down"),
            Self::DownForWrites => {
                Error::new("CLUSTERDOWN The cluster is down and only accepts read commands")
            }
            Self::TryAgain => Error::new("TRYAGAIN Multiple keys request during rehashing of slot"),
            Self::Moved(slot, node) => redirection("MOVED", slot, node),
            Self::Ask(slot, node) => redirection("ASK", slot, node),
        }
    }
}

/// The slot of a request that this node may serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Placement {
    pub slot: Slot,
    pub(super) standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Settled,
    /// It is served only if all its keys are still here.
    Migrating(NodeRef),
    /// It is served if it has one key, or if all its keys have come.
    Importing,
}

impl Placement {
    pub fn settled(slot: Slot) -> Self {
        Self { slot, standing: Standing::Settled }
    }

    /// Whether it is yet to be seen which of the keys exist.
    #[inline]
    pub fn is_open(self) -> bool {
        self.standing != Standing::Settled
    }
}

impl Core {
    /// Judges a unit as far as `view` alone can. One with no key has no placement.
    #[inline]
    pub(super) fn locate(
        &self,
        view: &View,
        unit: Unit<'_>,
        caller: &Caller,
    ) -> Result<Option<Placement>, Refusal> {
        let Some(slot) = unit.slot()? else { return Ok(None) };
        let standing = match view.is_settled_here(slot) {
            true => Standing::Settled,
            false => self.standing(view, unit, caller, slot)?,
        };
        Ok(Some(Placement { slot, standing }))
    }

    #[inline(never)]
    fn standing(
        &self,
        view: &View,
        unit: Unit<'_>,
        caller: &Caller,
        slot: Slot,
    ) -> Result<Standing, Refusal> {
        let owner = view.owner(slot).ok_or(Refusal::Unserved)?;
        let (flags, _) = unit.flags();
        let writes = flags.contains(Flags::WRITE)
            || unit.any(|entry, argv| self.scripts.declares_writes(entry, argv));
        let has_channels =
            unit.any(|entry, _| entry.flags.contains(Flags::PUBSUB) && !entry.key_specs.is_empty());
        let settings = &self.policy.settings;
        match (has_channels, settings.cluster_allow_reads_when_down) {
            _ if view.is_up => {}
            (true, _) if settings.cluster_allow_pubsubshard_when_down => {}
            (false, true) if !writes => {}
            (false, true) => return Err(Refusal::DownForWrites),
            (true, _) | (false, false) => return Err(Refusal::Down),
        }
        // A channel stays with the slot's owner to the end, and MIGRATE sends whatever is here.
        let is_migrate = !unit.any(|entry, _| !super::is_migrate(entry));
        let unless_exempt =
            |standing| if has_channels || is_migrate { Standing::Settled } else { standing };
        let is_asked = caller.is_asking || flags.contains(Flags::ASKING) || is_migrate;
        let reads_replica = (caller.reads_replica || has_channels) && !writes;
        match view.migrating_to(slot) {
            Some(target) => Ok(unless_exempt(Standing::Migrating(target))),
            None if is_asked && view.is_importing(slot) => Ok(unless_exempt(Standing::Importing)),
            None if owner == NodeRef::MYSELF => Ok(Standing::Settled),
            None if reads_replica && view.primary == Some(owner) => Ok(Standing::Settled),
            None => Err(Refusal::Moved(slot, owner)),
        }
    }

    /// The error for a caller of any core.
    #[cold]
    pub(super) fn refusal_for(&self, caller: &Caller, refusal: Refusal) -> Error {
        let view = self.policy.view.as_ref().expect("only a node of a cluster refuses");
        let card = self.shared.card(caller.client.id);
        refusal.error(view, card.is_some_and(|card| card.peer.is_tls))
    }
}
