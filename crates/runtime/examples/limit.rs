//! The fastest that a server on these sockets could be: one core's ring, which answers each
//! request of a known length with the same reply, and parses nothing. The benchmark runs it.

#[expect(dead_code, reason = "it needs only a part of what a core does")]
#[path = "../src/ring.rs"]
mod ring;

use std::error::Error;
use std::net::{Ipv4Addr, TcpListener};

use ring::{Event, Ring};
use slab::Slab;
use slotwise_resp::Reply;
use socket2::Socket;

/// A GET of a 16-byte key, and the value that it finds.
const REQUEST_LEN: usize = "*2\r\n$3\r\nGET\r\n$16\r\n\r\n".len() + 16;
const VALUE: [u8; 32] = [b'v'; 32];

struct Client {
    socket: Socket,
    /// The bytes that are not answered yet. A greeting of any length counts as one request.
    unanswered: Option<usize>,
    /// Absent while it is being sent.
    output: Option<Reply>,
    is_receiving: bool,
    has_left: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    let port = std::env::args().skip_while(|word| word != "--port").nth(1).ok_or("give --port")?;
    let listener = Socket::from(TcpListener::bind((Ipv4Addr::LOCALHOST, port.parse()?))?);
    let (mut ring, mut clients, mut touched) = (Ring::new(1)?, Slab::<Client>::new(), Vec::new());
    ring.accept(0, &listener);
    loop {
        ring.enter(None);
        while let Some(event) = ring.next_event() {
            touched.extend(take(event, &mut clients)?);
        }
        for number in touched.drain(..) {
            let Some(client) = clients.get_mut(number) else { continue };
            if !client.has_left {
                client.serve(number, &mut ring);
            } else if client.output.is_some() {
                clients.remove(number);
            }
        }
    }
}

/// Returns the number of the client that it concerns.
fn take(event: Event<'_>, clients: &mut Slab<Client>) -> std::io::Result<Option<usize>> {
    Ok(match event {
        Event::Accepted { socket, .. } => {
            let (socket, output) = (socket?, Some(Reply::default()));
            socket.set_tcp_nodelay(true)?;
            let (unanswered, is_receiving, has_left) = Default::default();
            Some(clients.insert(Client { socket, unanswered, output, is_receiving, has_left }))
        }
        Event::Received { socket, bytes, more } => {
            let client = &mut clients[socket];
            client.is_receiving = more;
            match bytes {
                Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => {}
                Ok([]) | Err(_) => client.has_left = true,
                Ok(bytes) => {
                    client.unanswered =
                        Some(client.unanswered.map_or(REQUEST_LEN, |len| len + bytes.len()));
                }
            }
            Some(socket)
        }
        Event::Sent { socket, finished, .. } => {
            clients[socket].output = finished;
            Some(socket)
        }
        _ => None,
    })
}

impl Client {
    fn serve(&mut self, number: usize, ring: &mut Ring) {
        if !std::mem::replace(&mut self.is_receiving, true) {
            ring.receive(number, &self.socket);
        }
        if let Some(len @ REQUEST_LEN..) = &mut self.unanswered
            && let Some(mut output) = self.output.take()
        {
            output.clear(usize::MAX);
            (0..*len / REQUEST_LEN).for_each(|_| output.bulk(VALUE));
            *len %= REQUEST_LEN;
            ring.send(number, &self.socket, output);
        }
    }
}
