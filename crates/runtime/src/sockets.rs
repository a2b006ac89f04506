//! One core's client sockets, and which operations each has in the ring.

use std::io;
use std::net::Shutdown;

use slab::Slab;
use slotwise_engine::{Connection, Core, Peer, SocketId};
use slotwise_resp::Reply;
use socket2::Socket;

use crate::ring::Ring;
use crate::tls::{Greeted, Secured, SpareBuffers};

/// A multishot read cannot be aimed at an argument's buffer, and is slow to stop. So after a long
/// argument a socket is read one operation at a time, until this many have brought no other.
const SINGLE_READS: u8 = 8;

struct Client {
    socket: Socket,
    tls: Option<Box<Secured>>,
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

    /// Gives the engine the plain text of a TLS client's records.
    fn decrypt(&mut self, records: &[u8], connection: Connection, core: &mut Core) {
        let Some(tls) = self.tls.as_mut().filter(|_| !self.input_ended) else { return };
        match tls.session.open(records, |plain| core.received(connection, plain)) {
            Ok(false) => return,
            Ok(true) => core.input_ended(connection),
            Err(error) => {
                log::debug!("Closing a TLS client: {error}");
                core.broken(connection);
            }
        }
        self.input_ended = true;
    }

    fn start_reading(&mut self, number: usize, ring: &mut Ring, core: &mut Core) {
        self.receiving = true;
        if self.tls.is_some() {
            return ring.receive(number, &self.socket);
        }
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
    spare_buffers: SpareBuffers,
}

impl Sockets {
    pub fn add(&mut self, socket: Socket, tls: Option<Box<Greeted>>, peer: Peer, core: &mut Core) {
        let connection = core.connect(SocketId(self.clients.vacant_key()), peer);
        let (input_ended, receiving, sending, single_reads_left) = Default::default();
        let mut client = Client {
            socket,
            tls: None,
            connection: Some(connection),
            wants_input: true,
            input_ended,
            receiving,
            sending,
            single_reads_left,
        };
        if let Some(Greeted { session, input }) = tls.map(|greeted| *greeted) {
            client.tls = Some(Box::new(Secured::new(session)));
            if !input.is_empty() {
                core.received(connection, &input);
            }
            // The end of the input may have come with the handshake too.
            client.decrypt(&[], connection, core);
        }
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
            Ok(bytes) if client.tls.is_some() => return client.decrypt(bytes, connection, core),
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
        mut bytes: io::Result<usize>,
        mut finished: Option<Reply>,
        ring: &mut Ring,
        core: &mut Core,
    ) {
        let client = &mut self.clients[number];
        client.sending = finished.is_none();
        let Some(connection) = client.connection else { return self.unsettled.push(number) };
        if let Some(tls) = &mut client.tls {
            // The engine counts plain text, so it hears only of whole slices.
            let Some(records) = finished.take() else { return };
            self.spare_buffers.give_back(records);
            bytes = bytes.map(|_| tls.slice_sent());
            match bytes.is_ok().then(|| tls.go_on(&mut self.spare_buffers)).flatten() {
                Some(records) => ring.send(number, &client.socket, records),
                None => finished = Some(tls.finish()),
            }
            client.sending = finished.is_none();
        }
        match bytes {
            Ok(bytes) => core.sent(connection, bytes),
            Err(_) => core.broken(connection),
        }
        if let Some(output) = finished {
            core.send_finished(connection, output);
        }
    }

    #[inline]
    pub fn send(&mut self, SocketId(number): SocketId, mut output: Reply, ring: &mut Ring) {
        let client = &mut self.clients[number];
        client.sending = true;
        if let Some(tls) = &mut client.tls {
            output = tls.begin(output, &mut self.spare_buffers);
        }
        ring.send(number, &client.socket, output);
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
        } else if let Some(tls) = &mut client.tls {
            tls.session.say_goodbye(&client.socket);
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
