//! One core's client sockets, and which operations each has in the ring.

use std::io;
use std::net::Shutdown;

use slab::Slab;
use slotwise_engine::{Connection, Core, Peer, SocketId};
use slotwise_resp::Reply;
use socket2::Socket;

use crate::ring::Ring;

/// A multishot read cannot be aimed at an argument's buffer, and is slow to stop. So after a long
/// argument a socket is read one operation at a time, until this many have brought no other.
const SINGLE_READS: u8 = 8;

struct Client {
    socket: Socket,
    /// `None` once the engine has closed it; it goes when its operations are over.
    connection: Option<Connection>,
    wants_input: bool,
    input_ended: bool,
    receiving: bool,
    sending: bool,
    single_reads_left: u8,
}

impl Client {
    /// A read has failed, or with no error found the end of the input.
    fn got_nothing(&mut self, error: Option<io::Error>, connection: Connection, core: &mut Core) {
        match error.map(|error| error.raw_os_error()) {
            // The bytes wait in the socket, and the read starts again when it is wanted.
            Some(Some(libc::ENOBUFS | libc::ECANCELED)) => return,
            Some(_) => core.broken(connection),
            None => core.input_ended(connection),
        }
        self.input_ended = true;
    }

    fn start_reading(&mut self, number: usize, ring: &mut Ring, core: &mut Core) {
        self.receiving = true;
        if let Some(buffer) = self.connection.and_then(|connection| core.lend_buffer(connection)) {
            self.single_reads_left = SINGLE_READS;
            return ring.fill(number, &self.socket, buffer);
        }
        self.single_reads_left = self.single_reads_left.saturating_sub(1);
        match self.single_reads_left {
            0 => ring.receive(number, &self.socket),
            _ => ring.receive_once(number, &self.socket),
        }
    }
}

#[derive(Default)]
pub(crate) struct Sockets {
    clients: Slab<Client>,
    /// Those whose operations may need starting, or which may be done.
    unsettled: Vec<usize>,
    /// Those whose multishot read is to be stopped.
    interrupted: Vec<usize>,
}

impl Sockets {
    pub fn add(&mut self, socket: Socket, peer: Peer, core: &mut Core) {
        let connection = Some(core.connect(SocketId(self.clients.vacant_key()), peer));
        let (input_ended, receiving, sending, single_reads_left) = Default::default();
        let client = Client {
            socket,
            connection,
            wants_input: true,
            input_ended,
            receiving,
            sending,
            single_reads_left,
        };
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
            Ok([]) | Err(_) => return client.got_nothing(bytes.err(), connection, core),
            Ok(bytes) => core.received(connection, bytes),
        }
        if core.is_in_long_argument(connection)
            && std::mem::replace(&mut client.single_reads_left, SINGLE_READS) == 0
            && more
        {
            self.interrupted.push(number);
        }
    }

    pub fn filled(
        &mut self,
        number: usize,
        added: io::Result<usize>,
        buffer: Vec<u8>,
        core: &mut Core,
    ) {
        let client = &mut self.clients[number];
        client.receiving = false;
        self.unsettled.push(number);
        let Some(connection) = client.connection else { return };
        core.received_into(connection, buffer, *added.as_ref().unwrap_or(&0));
        if !matches!(added, Ok(1..)) {
            client.got_nothing(added.err(), connection, core);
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
    pub fn settle(&mut self, ring: &mut Ring, core: &mut Core) {
        self.interrupted.drain(..).for_each(|number| ring.stop_receiving(number));
        for number in self.unsettled.drain(..) {
            let Some(client) = self.clients.get_mut(number).filter(|client| !client.receiving)
            else {
                continue;
            };
            if client.wants_input && !client.input_ended {
                client.start_reading(number, ring, core);
            } else if client.connection.is_none() && !client.sending {
                self.clients.remove(number);
            }
        }
    }
}
