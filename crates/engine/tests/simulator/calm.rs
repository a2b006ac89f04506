//! A server on which nothing is delayed: all that some input causes is done before the next.

use std::sync::Arc;

use slotwise_config::Settings;
use slotwise_engine::{Connection, Core, Io, Peer, SocketId, System};
use slotwise_resp::Reply;

use crate::host::{Host, Moment, local_peer};

#[derive(Default)]
struct Sends(Vec<(SocketId, Reply)>);

impl Io for Sends {
    fn send(&mut self, socket: SocketId, output: Reply) {
        self.0.push((socket, output));
    }

    fn set_reading(&mut self, _: SocketId, _: bool) {}

    fn close(&mut self, _: SocketId) {}

    fn pump(&mut self, _: &mut Core) {}
}

pub struct Calm {
    pub host: Arc<Host>,
    cores: Vec<Core>,
    sends: Sends,
    /// Every client is on the first core.
    connections: Vec<Connection>,
    /// What each client has received.
    pub outputs: Vec<Vec<u8>>,
}

impl Calm {
    pub fn new(shards: usize, clients: usize) -> Self {
        Self::with(Settings::default(), shards, vec![local_peer(); clients])
    }

    pub fn with(settings: Settings, shards: usize, peers: impl IntoIterator<Item = Peer>) -> Self {
        let (host, mut cores) = Host::start(settings, shards, 0);
        let connect = |(client, peer)| cores[0].connect(SocketId(client), peer);
        let connections: Vec<_> = peers.into_iter().enumerate().map(connect).collect();
        let outputs = vec![Vec::new(); connections.len()];
        Self { host, cores, sends: Sends::default(), connections, outputs }
    }

    pub fn send(&mut self, client: usize, input: &[u8]) {
        self.receive(client, input);
        self.settle();
    }

    /// Has the input planned, and no more.
    pub fn receive(&mut self, client: usize, input: &[u8]) {
        self.cores[0].received(self.connections[client], input);
    }

    /// Gives one core its messages and one tick. Returns how long that took.
    pub fn tick(&mut self, core: usize) -> Moment {
        let (started, inbox) = (self.host.unix_micros(), &self.host.inboxes[core]);
        for (_, message) in std::iter::from_fn(|| inbox.lock().pop_front()) {
            self.cores[core].post(message);
        }
        self.cores[core].tick(&mut self.sends);
        self.host.unix_micros() - started
    }

    pub fn time_out(&mut self, client: usize) {
        self.cores[0].time_out(self.connections[client]);
        self.settle();
    }

    pub fn miscounts_memory(&self) -> bool {
        self.cores.iter().any(|core| core.leftovers().contains(&"miscounted memory"))
    }

    pub fn settle(&mut self) {
        self.cores[0].tick(&mut self.sends);
        while self.step() {}
        self.host.order.lock().clear();
    }

    /// Returns whether anything was left to do.
    fn step(&mut self) -> bool {
        let mut worked = self.host.files.step();
        for (core, inbox) in self.cores.iter_mut().zip(&self.host.inboxes) {
            let mut is_due = core.next_tick() <= self.host.now();
            while let Some((SocketId(client), mut output)) = self.sends.0.pop() {
                self.outputs[client].extend_from_slice(output.flatten());
                core.sent(self.connections[client], output.len());
                core.send_finished(self.connections[client], output);
                is_due = true;
            }
            for (_, message) in std::iter::from_fn(|| inbox.lock().pop_front()) {
                core.post(message);
                is_due = true;
            }
            if is_due {
                core.tick(&mut self.sends);
                worked = true;
            }
            if !self.sends.0.is_empty() {
                return true;
            }
        }
        worked
    }
}
