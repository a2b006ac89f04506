//! MONITOR: who monitors, and the last step of the lines' way to them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use slotwise_commands::prelude::*;
use slotwise_store::ShardId;

use super::feed::{Feed, MAX_WAITING_BYTES};
use crate::client::{ClientHandle, Connection, Ending};
use crate::exec::Exec;
use crate::registry::{Declaration, Handler, declare};
use crate::{Core, Shared};

/// The state of a client that monitors.
#[derive(Clone, Copy, Default)]
pub(crate) struct Monitor {
    /// The time in its latest line. Cores read the clock apart, yet its times never run backwards.
    shown_micros: i64,
}

/// A client joins only under the gate, so a round is watched from its planning on, or not at all.
#[derive(Default)]
pub(crate) struct Monitors {
    any: AtomicBool,
    clients: Mutex<BTreeSet<ClientHandle>>,
}

impl Monitors {
    fn change(&self, change: impl FnOnce(&mut BTreeSet<ClientHandle>)) {
        let mut clients = self.clients.lock();
        change(&mut clients);
        self.any.store(!clients.is_empty(), Relaxed);
    }

    pub(super) fn by_core(&self) -> Vec<(ShardId, Vec<ClientHandle>)> {
        let clients: Vec<ClientHandle> = self.clients.lock().iter().copied().collect();
        clients.chunk_by(|a, b| a.core == b.core).map(|some| (some[0].core, some.into())).collect()
    }
}

impl Shared {
    #[inline]
    pub(crate) fn is_monitored(&self) -> bool {
        self.monitors.any.load(Relaxed)
    }
}

pub(super) const MONITOR: Declaration = declare("monitor", 1, Handler::Exclusive(monitor))
    .flags(ADMIN | NOSCRIPT | LOADING | STALE)
    .docs("1.0.0", "", "Shows every command that runs from now on, on all cores.");

fn monitor(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (client, connection) = (exec.caller.client, exec.core.own_connection(exec.caller));
    if exec.core[connection].is_running_exec() {
        return Err(Error::new("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    // As in Redis, a second MONITOR gets no reply.
    if exec.session().monitor.is_none() {
        exec.session().monitor = Some(Monitor::default());
        exec.core.shared.monitors.change(|clients| _ = clients.insert(client));
        reply.ok();
    }
    Ok(())
}

impl Core {
    pub(crate) fn stop_monitoring(&mut self, connection: Connection) {
        let session = &mut self[connection].session;
        if session.monitor.take().is_some() {
            let client = session.caller.client;
            self.shared.monitors.change(|clients| _ = clients.remove(&client));
        }
    }

    /// Writes a round's lines to this core's monitors.
    pub(crate) fn show_feed(&mut self, Feed { to, sightings, .. }: Feed) {
        let has_limit = self.policy.settings.client_output_buffer_limit.normal.hard > 0;
        for client in to {
            let Some(connection) = self.connection_of(client) else { continue };
            let is_open = self[connection].ending < Ending::AfterOutput;
            let Some(mut monitor) = self[connection].session.monitor.filter(|_| is_open) else {
                continue;
            };
            if sightings.has_gap() || !has_limit && self[connection].unsent() > MAX_WAITING_BYTES {
                self.overflowed(client);
                continue;
            }
            let output = self.output(connection);
            for (micros, db, text) in sightings.lines() {
                monitor.shown_micros = monitor.shown_micros.max(micros);
                let (seconds, micros) =
                    (monitor.shown_micros / 1_000_000, monitor.shown_micros % 1_000_000);
                output.raw(format!("+{seconds}.{micros:06} [{db} ").as_bytes());
                output.raw(text);
                output.raw(b"\r\n");
            }
            self[connection].session.monitor = Some(monitor);
        }
    }
}
