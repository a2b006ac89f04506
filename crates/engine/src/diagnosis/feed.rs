//! The lines that monitors get.
//!
//! A client's command is sighted as it is planned, and one inside a script or transaction as it
//! runs. A round that has sightings passes the ordered stage, which lets them go in program order.
//! So all monitors see the one order in which the commands took effect.

use std::sync::Arc;

use slotwise_commands::{Error, Flags};
use slotwise_resp::{ArgRange, Argv};
use slotwise_store::ShardId;

use crate::acl::redacted;
use crate::client::{Caller, ClientHandle};
use crate::exec::Exec;
use crate::message::{Body, Delivery};
use crate::plan::{Planned, Planner};
use crate::registry::Entry;
use crate::transaction::{is_exec, is_never_queued};
use crate::{Peer, Shared};

/// Monitors are closed once more lines than this wait in one part of a round, and so is one that
/// has this much unsent and no output limit.
pub(super) const MAX_WAITING_BYTES: usize = 256 << 20;

struct Sighting {
    /// It comes before the task of this `order`, or is from inside that task.
    order: u32,
    unix_micros: i64,
    db: usize,
    place: Place,
    /// All of the line that follows the database.
    text: Vec<u8>,
}

/// What a command is to a transaction.
#[derive(Clone, Copy)]
enum Place {
    Outside,
    Inside,
    End,
}

/// What a line says about a command's sender.
struct Sender<'a> {
    db: usize,
    place: Place,
    /// Absent for a script.
    peer: Option<&'a Peer>,
}

#[derive(Default)]
pub(crate) struct Sightings {
    list: Vec<Sighting>,
    bytes: usize,
    /// Whether lines were left out, for their size.
    has_gap: bool,
}

impl Sightings {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub(super) fn has_gap(&self) -> bool {
        self.has_gap
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = (i64, usize, &[u8])> {
        self.list.iter().map(|sighting| (sighting.unix_micros, sighting.db, &sighting.text[..]))
    }

    /// Takes over the lines of `other`, to come after its own.
    #[inline]
    pub fn take_from(&mut self, other: &mut Self) {
        if !other.is_empty() {
            let Self { list, bytes, has_gap } = std::mem::take(other);
            self.list.extend(list);
            (self.bytes, self.has_gap) = (self.bytes + bytes, self.has_gap | has_gap);
        }
    }

    fn add(
        &mut self,
        shared: &Shared,
        order: u32,
        sender: Sender<'_>,
        (entry, argv): (&Entry, Argv<'_>),
    ) {
        if entry.flags.contains(Flags::ADMIN) {
            return;
        }
        self.has_gap |= self.bytes > MAX_WAITING_BYTES;
        if self.has_gap {
            return;
        }
        let mut text = format!("{}]", name_of(sender.peer)).into_bytes();
        for argument in redacted(entry, argv) {
            text.push(b' ');
            quote(argument, &mut text);
        }
        self.bytes += size_of::<Sighting>() + text.capacity();
        let (Sender { db, place, .. }, unix_micros) = (sender, shared.system.unix_micros());
        self.list.push(Sighting { order, unix_micros, db, place, text });
    }

    /// The messages that take a finished round's lines to the monitors' cores.
    #[cold]
    pub fn into_messages(
        mut self,
        shared: &Shared,
    ) -> impl Iterator<Item = (ShardId, Body)> + use<> {
        self.list.sort_by_key(|sighting| sighting.order);
        // EXEC was sighted before its commands ran, and one of them may have been a SELECT.
        let mut db = None;
        for sighting in &mut self.list {
            match sighting.place {
                Place::Outside => {}
                Place::Inside => db = Some(sighting.db),
                Place::End => sighting.db = db.take().unwrap_or(sighting.db),
            }
        }
        let sightings = Arc::new(self);
        shared.monitors.by_core().into_iter().map(move |(core, to)| {
            let feed = Feed { core, to, sightings: sightings.clone() };
            (core, Body::Deliver(vec![Delivery::Feed(feed)]))
        })
    }
}

/// A round's lines, for the monitors on one core.
pub(crate) struct Feed {
    pub core: ShardId,
    pub(super) to: Vec<ClientHandle>,
    pub(super) sightings: Arc<Sightings>,
}

fn name_of(peer: Option<&Peer>) -> String {
    match peer {
        None => "lua".into(),
        Some(peer) if peer.is_unix => {
            let path = peer.address.strip_suffix(":0").unwrap_or(&peer.address);
            format!("unix:{}", path.replace(['\r', '\n'], " "))
        }
        Some(peer) => peer.address.clone(),
    }
}

/// Writes the bytes between double quotes, in the form that redis-cli reads back.
fn quote(bytes: &[u8], text: &mut Vec<u8>) {
    text.reserve(bytes.len() + 2);
    text.push(b'"');
    for &byte in bytes {
        match byte {
            b'\'' => text.push(byte),
            0x07 => text.extend(b"\\a"),
            0x08 => text.extend(b"\\b"),
            _ => text.extend(byte.escape_ascii()),
        }
    }
    text.push(b'"');
}

impl Planner<'_> {
    /// Plans a request while someone monitors, given how its admission went.
    #[cold]
    pub fn plan_monitored(
        &mut self,
        admitted: Result<&'static Entry, Planned>,
        request: ArgRange,
    ) -> Planned {
        let touches_keys = Flags::READONLY | Flags::WRITE | Flags::MAY_REPLICATE;
        let session = self.session();
        let (is_monitor, was_queueing) = (session.monitor.is_some(), session.transaction.is_some());
        let planned = match admitted {
            Ok(entry) if is_monitor && entry.flags.intersects(touches_keys) => {
                let error = Error::new("ERR Replica can't interact with the keyspace");
                return self.refuse(Some(entry), error);
            }
            Ok(entry) => self.plan_command(entry, request.clone()),
            Err(planned) => planned,
        };
        // Even a refused EXEC is shown, since it ends the transaction that MULTI began.
        let client = &self.core[self.connection];
        let entry = client.last_command.filter(|entry| admitted.is_ok() || is_exec(entry));
        let entry = entry.filter(|entry| !was_queueing || is_never_queued(entry));
        if let Some(entry) = entry.filter(|_| planned != Planned::NotYet) {
            let (order, place) = match is_exec(entry) {
                true => (self.round.tasks, Place::End),
                false => (self.unit, Place::Outside),
            };
            let sender =
                Sender { db: client.session.caller.db, place, peer: Some(&client.card.peer) };
            let command = (entry, self.round.batch.arguments.argv(request));
            self.round.sightings.add(&self.core.shared, order, sender, command);
        }
        planned
    }

    /// Shows a command from this server's primary, which is about to be routed.
    #[cold]
    pub fn sight_relayed(&mut self, entry: &Entry, request: ArgRange, caller: Caller) {
        let Some(card) = self.core.shared.card(caller.client.id) else { return };
        let sender = Sender { db: caller.db, place: Place::Outside, peer: Some(&card.peer) };
        let command = (entry, self.round.batch.arguments.argv(request));
        self.round.sightings.add(&self.core.shared, self.round.tasks, sender, command);
    }
}

impl Exec<'_> {
    /// Shows a command of a script or transaction, around whose run this is called. A script comes
    /// before the commands that it calls. Any other command comes after its run, so that SELECT is
    /// shown in its new database.
    #[cold]
    pub fn sight(&mut self, entry: &Entry, argv: Argv<'_>, has_run: bool) {
        if has_run == entry.flags.contains(Flags::SKIP_MONITOR) {
            return;
        }
        let connection = self.core.connection_of(self.caller.client).filter(|_| !self.in_script);
        let peer = connection.map(|connection| &self.core[connection].card.peer);
        let place = if self.in_script { Place::Outside } else { Place::Inside };
        let sender = Sender { db: self.caller.db, place, peer };
        self.bench.sightings.add(&self.core.shared, self.order, sender, (entry, argv));
    }
}
