//! Ports of the control executor's own.

use std::io;
use std::net::Shutdown;
use std::time::Duration;

use glommio::net::TcpListener;
use slotwise_config::Settings;

use super::{Stream, adopt};
use crate::StartError;
use crate::listen::{self, listen_on};

/// How long accepting rests after it has failed, as it does when descriptors run out.
const ACCEPT_REST: Duration = Duration::from_millis(100);

/// Listens at `port` on each `bind` address. It may block, so call it before the work goes to the
/// control executor. An error advises changing `setting`.
pub fn listen(settings: &Settings, port: u16, setting: &str) -> Result<Vec<Port>, StartError> {
    Ok(listen_on(settings, port, setting)?.into_iter().map(Port).collect())
}

/// A listening socket on its way to the control executor.
pub struct Port(listen::Listener);

impl Port {
    /// Call it on the control executor.
    pub fn open(self) -> io::Result<Listener> {
        Ok(Listener { inner: adopt::listener(self.0.socket.try_clone()?), port: self })
    }
}

/// Stops listening when it is dropped.
pub struct Listener {
    inner: TcpListener,
    port: Port,
}

impl Listener {
    /// The next connection; failures are logged and waited out. With `tls`, the handshake is part
    /// of the stream's first read or write, so a slow peer holds up nobody else.
    ///
    /// Dropping the future may lose a connection, so drop it only with the listener.
    pub async fn accept(&self, tls: bool, settings: &Settings) -> Stream {
        let mut is_failing = false;
        loop {
            match self.inner.accept().await {
                // A connection that cannot be set up has gone already.
                Ok(tcp) => {
                    if let Ok(stream) = Stream::accepted(tcp, tls, settings) {
                        return stream;
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        log::warn!("Cannot accept connections on {} for now: {error}", self.port.0);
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
        let _ = self.port.0.socket.shutdown(Shutdown::Both);
    }
}
