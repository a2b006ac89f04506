//! A core's clients, from connecting to closing.

mod card;
mod link;
mod long_argument;
mod session;
mod transfer;

use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::BytesMut;
pub(crate) use card::{Card, Status, Traffic};
pub(crate) use session::{Caller, Session};
use slotwise_resp::{Arguments, Parser, Reply};
use slotwise_store::{ShardId, UnixMillis};

use crate::blocking::Waiting;
use crate::eviction::ClientShare;
use crate::order::{Claim, GateTurn};
use crate::registry::Entry;
use crate::{Core, Io, Peer, SocketId};

const IDLE_CHECK_MILLIS: i64 = 500;
const TOO_MANY_CLIENTS: &str = "ERR max number of clients reached";
const PROTECTED_MODE: &str = "DENIED slotwise is running in protected mode: it has no password, so \
    it serves only clients on this host. To let others in, connect from this host and set a \
    password with 'CONFIG SET requirepass', or start the server with '--requirepass'. If no \
    untrusted host can reach it, '--protected-mode no' lets all in without one.";

/// A core's name for one of its connections. It is reused after that closes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Connection(u32);

/// What CLIENT ID answers. It is never reused; 0 is the engine itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClientId(pub u64);

/// How any core refers to a client, which may have gone since.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ClientHandle {
    pub core: ShardId,
    pub connection: Connection,
    pub id: ClientId,
}

/// How near a connection is to closing. It only ever moves down this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    Open,
    /// The peer sends no more. The commands that it sent still run.
    AfterInput,
    /// No more commands run. Their replies are still sent.
    AfterOutput,
    Now,
}

pub struct Client {
    pub(crate) socket: SocketId,
    pub(crate) card: Arc<Card>,
    pub(crate) session: Session,
    pub(crate) ending: Ending,

    pub(crate) parser: Parser,
    /// Input that is not yet parsed.
    pub(crate) backlog: BytesMut,
    /// A request that is parsed, but could not be planned yet. It comes before the backlog.
    pub(crate) held: Option<Box<Arguments>>,
    reading: bool,

    /// Output that the runtime does not have yet.
    pub(crate) output: Reply,
    /// What is left of the send in progress.
    sending: Option<usize>,
    /// Since when the unsent output has been above the soft limit.
    over_soft_limit: Option<UnixMillis>,

    /// Whether it has commands in a round that is not yet assembled. It has one such at most.
    pub(crate) in_round: bool,
    pub(crate) paused: bool,
    /// How many of its writes the journal has failed to keep so far. It hears nothing meanwhile.
    withheld: u8,
    pub(crate) gate: GateTurn,
    pub(crate) waiting: Option<Box<Waiting>>,
    pub(crate) claim: Option<Claim>,
    pub(crate) alarm: UnixMillis,
    /// Whether it is in the core's list of that name.
    pub(crate) plannable: bool,
    touched: bool,

    pub(crate) last_command: Option<&'static Entry>,
    last_active: UnixMillis,
    pub(crate) traffic: Traffic,
    pub(crate) share: ClientShare,
}

impl Index<Connection> for Core {
    type Output = Client;

    #[inline]
    fn index(&self, connection: Connection) -> &Client {
        &self.clients[connection.0 as usize]
    }
}

impl IndexMut<Connection> for Core {
    #[inline]
    fn index_mut(&mut self, connection: Connection) -> &mut Client {
        &mut self.clients[connection.0 as usize]
    }
}

impl Core {
    /// Takes on a new connection. One that is refused gets its error, and is closed, as usual.
    pub fn connect(&mut self, socket: SocketId, peer: Peer) -> Connection {
        let is_on_core_port = peer.core.is_some();
        self.refresh_policy();
        let (settings, now) = (self.policy.settings.clone(), self.shared.system.now());
        let connection = Connection(self.clients.vacant_key() as u32);
        let mut roster = self.shared.clients.lock();
        let is_exposed = self.policy.users.has_no_password && !peer.is_local;
        let refusal = match () {
            () if roster.cards.len() >= settings.maxclients => Some(TOO_MANY_CLIENTS),
            () if settings.protected_mode && is_exposed => Some(PROTECTED_MODE),
            () => None,
        };
        roster.last_id.0 += 1;
        let handle = ClientHandle { core: self.id, connection, id: roster.last_id };
        let card = Arc::new(Card::new(handle, peer, now));
        if refusal.is_none() {
            roster.cards.insert(handle.id, card.clone());
        }
        drop(roster);
        self.clients.insert(Client {
            socket,
            card,
            session: Session::new(handle, is_on_core_port, &self.policy.users),
            ending: Ending::Open,
            parser: Parser::default(),
            backlog: BytesMut::new(),
            held: None,
            reading: true,
            output: Reply::default(),
            sending: None,
            over_soft_limit: None,
            in_round: false,
            paused: false,
            withheld: 0,
            gate: GateTurn::Absent,
            waiting: None,
            claim: None,
            alarm: UnixMillis::NEVER,
            plannable: false,
            touched: false,
            last_command: None,
            last_active: now,
            traffic: Traffic::default(),
            share: ClientShare::default(),
        });
        self.count_client(connection);
        if let Some(refusal) = refusal {
            self.stats().core.rejected_connections.add(1);
            self.output(connection).error(refusal);
            self.end(connection, Ending::AfterOutput);
        } else {
            self.stats().core.connections.add(1);
            if let Some(name) = self[connection].card.peer.certificate_user.clone() {
                self.log_in_by_certificate(connection, name.as_bytes());
            }
        }
        connection
    }

    /// The peer has closed its side.
    pub fn input_ended(&mut self, connection: Connection) {
        self.end(connection, Ending::AfterInput);
    }

    /// The connection has failed.
    pub fn broken(&mut self, connection: Connection) {
        self.end(connection, Ending::Now);
    }

    /// The client's connection, unless it has closed.
    pub(crate) fn connection_of(&self, handle: ClientHandle) -> Option<Connection> {
        let client = self.clients.get(handle.connection.0 as usize)?;
        (client.session.caller.client.id == handle.id).then_some(handle.connection)
    }

    pub(crate) fn connections(&self) -> Vec<Connection> {
        self.clients.iter().map(|(index, _)| Connection(index as u32)).collect()
    }

    /// Closes a client of any core for a command of `by`, which still gets its reply.
    pub(crate) fn dismiss(&mut self, victim: ClientHandle, by: ClientHandle) {
        if victim == by {
            return self.end(victim.connection, Ending::AfterOutput);
        }
        self.shared.disconnect(victim);
    }

    pub(crate) fn kill(&mut self, handle: ClientHandle) {
        if let Some(connection) = self.connection_of(handle) {
            self.end(connection, Ending::Now);
        }
    }

    pub(crate) fn see_off(&mut self, handle: ClientHandle) {
        if let Some(connection) = self.connection_of(handle) {
            self.end(connection, Ending::AfterOutput);
        }
    }

    pub(crate) fn end(&mut self, connection: Connection, ending: Ending) {
        let client = &mut self[connection];
        client.ending = client.ending.max(ending);
        if client.ending >= Ending::AfterOutput {
            (client.parser, client.backlog, client.held) = Default::default();
            client.card.is_gone.store(true, Relaxed);
        }
        // An element given to a client that has left would be lost.
        if client.waiting.is_some() && self.stop_waiting(connection) {
            self.end(connection, Ending::AfterOutput);
        }
        self.touch(connection);
    }

    /// Closes the connection, if it has nothing left to do. Returns whether it did.
    fn close_if_done(&mut self, connection: Connection, io: &mut dyn Io) -> bool {
        let client = &self[connection];
        // Whoever gives up during CLIENT PAUSE must not stay, nor have commands run long after.
        let gave_up = || client.paused && self.policy.writes_paused_until > self.now;
        let is_spent = || {
            (!client.has_requests() || gave_up())
                && client.waiting.is_none()
                && client.unsent() == 0
        };
        let done = match client.ending {
            Ending::Open => false,
            Ending::AfterInput | Ending::AfterOutput => is_spent(),
            Ending::Now => true,
        };
        if !done || client.in_round || client.gate != GateTurn::Absent {
            return false;
        }
        self.forget_waiter(connection);
        self.set_alarm(connection, UnixMillis::NEVER);
        self.reset_session(connection);
        self.uncount_client(connection);
        let client = self.clients.remove(connection.0 as usize);
        if client.plannable {
            self.plannable.retain(|other| *other != connection);
        }
        self.shared.strike_off(client.card.handle.id);
        io.close(client.socket);
        true
    }

    pub(crate) fn idle_check_due(&self) -> UnixMillis {
        if self.policy.settings.timeout == 0 { UnixMillis::NEVER } else { self.next_idle_check }
    }

    pub(crate) fn close_idle_clients(&mut self) {
        if self.idle_check_due() > self.now {
            return;
        }
        self.next_idle_check = self.now.plus(IDLE_CHECK_MILLIS);
        let timeout = self.policy.settings.timeout as i64 * 1000;
        for connection in self.connections() {
            let client = &self[connection];
            let is_expecting = client.touched
                || client.card.standing.is_replica()
                || client.is_occupied()
                || client.session.monitor.is_some()
                || client.session.is_subscribed();
            if !is_expecting && self.now.since(client.last_active) > timeout {
                log::debug!("Closing idle client {}", client.card.peer.address);
                self.end(connection, Ending::Now);
            }
        }
    }
}

impl Client {
    #[inline]
    pub(crate) fn has_requests(&self) -> bool {
        self.held.is_some() || !self.backlog.is_empty()
    }

    /// Whether a command of its own keeps the next from being planned.
    #[inline]
    pub(crate) fn is_occupied(&self) -> bool {
        self.in_round || self.is_parked()
    }

    /// Whether it waits for something other than its round.
    #[inline]
    pub(crate) fn is_parked(&self) -> bool {
        self.paused || self.withheld > 0 || self.waiting.is_some() || self.gate != GateTurn::Absent
    }

    #[inline]
    pub(crate) fn unsent(&self) -> usize {
        self.output.len() + self.sending.unwrap_or(0)
    }

    /// The memory of its requests that have not run.
    #[inline]
    pub(crate) fn buffered(&self) -> usize {
        self.backlog.len()
            + self.parser.buffered()
            + self.held.as_ref().map_or(0, |held| held.size())
            + self.session.transaction.as_ref().map_or(0, |transaction| transaction.size())
    }
}
