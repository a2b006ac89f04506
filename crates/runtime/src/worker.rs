//! One core's loop: wait in the ring, give the engine what has arrived, and let it tick.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use slotwise_engine::{Core, Io, Shared, SocketId, System};
use slotwise_resp::Reply;
use slotwise_store::{ShardId, UnixMillis};
use socket2::Socket;

use crate::allocator;
use crate::listen::{self, Listener};
use crate::mailbox::{Mail, Mailbox};
use crate::process::Process;
use crate::ring::{Event, Ring};
use crate::sockets::Sockets;

/// How long accepting rests after it has failed, as it does when descriptors run out.
const ACCEPT_REST_MILLIS: i64 = 100;

pub(crate) struct Worker<'a> {
    process: &'a Process,
    mailbox: &'a Mailbox,
    shared: Arc<Shared>,
    ring: Ring,
    sockets: Sockets,
    /// Only the first core has any.
    listeners: &'a [Listener],
    /// The listeners that are not accepting, and when they will.
    resting: Vec<usize>,
    rest_ends: UnixMillis,
    accept_is_failing: bool,
}

impl<'a> Worker<'a> {
    pub fn new(
        process: &'a Process,
        shared: Arc<Shared>,
        id: ShardId,
        listeners: &'a [Listener],
    ) -> io::Result<Self> {
        let (mut ring, mailbox) =
            (Ring::new(process.mailboxes.len())?, &*process.mailboxes[id.index()]);
        ring.unpin_executor_buffers();
        ring.watch_bell(mailbox.bell.as_fd());
        Ok(Self {
            process,
            mailbox,
            shared,
            ring,
            sockets: Sockets::default(),
            listeners,
            resting: (0..listeners.len()).collect(),
            rest_ends: UnixMillis(0),
            accept_is_failing: false,
        })
    }

    pub fn run(&mut self, core: &mut Core) -> ! {
        let mut shares_arena = false;
        loop {
            if !shares_arena && core.has_memory_limit() {
                allocator::use_common_arena();
                shares_arena = true;
            }
            let patience = match core.next_tick().min(self.rest_ends) {
                UnixMillis(0) => Some(Duration::ZERO),
                _ if !self.mailbox.fall_asleep() => Some(Duration::ZERO),
                UnixMillis::NEVER => None,
                due => Some(Duration::from_millis(due.since(self.process.now()).max(0) as u64)),
            };
            self.turn(core, patience);
        }
    }

    fn turn(&mut self, core: &mut Core, patience: Option<Duration>) {
        self.ring.enter(patience);
        self.read_mail(core);
        while let Some(event) = self.ring.next_event() {
            match event {
                Event::Received { socket, bytes, more } => {
                    self.sockets.received(socket, bytes, more, core)
                }
                Event::Filled { socket, added, buffer } => {
                    self.sockets.filled(socket, added, buffer, core)
                }
                Event::Sent { socket, bytes, finished } => {
                    self.sockets.sent(socket, bytes, finished, &mut self.ring, core)
                }
                Event::Accepted { listener, socket, more } => self.accepted(listener, socket, more),
                Event::Bell { more: false } => self.ring.watch_bell(self.mailbox.bell.as_fd()),
                Event::Bell { more: true } | Event::Cancelled => {}
            }
        }
        core.tick(self);
        // Replies that have come back meanwhile go out with the same system call.
        if self.read_mail(core) {
            core.tick(self);
        }
        self.sockets.settle(&mut self.ring, core);
        if !self.resting.is_empty() && self.rest_ends <= self.process.now() {
            self.resting
                .drain(..)
                .for_each(|index| self.ring.accept(index, &self.listeners[index].socket));
        }
        if self.resting.is_empty() {
            self.rest_ends = UnixMillis::NEVER;
        }
    }

    /// Returns whether there was any.
    #[inline]
    fn read_mail(&mut self, core: &mut Core) -> bool {
        let Some(mail) = self.mailbox.collect() else { return false };
        for mail in mail {
            match mail {
                Mail::Message(message) => core.post(message),
                Mail::RollCall(answer) => answer(()),
                Mail::Freeze(freeze) => freeze.sit_out(),
                Mail::Accepted(socket, tls) => {
                    match listen::prepare(
                        &socket,
                        tls.as_deref(),
                        self.process.core_ports,
                        &self.shared.settings(),
                    ) {
                        Ok(peer) => self.sockets.add(socket, tls, peer, core),
                        // It has gone already.
                        Err(_) => _ = self.mailbox.connections.fetch_sub(1, Relaxed),
                    }
                }
            }
        }
        true
    }

    fn accepted(&mut self, listener: usize, socket: io::Result<Socket>, more: bool) {
        let was_failing = std::mem::replace(&mut self.accept_is_failing, socket.is_err());
        if !more {
            let rest = if socket.is_err() { ACCEPT_REST_MILLIS } else { 0 };
            self.resting.push(listener);
            self.rest_ends = self.process.now().plus(rest);
        }
        match socket {
            Ok(socket) => self.process.assign(socket, None),
            // The listener was closed, as the server stops.
            Err(error) if was_failing || error.kind() == io::ErrorKind::InvalidInput => {}
            Err(error) => log::warn!("Cannot accept connections for now: {error}"),
        }
    }
}

impl Io for Worker<'_> {
    fn send(&mut self, socket: SocketId, output: Reply) {
        self.sockets.send(socket, output, &mut self.ring);
    }

    fn set_reading(&mut self, socket: SocketId, reading: bool) {
        self.sockets.set_reading(socket, reading, &mut self.ring);
    }

    fn close(&mut self, socket: SocketId) {
        self.mailbox.connections.fetch_sub(1, Relaxed);
        self.sockets.close(socket, &mut self.ring);
    }

    fn pump(&mut self, core: &mut Core) {
        self.turn(core, Some(Duration::ZERO));
    }
}
