//! `tls-port`: its listeners, the handshakes under way, and changes to the `tls-*` settings.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use bytes::BytesMut;
use flume::Sender;
use futures_lite::future::or;
use glommio::net::TcpStream;
use slotwise_config::Settings;
use slotwise_engine::{CorePorts, Shared};

use super::{Context, Session};
use crate::control::Control;
use crate::process::Process;
use crate::wire::{self, Port, Stream};

/// A lower `timeout` applies instead.
const MAX_HANDSHAKE_SECONDS: u64 = 30;
/// Handshakes take the room that `maxclients` leaves, or this much, so that a full server can
/// still say that it is. Beyond that, a new one pushes out the oldest.
const MIN_ROOM_FOR_HANDSHAKES: usize = 8;

/// A client that has finished its handshake, on its way to a core.
pub(crate) struct Greeted {
    pub session: Session,
    /// What came right behind the handshake.
    pub input: BytesMut,
}

#[derive(Default)]
pub(crate) struct Door {
    server: OnceLock<(Arc<Process>, Arc<Shared>)>,
    /// Started with the first port, so that a server without one has no such thread.
    executor: OnceLock<Control>,
    ports: Mutex<Vec<Port>>,
}

/// New settings that are known to work. Dropping it changes nothing.
#[derive(Default)]
pub(crate) struct Change {
    context: Option<Context>,
    ports: Option<Vec<Port>>,
}

/// The handshakes under way, numbered as they began. Dropping a sender ends one.
#[derive(Default)]
struct Handshakes {
    begun: u64,
    under_way: BTreeMap<u64, Sender<()>>,
}

thread_local! {
    static HANDSHAKES: RefCell<Handshakes> = RefCell::default();
}

impl Door {
    pub fn start(&self, process: &Arc<Process>, shared: &Arc<Shared>) -> Result<(), String> {
        let (process, shared) = self.server.get_or_init(|| (process.clone(), shared.clone()));
        let settings = shared.settings();
        let context =
            Context::is_needed(&settings).then(|| Context::load(&settings)).transpose()?;
        self.apply(Change { context, ports: Some(self.bind(&settings, &process.control)?) });
        Ok(())
    }

    /// Readies a CONFIG SET of the settings that are `named`. Naming a file has it read again,
    /// though its path is the same. The errors are Redis's, so the cause goes to the log.
    pub fn prepare(
        &self,
        old: &Settings,
        new: &Settings,
        named: &[&'static str],
        control: &Control,
    ) -> Result<Change, (&'static str, String)> {
        let refuse = |name: &'static str, what: &str, cause: String| {
            log::warn!("CONFIG SET {name} failed: {cause}");
            (name, format!("Unable to {what}. Check server logs."))
        };
        let mut change = Change::default();
        let only_moves = |name: &str| name == "tls-port" && Context::is_needed(old);
        if let Some(name) = named.iter().find(|name| name.starts_with("tls-") && !only_moves(name))
            && Context::is_needed(new)
        {
            let refuse = |cause| refuse(name, "update TLS configuration", cause);
            change.context = Some(Context::load(new).map_err(refuse)?);
        }
        if new.tls_port != old.tls_port {
            if self.core_ports().is_some_and(CorePorts::are_any) {
                return Err(("tls-port", "it is fixed while cluster-enabled is cores".into()));
            }
            let refuse = |cause| refuse("tls-port", "listen on this port", cause);
            change.ports = Some(self.bind(new, control).map_err(refuse)?);
        }
        Ok(change)
    }

    pub fn apply(&self, Change { context, ports }: Change) {
        context.into_iter().for_each(Context::install);
        let Some(ports) = ports else { return };
        self.close();
        if let (Some(executor), Some(server)) = (self.executor.get(), self.server.get()) {
            for (port, (process, shared)) in ports.iter().map(|port| (port.clone(), server.clone()))
            {
                executor.spawn(move || admit(port, process, shared));
            }
        }
        *self.ports() = ports;
    }

    pub fn addresses(&self) -> Vec<String> {
        self.ports().iter().map(|port| format!("{port} (TLS)")).collect()
    }

    /// Stops listening. Clients that are connected stay.
    pub fn close(&self) {
        self.ports().drain(..).for_each(|port| port.close());
    }

    fn core_ports(&self) -> Option<CorePorts> {
        self.server.get().map(|(process, _)| process.core_ports)
    }

    fn ports(&self) -> MutexGuard<'_, Vec<Port>> {
        self.ports.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn bind(&self, settings: &Settings, control: &Control) -> Result<Vec<Port>, String> {
        let mut ports = wire::listen(settings, settings.tls_port, "tls-port")?;
        for port in self.core_ports().into_iter().flat_map(|cores| cores.all(true)) {
            ports.extend(wire::listen(settings, port, "cluster-core-port-base")?);
        }
        if !ports.is_empty() && self.executor.get().is_none() {
            // A thread started by a core would be pinned to that core's CPU.
            let (sender, started) = flume::bounded(1);
            control.spawn(move || async move { drop(sender.send(Control::start("tls"))) });
            let executor = started.recv().map_err(|error| error.to_string())??;
            self.executor.get_or_init(|| executor);
        }
        Ok(ports)
    }
}

/// Accepts until the port is closed.
async fn admit(port: Port, process: Arc<Process>, shared: Arc<Shared>) {
    let listener = match port.open() {
        Ok(listener) => listener,
        Err(error) => return log::warn!("Cannot accept TLS connections: {error}"),
    };
    while let Some(tcp) = listener.next().await {
        let settings = shared.settings();
        let clients = process.mailboxes.iter().map(|core| core.connections.load(Relaxed)).sum();
        let room = settings.maxclients.saturating_sub(clients).max(MIN_ROOM_FOR_HANDSHAKES);
        let (stay, leave) = flume::bounded(0);
        let number = HANDSHAKES.with_borrow_mut(|Handshakes { begun, under_way }| {
            while under_way.len() >= room {
                under_way.pop_first();
            }
            *begun += 1;
            under_way.insert(*begun, stay);
            *begun
        });
        let process = process.clone();
        let task = async move {
            let pushed_out = async { leave.recv_async().await.unwrap_or_default() };
            or(pushed_out, greet(tcp, &settings, &process)).await;
            HANDSHAKES.with_borrow_mut(|handshakes| handshakes.under_way.remove(&number));
        };
        glommio::spawn_local(task).detach();
        // Those pushed out give up their descriptors before more are taken.
        glommio::executor().yield_task_queue_now().await;
    }
}

async fn greet(tcp: TcpStream, settings: &Settings, process: &Process) {
    let Ok(peer) = tcp.peer_addr() else { return };
    let seconds = match settings.timeout {
        0 => MAX_HANDSHAKE_SECONDS,
        seconds => seconds.min(MAX_HANDSHAKE_SECONDS),
    };
    let handshake = async {
        let stream = Stream::new(tcp, Some(Context::current()?.greet_client()?), settings)?;
        stream.hand_over().await
    };
    let outcome: io::Result<_> = wire::within(Duration::from_secs(seconds), handshake).await;
    match outcome {
        Ok((socket, greeted)) => process.assign(socket, Some(Box::new(greeted))),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            log::warn!("The TLS handshake of {peer} failed: {error}");
        }
        // Health checks connect and leave.
        Err(error) => log::debug!("{peer} did not finish its TLS handshake: {error}"),
    }
}
