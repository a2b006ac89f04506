//! A core's inbox. Whoever sends to it wakes the core, through an eventfd, only if it is asleep.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

use flume::{Receiver, Sender};
use rustix::event::{EventfdFlags, eventfd};
use slotwise_engine::Message;
use socket2::Socket;

use crate::service::Freeze;
use crate::tls::Greeted;

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const HAS_MAIL: u8 = 2;

pub(crate) enum Mail {
    Message(Message),
    /// Call this, to show that the core is not stuck.
    RollCall(Box<dyn FnOnce(()) + Send>),
    Freeze(Freeze),
    /// A new connection to serve, with its TLS if it has any.
    Accepted(Socket, Option<Box<Greeted>>),
}

/// The channel has no bound of its own: each client has one round in flight, which bounds it.
pub(crate) struct Mailbox {
    sender: Sender<Mail>,
    receiver: Receiver<Mail>,
    state: AtomicU8,
    /// The core's ring polls it. It is never read, since every write wakes a poll.
    pub bell: OwnedFd,
    /// How many connections the core has, counting those on their way to it.
    pub connections: AtomicUsize,
}

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        let (sender, receiver) = flume::unbounded();
        let bell = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        Ok(Self { sender, receiver, state: AWAKE.into(), bell, connections: 0.into() })
    }

    pub fn send(&self, mail: Mail) {
        // Neither can fail: the receiver is here, and the counter takes 2^64 writes.
        let _ = self.sender.send(mail);
        if self.state.swap(HAS_MAIL, Ordering::AcqRel) == ASLEEP {
            let _ = rustix::io::write(&self.bell, &1u64.to_ne_bytes());
        }
    }

    /// Notes that the core is awake, and gives the mail that has arrived, if any.
    #[inline]
    pub fn collect(&self) -> Option<impl Iterator<Item = Mail> + '_> {
        let has_mail = self.state.swap(AWAKE, Ordering::AcqRel) == HAS_MAIL;
        // Only what is there now, so that a busy sender cannot keep the core from its sockets.
        has_mail.then(|| self.receiver.try_iter().take(self.receiver.len()))
    }

    /// Notes that the core is about to sleep. Returns false if it must not, since it has mail.
    #[inline]
    pub fn fall_asleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}
