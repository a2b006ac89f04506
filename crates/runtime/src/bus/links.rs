//! A task for each of the bus's links, which moves its bytes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flume::{Receiver, Sender};
use futures_lite::future::or;
use glommio::task::JoinHandle;
use slotwise_cluster::{Action, LinkId};
use slotwise_engine::Shared;

use crate::wire::{self, Port, Stream};

const READ_BYTES: usize = 16 << 10;
/// Short packets are joined into writes of about this size.
const WRITE_BYTES: usize = 64 << 10;
/// How often a link asks again whether there is room for more messages.
const INBOX_REST: Duration = Duration::from_millis(1);

pub(super) struct Links {
    shared: Arc<Shared>,
    open: RefCell<HashMap<LinkId, Link>>,
}

struct Link {
    /// The bus itself limits what waits here.
    queue: Sender<Bytes>,
    task: JoinHandle<()>,
}

impl Links {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, open: RefCell::default() }
    }

    pub fn perform(self: &Rc<Self>, action: Action) {
        match action {
            Action::Dial { link, host, port } => {
                let shared = self.shared.clone();
                // The bus gives up on it when that is due.
                self.start(link, async move {
                    let settings = shared.settings();
                    let dial =
                        wire::dial(&host, port, settings.tls_cluster, Duration::MAX, &settings);
                    dial.await.inspect(|_| shared.with_bus(|bus| bus.connected(link)))
                });
            }
            Action::Send(link, packet) => {
                self.open.borrow().get(&link).map(|link| link.queue.send(packet));
            }
            Action::Close(link) => {
                let open = self.open.borrow_mut().remove(&link);
                open.inspect(|link| link.task.cancel());
            }
        }
    }

    pub async fn accept_on(self: Rc<Self>, port: Port) {
        let listener = match port.open() {
            Ok(listener) => listener,
            Err(error) => return log::warn!("The cluster bus cannot accept connections: {error}"),
        };
        let ip = |address: SocketAddr| address.ip().to_canonical().to_string();
        loop {
            let stream = listener.accept(&self.shared, |settings| settings.tls_cluster).await;
            let (far, near) = (ip(stream.peer_addr()), ip(stream.local_addr()));
            self.start(self.shared.with_bus(|bus| bus.accepted(far, near)), async { Ok(stream) });
        }
    }

    fn start(
        self: &Rc<Self>,
        link: LinkId,
        made: impl Future<Output = io::Result<Stream>> + 'static,
    ) {
        let (links, (queue, packets)) = (self.clone(), flume::unbounded());
        let task = glommio::spawn_local(async move {
            // A new task runs at once, and this one must be listed before it can end.
            futures_lite::future::yield_now().await;
            let served = async {
                let stream = Open(made.await?);
                or(links.read(link, &stream.0), links.write(link, &stream.0, packets)).await
            };
            if let Err(error) = served.await {
                log::debug!("A link of the cluster bus has ended: {error}");
            }
            links.open.borrow_mut().remove(&link);
            links.shared.with_bus(|bus| bus.closed(link));
        });
        self.open.borrow_mut().insert(link, Link { queue, task: task.detach() });
    }

    async fn read(&self, link: LinkId, stream: &Stream) -> io::Result<()> {
        let mut buffer = vec![0; READ_BYTES];
        while let len @ 1.. = stream.read(&mut buffer).await? {
            self.shared.with_bus(|bus| bus.received(link, &buffer[..len]));
            while self.shared.is_bus_inbox_full() {
                glommio::timer::sleep(INBOX_REST).await;
            }
        }
        Ok(())
    }

    async fn write(&self, link: LinkId, stream: &Stream, queue: Receiver<Bytes>) -> io::Result<()> {
        while let Ok(first) = queue.recv_async().await {
            let (mut joined, mut last) = (Vec::new(), first);
            while joined.len() + last.len() < WRITE_BYTES
                && let Ok(next) = queue.try_recv()
            {
                joined.extend_from_slice(&std::mem::replace(&mut last, next));
            }
            stream.write_all(&joined).await?;
            stream.write_all(&last).await?;
            self.shared.with_bus(|bus| bus.sent(link, joined.len() + last.len()));
        }
        Ok(())
    }
}

/// Ends the connection when its task does, though the ring may still refer to the socket.
struct Open(Stream);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.shutdown();
    }
}
