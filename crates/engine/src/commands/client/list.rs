//! CLIENT LIST and CLIENT INFO, from the clients' cards.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::prelude::*;
use slotwise_resp::Protocol;

use super::{OTHERS, OWN};
use crate::Shared;
use crate::client::{Card, ClientId, Status};
use crate::commands::command::check_described;
use crate::exec::Local;
use crate::registry::{Declaration, Handler, declare};

/// A type of client, as LIST and KILL select them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Normal,
    PubSub,
    Primary,
    Replica,
}

impl Kind {
    pub fn parse(name: &[u8]) -> Result<Self> {
        match &*name.to_ascii_lowercase() {
            b"normal" => Ok(Self::Normal),
            b"pubsub" => Ok(Self::PubSub),
            b"master" => Ok(Self::Primary),
            b"replica" | b"slave" => Ok(Self::Replica),
            _ => Err(Error::concat(&[b"ERR Unknown client type '", name, b"'"])),
        }
    }

    pub fn of(card: &Card) -> Self {
        if card.is_link_to_primary() {
            return Self::Primary;
        }
        if card.standing.is_replica() {
            return Self::Replica;
        }
        if card.status.lock().is_subscribed() { Self::PubSub } else { Self::Normal }
    }
}

pub(super) const INFO: Declaration = declare("client|info", 2, Handler::Settled(info))
    .flags(OWN)
    .tips(&["nondeterministic_output"])
    .docs("6.2.0", "", "Describes this connection.");

fn info(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let card = local.client().card.clone();
    write_lines(local, [card], reply);
    Ok(())
}

pub(super) const LIST: Declaration = declare("client|list", -2, Handler::Settled(list))
    .flags(OTHERS)
    .tips(&["nondeterministic_output"])
    .docs(
        "2.4.0",
        "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [ID client-id [client-id ...]]",
        "Describes connections, a line each.",
    );

fn list(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let shared = &local.core.shared;
    let cards = match (args.keyword().as_ref().map(|word| word.as_str()), args.len()) {
        (None, _) => shared.cards(),
        (Some("TYPE"), 1) => {
            let kind = Kind::parse(args.bytes()?)?;
            shared.cards().into_iter().filter(|card| Kind::of(card) == kind).collect()
        }
        (Some("ID"), 1..) => {
            check_described(args)?;
            let mut cards = Vec::new();
            while args.peek().is_some() {
                let id = args.integer_or(i64::MIN..=i64::MAX, "ERR Invalid client ID")?;
                cards.extend(shared.card(ClientId(id as u64)));
            }
            cards
        }
        _ => return Err(Error::SYNTAX),
    };
    write_lines(local, cards, reply);
    Ok(())
}

fn write_lines(
    local: &mut Local<'_>,
    cards: impl IntoIterator<Item = Arc<Card>>,
    reply: &mut Reply,
) {
    let (caller, now) = (*local.caller, local.core.shared.system.now());
    local.session().caller = caller;
    local.client().update_card(now);
    let line = |card: Arc<Card>| {
        let status = *card.status.lock();
        describe(&card, status, &local.core.shared) + "\n"
    };
    reply.verbatim(cards.into_iter().map(line).collect::<String>());
}

fn flags(card: &Card, status: &Status, is_blocked: bool) -> String {
    let tracking = status.tracking;
    let letters = [
        (status.is_monitor, 'O'),
        (card.standing.is_replica(), 'S'),
        (card.is_link_to_primary(), 'M'),
        (status.is_subscribed(), 'P'),
        (status.queued.is_some(), 'x'),
        (is_blocked || status.paused, 'b'),
        (tracking.is_some(), 't'),
        (tracking.is_some_and(|tracking| tracking.redirect_broken), 'R'),
        (tracking.is_some_and(|tracking| tracking.broadcast), 'B'),
        (card.peer.is_unix, 'U'),
        (status.caller.reads_replica, 'r'),
        (card.no_evict.load(Relaxed), 'e'),
        (status.caller.no_touch, 'T'),
    ];
    let flags: String =
        letters.iter().filter(|(is_set, _)| *is_set).map(|(_, letter)| letter).collect();
    if flags.is_empty() { "N".into() } else { flags }
}

/// Redis's fields, in its order. Those for buffers that a connection here does not have are 0.
pub(crate) fn describe(card: &Card, status: Status, shared: &Shared) -> String {
    let is_blocked = shared.blocked.waiters.lock().contains_key(&card.handle.id);
    let (labels, now) = (card.labels.lock(), shared.system.now());
    let Status { caller, buffered_input, transaction_bytes, unsent_output, subscriptions, .. } =
        status;
    let in_stream =
        if card.standing.is_replica() { shared.held_for_replica(card.handle.id) } else { 0 };
    let fields: [(&str, &dyn ToString); _] = [
        ("id", &card.handle.id.0),
        ("addr", &card.peer.address),
        ("laddr", &card.peer.local_address),
        ("fd", &card.peer.descriptor),
        ("name", &String::from_utf8_lossy(&labels.name)),
        ("age", &(now.since(card.connected_at) / 1000)),
        ("idle", &(now.since(status.last_active) / 1000)),
        ("flags", &flags(card, &status, is_blocked)),
        ("db", &caller.db),
        ("sub", &subscriptions[0]),
        ("psub", &subscriptions[1]),
        ("ssub", &subscriptions[2]),
        ("multi", &status.queued.map_or(-1, |queued| queued as i64)),
        ("watch", &status.watched),
        ("qbuf", &(buffered_input - transaction_bytes)),
        ("qbuf-free", &0),
        ("argv-mem", &0),
        ("multi-mem", &transaction_bytes),
        ("rbs", &0),
        ("rbp", &0),
        ("obl", &0),
        ("oll", &u8::from(unsent_output > 0)),
        ("omem", &(unsent_output + in_stream)),
        ("omem-shared", &in_stream),
        ("omem-unshared", &unsent_output),
        ("tot-mem", &status.memory()),
        ("events", &if unsent_output > 0 { "rw" } else { "r" }),
        ("cmd", &status.last_command.map_or("NULL", |entry| entry.name)),
        ("user", &String::from_utf8_lossy(labels.user())),
        ("redir", &status.tracking.map_or(-1, |tracking| tracking.redirect.0 as i64)),
        ("resp", &if caller.protocol == Protocol::Resp3 { 3 } else { 2 }),
        ("lib-name", &String::from_utf8_lossy(&labels.library_name)),
        ("lib-ver", &String::from_utf8_lossy(&labels.library_version)),
        ("io-thread", &card.handle.core.index()),
        ("tot-net-in", &status.traffic.input_bytes),
        ("tot-net-out", &status.traffic.output_bytes),
        ("tot-cmds", &status.traffic.commands),
        ("read-events", &status.traffic.reads),
        ("avg-pipeline-len-sum", &status.traffic.commands),
        ("avg-pipeline-len-cnt", &status.traffic.reads),
    ];
    fields.map(|(name, value)| format!("{name}={}", value.to_string())).join(" ")
}
