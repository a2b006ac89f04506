//! What the virtual CPUs run: the loop of a core, shaped as the runtime's, and the AOF's keeper.
//! Callgrind counts their calls into the engine, and nothing else.

use std::cell::RefCell;
use std::rc::Rc;

use slotwise_engine::{Connection, Core, Extract, Io, Kept, Message, Peer, Shared, SocketId};
use slotwise_resp::Reply;

use crate::callgrind::toggled;
use crate::clients::Clients;
use crate::costs;
use crate::cpus::{self, Nanos};
use crate::host::{self, MAILBOXES};

pub struct Worker {
    cpu: usize,
    clients: Rc<RefCell<Clients>>,
    connections: Vec<Connection>,
    sends: Vec<(SocketId, Reply)>,
    mail: Vec<Message>,
}

impl Worker {
    pub fn run(cpu: usize, mut core: Core, clients: Rc<RefCell<Clients>>) {
        let peer = Peer { is_local: true, ..Peer::default() };
        let sockets = (0..clients.borrow().each_core).map(SocketId);
        let connections = sockets.map(|socket| core.connect(socket, peer.clone())).collect();
        let sends = Vec::with_capacity(clients.borrow().each_core);
        let mut worker = Self { cpu, clients, connections, sends, mail: Vec::new() };
        loop {
            let due = host::virtual_time(toggled(|| core.next_tick()));
            MAILBOXES.with_borrow_mut(|all| all[cpu].is_asleep = due > 0 && !all[cpu].has_mail);
            worker.turn(&mut core, due);
        }
    }

    fn turn(&mut self, core: &mut Core, due: Nanos) {
        cpus::spend(costs::TURN);
        for (socket, output) in &mut self.sends {
            cpus::spend(costs::SEND);
            self.clients.borrow_mut().hear(self.cpu, *socket, output.flatten());
        }
        cpus::give_way();
        if self.sends.is_empty() {
            let input_due = self.clients.borrow().next_arrival(self.cpu);
            host::sleep(self.cpu, due.min(input_due));
        }
        let arrivals = self.clients.borrow_mut().arrivals(self.cpu);
        cpus::spend(costs::RECEIVE * arrivals.len() as Nanos);
        cpus::give_way();
        self.read_mail(core);
        for (socket, output) in self.sends.drain(..) {
            toggled(|| {
                core.sent(self.connections[socket.0], output.len());
                core.send_finished(self.connections[socket.0], output);
            });
        }
        for arrival in arrivals {
            cpus::spend(costs::PLAN * arrival.commands);
            toggled(|| core.received(self.connections[arrival.socket.0], &arrival.bytes));
        }
        self.tick(core);
        if self.read_mail(core) {
            self.tick(core);
        }
    }

    fn tick(&mut self, core: &mut Core) {
        cpus::give_way();
        toggled(|| core.tick(self));
    }

    fn read_mail(&mut self, core: &mut Core) -> bool {
        let has_mail = MAILBOXES.with_borrow_mut(|all| {
            all[self.cpu].is_asleep = false;
            std::mem::swap(&mut all[self.cpu].messages, &mut self.mail);
            std::mem::take(&mut all[self.cpu].has_mail)
        });
        for message in self.mail.drain(..) {
            cpus::spend(costs::MESSAGE);
            toggled(|| core.post(message));
        }
        has_mail
    }
}

impl Io for Worker {
    fn send(&mut self, socket: SocketId, output: Reply) {
        self.sends.push((socket, output));
    }

    fn set_reading(&mut self, _: SocketId, _: bool) {}

    fn close(&mut self, _: SocketId) {
        panic!("the server closed a connection");
    }

    fn pump(&mut self, core: &mut Core) {
        toggled(|| self.turn(core, 0));
    }
}

/// Takes the journal, and reports it written, as under `appendfsync everysec`.
pub fn keep_journal(cpu: usize, shared: &Shared) {
    let mut extract = Extract::default();
    loop {
        MAILBOXES.with_borrow_mut(|all| all[cpu].is_asleep = !all[cpu].has_mail);
        host::sleep(cpu, Nanos::MAX);
        MAILBOXES.with_borrow_mut(|all| (all[cpu].has_mail, all[cpu].is_asleep) = (false, false));
        toggled(|| shared.take_journal(&mut extract));
        cpus::spend(costs::APPEND + costs::APPEND_KIB * extract.bytes.len() as Nanos / 1024);
        cpus::give_way();
        let kept = Kept { safe: extract.end, synced: extract.end, is_stalled: false };
        toggled(|| shared.journal_kept(kept));
    }
}
