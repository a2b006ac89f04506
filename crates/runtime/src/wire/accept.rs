//! Ports that are served on an executor of glommio's, rather than by the cores.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, future};

use glommio::net::{TcpListener, TcpStream};
use slotwise_config::Settings;
use slotwise_engine::Shared;

use super::Stream;
use crate::listen::{self, listen_on};
use crate::tls::Context;
use crate::{StartError, adopt};

/// How long accepting rests after it has failed, as it does when descriptors run out.
const ACCEPT_REST: Duration = Duration::from_millis(100);

/// Listens at `port` on each `bind` address. It may block, so call it before the work goes to the
/// control executor. An error advises changing `setting`.
pub fn listen(settings: &Settings, port: u16, setting: &str) -> Result<Vec<Port>, StartError> {
    Ok(listen_on(settings, port, setting)?.into_iter().map(|bound| Port(bound.into())).collect())
}

/// A listening socket on its way to an executor. Clones are the same socket.
#[derive(Clone)]
pub struct Port(Arc<listen::Listener>);

impl Port {
    /// Call it on the executor.
    pub fn open(self) -> io::Result<Listener> {
        Ok(Listener { inner: adopt::listener(self.0.socket.try_clone()?), port: self })
    }

    /// Stops listening, from any thread.
    pub fn close(&self) {
        self.0.close();
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// Stops listening when it is dropped.
pub struct Listener {
    inner: TcpListener,
    port: Port,
}

impl Listener {
    /// The next connection; failures are logged and waited out. If `is_tls` holds for the settings
    /// as they are when it comes, the peer must show a certificate. The handshake is part of the
    /// stream's first read or write, so a slow peer holds up nobody else.
    ///
    /// Dropping the future may lose a connection, so drop it only with the listener.
    pub async fn accept(&self, shared: &Shared, is_tls: fn(&Settings) -> bool) -> Stream {
        while let Some(tcp) = self.next().await {
            let settings = shared.settings();
            let session = is_tls(&settings).then(|| Context::current()?.greet_node()).transpose();
            // A connection that cannot be set up has gone already.
            if let Ok(stream) = session.and_then(|session| Stream::new(tcp, session, &settings)) {
                return stream;
            }
        }
        future::pending().await
    }

    /// The next connection as it comes, or `None` once the port is closed.
    pub async fn next(&self) -> Option<TcpStream> {
        let mut is_failing = false;
        loop {
            match self.inner.accept().await.map_err(io::Error::from) {
                Ok(tcp) => return Some(tcp),
                Err(error) if error.kind() == ErrorKind::InvalidInput => return None,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        log::warn!("Cannot accept connections on {} for now: {error}", self.port);
                    }
                    glommio::timer::sleep(ACCEPT_REST).await;
                }
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The ring may refer to the socket a while longer.
        self.port.close();
    }
}
