//! What the `tls-*` settings and their files come to. A connection keeps the one it began with.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{ServerName, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{NoClientAuth, NoServerSessionStorage};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ClientConnection, ServerConfig, ServerConnection};
use slotwise_config::Settings;

use super::certificate::Certificate;
use super::resumption::SessionCache;
use super::trust::Trust;
use super::{Session, ciphers, pem};

static CURRENT: RwLock<Option<Arc<Context>>> = RwLock::new(None);

pub(crate) struct Context {
    for_clients: Arc<ServerConfig>,
    /// Another node must show a certificate, whatever `tls-auth-clients` says.
    for_nodes: Arc<ServerConfig>,
    outgoing: Arc<ClientConfig>,
}

impl Context {
    /// Whether anything uses TLS. Until then its other settings are not looked at.
    pub fn is_needed(settings: &Settings) -> bool {
        settings.tls_port != 0 || settings.tls_replication || settings.tls_cluster
    }

    /// Reads the files. An error names the setting at fault.
    pub fn load(settings: &Settings) -> Result<Self, String> {
        let text = |list: &Option<Vec<u8>>| Some(String::from_utf8_lossy(list.as_ref()?).into());
        let [protocols, tls12, tls13]: [Option<String>; 3] =
            [&settings.tls_protocols, &settings.tls_ciphers, &settings.tls_ciphersuites].map(text);
        let blame = |name| move |reason| format!("cannot use {name}: {reason}");
        let versions =
            ciphers::versions(&protocols.unwrap_or_default()).map_err(blame("tls-protocols"))?;
        let mut cipher_suites = Vec::new();
        if versions.contains(&&TLS13) {
            cipher_suites
                .extend(ciphers::for_tls13(tls13.as_deref()).map_err(blame("tls-ciphersuites"))?);
        }
        if versions.contains(&&TLS12) {
            cipher_suites
                .extend(ciphers::for_tls12(tls12.as_deref()).map_err(blame("tls-ciphers"))?);
        }
        #[expect(deprecated, reason = "it lacks post-quantum key exchange, as docs/tls.md says")]
        let provider =
            Arc::new(CryptoProvider { cipher_suites, ..rustls::crypto::ring::default_provider() });

        let (own, outgoing) = identities(settings, &provider)?;
        let trust = Arc::new(authorities(settings, &provider)?);
        let server = |verifier: Arc<dyn ClientCertVerifier>, caches: bool| {
            let mut config = (ServerConfig::builder_with_provider(provider.clone()))
                .with_protocol_versions(&versions)
                .map_err(|error| error.to_string())?
                .with_client_cert_verifier(verifier)
                .with_cert_resolver(own.clone());
            config.ignore_client_order = settings.tls_prefer_server_ciphers;
            let lifetime = Duration::from_secs(settings.tls_session_cache_timeout);
            config.session_storage = match caches {
                true => Arc::new(SessionCache::new(settings.tls_session_cache_size, lifetime)),
                false => Arc::new(NoServerSessionStorage {}),
            };
            config.send_tls13_tickets = caches.into();
            Ok::<_, String>(Arc::new(config))
        };
        let clients: Arc<dyn ClientCertVerifier> = match settings.tls_auth_clients {
            "no" => Arc::new(NoClientAuth),
            "optional" => Arc::new(trust.optional()),
            _ => trust.clone(),
        };
        let mut outgoing = (ClientConfig::builder_with_provider(provider.clone()))
            .with_protocol_versions(&versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(trust.clone())
            .with_client_cert_resolver(outgoing);
        outgoing.resumption = Resumption::disabled();
        Ok(Self {
            for_clients: server(clients, settings.tls_session_caching)?,
            for_nodes: server(trust, false)?,
            outgoing: Arc::new(outgoing),
        })
    }

    /// Makes it the one for new connections.
    pub fn install(self) {
        *CURRENT.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(self));
    }

    pub fn current() -> io::Result<Arc<Self>> {
        let current = CURRENT.read().unwrap_or_else(PoisonError::into_inner).clone();
        current.ok_or_else(|| io::Error::other("TLS is not configured"))
    }

    pub fn greet_client(&self) -> io::Result<Session> {
        Session::new(ServerConnection::new(self.for_clients.clone()))
    }

    pub fn greet_node(&self) -> io::Result<Session> {
        Session::new(ServerConnection::new(self.for_nodes.clone()))
    }

    /// A session with `host` at `address`. The name is sent, for proxies that route by it.
    pub fn call(&self, host: &str, address: IpAddr) -> io::Result<Session> {
        let name = ServerName::try_from(host.to_owned()).unwrap_or(address.into());
        Session::new(ClientConnection::new(self.outgoing.clone(), name))
    }
}

fn at_fault(setting: &str, path: &Path, reason: impl AsRef<str>) -> String {
    format!("cannot use {setting} {path:?}: {}", reason.as_ref())
}

type Identity = Arc<SingleCertAndKey>;

/// What the server shows to those that call it, and to those that it calls.
fn identities(
    settings: &Settings,
    provider: &CryptoProvider,
) -> Result<(Identity, Identity), String> {
    let (Some(chain), Some(key)) = (&settings.tls_cert_file, &settings.tls_key_file) else {
        return Err("TLS needs both tls-cert-file and tls-key-file".into());
    };
    let own = identity("tls", chain, key, settings.tls_key_file_pass.as_deref(), provider)?;
    let (Some(chain), Some(key)) = (&settings.tls_client_cert_file, &settings.tls_client_key_file)
    else {
        return Ok((own.clone(), own));
    };
    let pass = settings.tls_client_key_file_pass.as_deref();
    Ok((own, identity("tls-client", chain, key, pass, provider)?))
}

/// `prefix` is that of the two settings' names.
fn identity(
    prefix: &str,
    chain_file: &Path,
    key_file: &Path,
    pass: Option<&[u8]>,
    provider: &CryptoProvider,
) -> Result<Identity, String> {
    let bad_chain = |reason: String| at_fault(&format!("{prefix}-cert-file"), chain_file, reason);
    let bad_key = |reason: String| at_fault(&format!("{prefix}-key-file"), key_file, reason);
    let chain = pem::certificates(chain_file).map_err(bad_chain)?;
    let leaf = Certificate::parse(&chain[0]).map_err(|error| bad_chain(error.to_string()))?;
    let key = pem::key(key_file, pass).map_err(bad_key)?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        bad_key("it must be RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519".into())
    })?;
    if key.public_key().is_some_and(|public| *public != *leaf.public_key) {
        return Err(bad_key(format!(
            "it is not the key of the first certificate in {chain_file:?}"
        )));
    }
    if !leaf.validity.contains(&UnixTime::now().as_secs()) {
        log::warn!("The certificate in {chain_file:?} has expired, or is not valid yet");
    }
    Ok(Arc::new(CertifiedKey::new(chain, key).into()))
}

fn authorities(settings: &Settings, provider: &CryptoProvider) -> Result<Trust, String> {
    let mut files: Vec<(&str, PathBuf)> =
        settings.tls_ca_cert_file.iter().map(|file| ("tls-ca-cert-file", file.clone())).collect();
    if let Some(directory) = &settings.tls_ca_cert_dir {
        let bad = |reason: String| at_fault("tls-ca-cert-dir", directory, reason);
        let hashed = pem::hashed_files(directory).map_err(bad)?;
        files.extend(hashed.into_iter().map(|file| ("tls-ca-cert-dir", file)));
        if files.is_empty() {
            return Err(bad("it has no hashed names; run `openssl rehash` on it".into()));
        }
    }
    let checks_peers =
        settings.tls_auth_clients != "no" || settings.tls_replication || settings.tls_cluster;
    if files.is_empty() && checks_peers {
        return Err("tls-auth-clients, tls-replication and tls-cluster need tls-ca-cert-file or \
                    tls-ca-cert-dir"
            .into());
    }
    let mut trust = Trust::new(provider.signature_verification_algorithms);
    for (setting, file) in files {
        let bad = |reason: String| at_fault(setting, &file, reason);
        for certificate in pem::certificates(&file).map_err(bad)? {
            trust
                .add(certificate)
                .map_err(|error| bad(format!("a certificate is bad: {error}")))?;
        }
    }
    Ok(trust)
}
