//! The load's side of TLS.

use std::io::{BufRead, Write};
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

pub struct Tls {
    pub session: ClientConnection,
    /// The records of the batch in flight.
    records: Vec<u8>,
}

impl Tls {
    /// A session that has yet to shake hands with a server whose certificate `authority` signed.
    pub fn new(authority: &Path, server: IpAddr) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(authority)?)?;
        #[expect(deprecated, reason = "post-quantum key exchange does not bear on throughput")]
        let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        let mut session = ClientConnection::new(Arc::new(config), server.into())?;
        session.set_buffer_limit(None);
        Ok(Self { session, records: Vec::new() })
    }

    pub fn seal<'a>(&mut self, pieces: impl Iterator<Item = &'a [u8]>) -> &[u8] {
        for piece in pieces {
            self.session.writer().write_all(piece).expect("its buffer has no limit");
        }
        self.records.clear();
        while self.session.wants_write() {
            self.session.write_tls(&mut self.records).expect("a vector takes everything");
        }
        &self.records
    }

    /// Gives `received` the plain text of the records that `bytes` complete.
    pub fn open(
        &mut self,
        mut bytes: &[u8],
        mut received: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while self.session.read_tls(&mut bytes)? > 0 {
            self.session.process_new_packets()?;
            let mut reader = self.session.reader();
            while let Ok(plain @ [_, ..]) = reader.fill_buf() {
                let len = plain.len();
                received(plain)?;
                reader.consume(len);
            }
            // One more read would look like the end of the connection.
            if bytes.is_empty() {
                break;
            }
        }
        Ok(())
    }
}
