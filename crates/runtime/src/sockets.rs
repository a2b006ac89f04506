//! One core's client sockets, and which operations each has in the ring.

use std::io;
use std::net::Shutdown;

use slab::Slab;
use slotwise_engine::{Connection, Core, Peer, SocketId};
use slotwise_resp::Reply;
use socket2::Socket;

use crate::ring::Ring;

struct Client {
    socket: Socket,
    /// `None` once the engine has closed it; it goes when its operations are over.
    connection: Option<Connection>,
    wants_input: bool,
    input_ended: bool,
    receiving: bool,
    sending: bool,
}

#[derive(Default)]
pub(crate) struct Sockets {
    clients: Slab<Client>,
    /// Those whose operations may need starting, or which may be done.
    unsettled: Vec<usize>,
}

impl Sockets {
    pub fn add(&mut self, socket: Socket, peer: Peer, core: &mut Core) {
        let connection = Some(core.connect(SocketId(self.clients.vacant_key()), peer));
        let (input_ended, receiving, sending) = Default::default();
        let client =
            Client { socket, connection, wants_input: true, input_ended, receiving, sending };
        self.unsettled.push(self.clients.insert(client));
    }

    #[inline]
    pub fn received(
        &mut self,
        number: usize,
        bytes: io::Result<&[u8]>,
        more: bool,
        core: &mut Core,
    ) {
        let client = &mut self.clients[number];
        if !more {
            client.receiving = false;
            self.unsettled.push(number);
        }
        let Some(connection) = client.connection else { return };
        match bytes {
            Ok([]) => {
                client.input_ended = true;
                core.input_ended(connection);
            }
            Ok(bytes) => core.received(connection, bytes),
            // The bytes wait in the socket, and the read starts again when it is wanted.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOBUFS | libc::ECANCELED)) => {
            }
            Err(_) => {
                client.input_ended = true;
                core.broken(connection);
            }
        }
    }

    #[inline]
    pub fn sent(
        &mut self,
        number: usize,
        bytes: io::Result<usize>,
        finished: Option<Reply>,
        core: &mut Core,
    ) {
        let client = &mut self.clients[number];
        client.sending = finished.is_none();
        let Some(connection) = client.connection else { return self.unsettled.push(number) };
        match bytes {
            Ok(bytes) => core.sent(connection, bytes),
            Err(_) => core.broken(connection),
        }
        if let Some(output) = finished {
            core.send_finished(connection, output);
        }
    }

    #[inline]
    pub fn send(&mut self, SocketId(number): SocketId, output: Reply, ring: &mut Ring) {
        self.clients[number].sending = true;
        ring.send(number, &self.clients[number].socket, output);
    }

    pub fn set_reading(&mut self, SocketId(number): SocketId, reading: bool, ring: &mut Ring) {
        let client = &mut self.clients[number];
        client.wants_input = reading;
        if client.receiving && !reading {
            ring.stop_receiving(number);
        }
        self.unsettled.push(number);
    }

    pub fn close(&mut self, id: SocketId, ring: &mut Ring) {
        let client = &mut self.clients[id.0];
        client.connection = None;
        if client.sending {
            // This fails the send, however full the socket is.
            let _ = client.socket.shutdown(Shutdown::Both);
        }
        self.set_reading(id, false, ring);
    }

    /// Starts the reads that are wanted, and drops closed sockets that the ring has let go of.
    #[inline]
    pub fn settle(&mut self, ring: &mut Ring) {
        for number in self.unsettled.drain(..) {
            let Some(client) = self.clients.get_mut(number).filter(|client| !client.receiving)
            else {
                continue;
            };
            if client.wants_input && !client.input_ended {
                client.receiving = true;
                ring.receive(number, &client.socket);
            } else if client.connection.is_none() && !client.sending {
                self.clients.remove(number);
            }
        }
    }
}
