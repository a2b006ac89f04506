//! Which peers are trusted. As in Redis, the chain must lead to a trusted authority, and the host
//! name is not checked.
//!
//! webpki builds and checks the chain. It turns down two kinds of certificate that `openssl` makes
//! by default and OpenSSL accepts from a peer: version 1, and those marked as authorities. So it is
//! shown the peer's certificate without either trait, while the signature is checked on the bytes
//! that were really signed.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, TrustAnchor, UnixTime,
};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage, RawPublicKeyEntity, VerifiedPath};

use super::certificate::{Certificate, Role};

#[derive(Clone, Debug)]
pub(super) struct Trust {
    /// The trusted certificates, and each as webpki takes it.
    certificates: Vec<CertificateDer<'static>>,
    anchors: Vec<TrustAnchor<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
    needs_certificate: bool,
}

impl Trust {
    pub fn new(algorithms: WebPkiSupportedAlgorithms) -> Self {
        Self { certificates: Vec::new(), anchors: Vec::new(), algorithms, needs_certificate: true }
    }

    pub fn add(&mut self, certificate: CertificateDer<'static>) -> Result<(), webpki::Error> {
        self.anchors.push(webpki::anchor_from_trusted_cert(&certificate)?.to_owned());
        self.certificates.push(certificate);
        Ok(())
    }

    /// The same, but a client may show no certificate at all.
    pub fn optional(&self) -> Self {
        Self { needs_certificate: false, ..self.clone() }
    }

    fn check_chain(
        &self,
        role: Role,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let leaf = parse(shown)?;
        if !leaf.suits(role) {
            return Err(CertificateError::InvalidPurpose.into());
        }
        let (body, whole) = leaf.as_plain_leaf().or(Err(CertificateError::BadEncoding))?;
        let stand_in = |&algorithm| StandIn { algorithm, shown: &body, signed: leaf.body };
        let algorithms: Vec<StandIn<'_>> = self.algorithms.all.iter().map(stand_in).collect();
        let algorithms: Vec<_> = algorithms.iter().map(|algorithm| algorithm as _).collect();
        let usage = match role {
            Role::Client => KeyUsage::client_auth(),
            Role::Server => KeyUsage::server_auth(),
        };
        // webpki takes an anchor on trust, whatever its dates and limits.
        let check_anchor = |path: &VerifiedPath<'_>| {
            let depth = path.intermediate_certificates().count();
            let vouches = |der: &CertificateDer<'_>| {
                parse(der).is_ok_and(|authority| {
                    authority.validity.contains(&now.as_secs())
                        && (der == shown && depth == 0 || authority.may_issue(role, depth))
                })
            };
            let mut trusted = self.anchors.iter().zip(&self.certificates);
            let is_sound = trusted.any(|(anchor, der)| anchor == path.anchor() && vouches(der));
            is_sound.then_some(()).ok_or(webpki::Error::UnknownIssuer)
        };
        let whole = CertificateDer::from(whole);
        let plain = EndEntityCert::try_from(&whole).map_err(explain)?;
        let (anchors, check) = (&self.anchors, Some(&check_anchor as _));
        let path =
            plain.verify_for_usage(&algorithms, anchors, intermediates, now, usage, None, check);
        path.map(drop).map_err(explain)
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<Certificate<'a>, CertificateError> {
    Certificate::parse(der).or(Err(CertificateError::BadEncoding))
}

/// The error decides which alert the peer gets.
fn explain(error: webpki::Error) -> Error {
    use webpki::Error::*;
    Error::InvalidCertificate(match error {
        UnknownIssuer => CertificateError::UnknownIssuer,
        CertExpired { .. } | InvalidCertValidity => CertificateError::Expired,
        CertNotValidYet { .. } => CertificateError::NotValidYet,
        InvalidSignatureForPublicKey => CertificateError::BadSignature,
        RequiredEkuNotFoundContext(_) => CertificateError::InvalidPurpose,
        other => CertificateError::Other(OtherError(std::sync::Arc::new(other))),
    })
}

/// An algorithm that, asked about a signature on `shown`, checks it on `signed`.
#[derive(Debug)]
struct StandIn<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    shown: &'a [u8],
    signed: &'a [u8],
}

impl SignatureVerificationAlgorithm for StandIn<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        // No intermediate can pass for `shown`, which lacks the mark of an authority.
        let message = if message == self.shown { self.signed } else { message };
        self.algorithm.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}

/// The methods that the two verifiers have alike.
macro_rules! handshake_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            shown: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = SubjectPublicKeyInfoDer::from(parse(shown)?.public_key);
            let key = RawPublicKeyEntity::try_from(&key).map_err(explain)?;
            (self.algorithms.mapping.iter())
                .filter(|(scheme, _)| *scheme == signed.scheme)
                .flat_map(|(_, algorithms)| *algorithms)
                .any(|&way| key.verify_signature(way, message, signed.signature()).is_ok())
                .then(HandshakeSignatureValid::assertion)
                .ok_or(CertificateError::BadSignature.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            shown: &CertificateDer<'_>,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = parse(shown)?.public_key.into();
            verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ClientCertVerifier for Trust {
    fn client_auth_mandatory(&self) -> bool {
        self.needs_certificate
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_chain(Role::Client, shown, intermediates, now)?;
        Ok(ClientCertVerified::assertion())
    }

    handshake_signatures!();
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_chain(Role::Server, shown, intermediates, now)?;
        Ok(ServerCertVerified::assertion())
    }

    handshake_signatures!();
}
