//! TLS.

mod bus;
mod certificates;
mod handshakes;
mod settings;
mod traffic;

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};
use slotwise_testkit::certificates::Certificates;
use slotwise_testkit::{Client, PATIENCE, Port, Server, Value};

/// A server with both a plain port and a TLS one.
struct Site {
    files: Certificates,
    server: Server,
    port: Port,
}

/// The command that starts a server with TLS on `port`. `flags` override the usual ones.
fn command(files: &Certificates, port: &Port, flags: &[&str]) -> Command {
    let mut command = Command::new(super::PROGRAM);
    command.args(["--shards", "2", "--tls-port", &port.address().port().to_string()]);
    command.args(files.flags("server")).args(flags);
    command
}

impl Site {
    fn start(flags: &[&str]) -> Self {
        let (files, port) = (Certificates::usual(), Port::reserve().unwrap());
        let server = Server::spawn(&mut command(&files, &port, flags)).unwrap().ready().unwrap();
        Self { files, server, port }
    }

    fn address(&self) -> SocketAddr {
        self.port.address()
    }

    fn client(&self) -> Client {
        Tls::connect(self.address(), &config(&self.files, Some("client"))).into_client()
    }

    /// Whether a client with this certificate is served, which must not depend on the version.
    #[track_caller]
    fn admits(&self, name: Option<&str>) -> bool {
        let [new, old] = [&rustls::version::TLS13, &rustls::version::TLS12].map(|version| {
            Tls::connect(self.address(), &config_for(&self.files, name, &[version])).is_served()
        });
        assert_eq!(new, old, "TLS 1.3 and 1.2 differ over {name:?}");
        new
    }

    /// CONFIG SET, through the plain port.
    fn set(&self, pairs: &[&str]) -> Value {
        self.server.client().try_call(&[&["CONFIG", "SET"], pairs].concat()).unwrap()
    }

    #[track_caller]
    fn set_file(&self, setting: &str, file: &str) {
        assert_eq!(self.set(&[setting, &self.files.path(file)]), Value::ok());
    }
}

/// A client's settings: it trusts `ca`, and shows the certificate `name`.
fn config(files: &Certificates, name: Option<&str>) -> Arc<ClientConfig> {
    config_for(files, name, rustls::ALL_VERSIONS)
}

fn config_for(
    files: &Certificates,
    name: Option<&str>,
    versions: &[&'static SupportedProtocolVersion],
) -> Arc<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(chain(files, "ca"));
    #[expect(deprecated, reason = "it lacks post-quantum key exchange, as does the server")]
    let builder = ClientConfig::builder_with_protocol_versions(versions);
    let keys = builder.crypto_provider().key_provider;
    let builder = builder.with_root_certificates(roots);
    let Some(name) = name else { return builder.with_no_client_auth().into() };
    let key = PrivateKeyDer::from_pem_file(files.path(&format!("{name}.key"))).unwrap();
    let identity = CertifiedKey::new(chain(files, name), keys.load_private_key(key).unwrap());
    builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))).into()
}

fn chain(files: &Certificates, name: &str) -> Vec<CertificateDer<'static>> {
    let found = CertificateDer::pem_file_iter(files.path(&format!("{name}.crt"))).unwrap();
    found.map(Result::unwrap).collect()
}

struct Tls(StreamOwned<ClientConnection, TcpStream>);

impl Tls {
    /// The handshake comes with the first read or write.
    fn connect(address: SocketAddr, config: &Arc<ClientConfig>) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let session = ClientConnection::new(config.clone(), address.ip().into()).unwrap();
        Self(StreamOwned::new(session, socket))
    }

    fn is_served(&mut self) -> bool {
        let mut reply = [0; 7];
        let outcome = self.write_all(b"PING\r\n").and_then(|()| self.read_exact(&mut reply));
        outcome.is_ok() && reply == *b"+PONG\r\n"
    }

    fn into_client(self) -> Client {
        Client::over(self).unwrap()
    }
}

impl Read for Tls {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Tls {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl AsFd for Tls {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.sock.as_fd()
    }
}
