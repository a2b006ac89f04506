//! DEBUG SLEEP. Every thread that talks to clients or to other servers stands still, as Redis's
//! one thread does, so that replicas, Sentinels and cluster nodes see a server that hangs.

use std::thread;
use std::time::{Duration, Instant};

use crate::control::Control;
use crate::mailbox::Mail;
use crate::process::Process;

#[derive(Clone, Copy)]
pub(crate) struct Freeze {
    started: Instant,
    duration: Duration,
}

impl Freeze {
    pub fn all(process: &Process, duration: Duration) {
        let freeze = Self { started: Instant::now(), duration };
        process.mailboxes.iter().for_each(|mailbox| mailbox.send(Mail::Freeze(freeze)));
        for executor in Control::all() {
            // Here blocking the executor is the very purpose.
            executor.spawn(move || async move { freeze.sit_out() });
        }
        freeze.sit_out();
    }

    /// Holds up the calling thread for what is left of it.
    pub fn sit_out(self) {
        thread::sleep(self.duration.saturating_sub(self.started.elapsed()));
    }
}
