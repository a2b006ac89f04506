//! The fields of an X.509 certificate, of any version. Reading one proves nothing about it.

use std::ops::RangeInclusive;

use x509_cert::der::asn1::{AnyRef, BitStringRef, ObjectIdentifier as Oid};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, Encode, Reader, Result, SliceReader, Tag, TagNumber, Tagged};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage};
use x509_cert::ext::{Extension, Extensions};
use x509_cert::name::Name;
use x509_cert::time::Validity;

const COMMON_NAME: Oid = Oid::new_unwrap("2.5.4.3");
const NETSCAPE_TYPE: Oid = Oid::new_unwrap("2.16.840.1.113730.1.1");
const SERVER_AUTH: Oid = Oid::new_unwrap("1.3.6.1.5.5.7.3.1");
const CLIENT_AUTH: Oid = Oid::new_unwrap("1.3.6.1.5.5.7.3.2");

// Bits in the first byte of a key usage, and of a Netscape certificate type.
const SIGNS: u8 = 0x80;
const ENCIPHERS_KEYS: u8 = 0x20;
const AGREES_KEYS: u8 = 0x08;
const SIGNS_CERTIFICATES: u8 = 0x04;
const NETSCAPE_CLIENT: u8 = 0x80;
const NETSCAPE_SERVER: u8 = 0x40;

const VERSION: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber::N0 };
const EXTENSIONS: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber::N3 };
/// The encoding of the integer that stands for version 3.
const VERSION_3: [u8; 3] = [2, 1, 2];

/// The side of a connection that a certificate is shown for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Client,
    Server,
}

pub(super) struct Certificate<'a> {
    /// What the issuer signed.
    pub body: &'a [u8],
    pub public_key: &'a [u8],
    /// In seconds since the Unix epoch.
    pub validity: RangeInclusive<u64>,
    is_version_1: bool,
    /// The encoded fields from the serial number to the public key.
    fields: [&'a [u8]; 6],
    extensions: Extensions,
    /// The encoded algorithm and signature.
    signature: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Result<Self> {
        let whole = AnyRef::from_der(der)?.value();
        let body = SliceReader::new(whole)?.tlv_bytes()?;
        let mut reader = SliceReader::new(AnyRef::from_der(body)?.value())?;
        let is_version_1 = reader.peek_tag()? != VERSION;
        if !is_version_1 {
            reader.tlv_bytes()?;
        }
        let mut fields = [&[][..]; 6];
        for field in &mut fields {
            *field = reader.tlv_bytes()?;
        }
        let mut extensions = Extensions::new();
        while !reader.is_finished() {
            let field = AnyRef::decode(&mut reader)?;
            if field.tag() == EXTENSIONS {
                extensions.extend(Extensions::from_der(field.value())?);
            }
        }
        let [_, _, _, validity, _, public_key] = fields;
        let Validity { not_before, not_after } = Validity::from_der(validity)?;
        let validity =
            not_before.to_unix_duration().as_secs()..=not_after.to_unix_duration().as_secs();
        let signature = &whole[body.len()..];
        Ok(Self { body, public_key, validity, is_version_1, fields, extensions, signature })
    }

    /// The first in its subject, if that is UTF-8 or one of ASN.1's subsets of it.
    pub fn common_name(&self) -> Option<String> {
        let [.., subject, _] = self.fields;
        let subject = Name::from_der(subject).ok()?;
        let mut parts = subject.0.iter().flat_map(|part| part.0.iter());
        let name = &parts.find(|part| part.oid == COMMON_NAME)?.value;
        String::from_utf8(name.value().to_vec()).ok().filter(|_| name.tag() != Tag::BmpString)
    }

    fn extension(&self, id: Oid) -> Option<&[u8]> {
        let found = self.extensions.iter().find(|extension| extension.extn_id == id);
        found.map(|extension| extension.extn_value.as_bytes())
    }

    /// Whether an extension that is a set of bits is missing, or has any of `bits`.
    fn permits(&self, id: Oid, bits: u8) -> bool {
        self.extension(id).is_none_or(|value| {
            BitStringRef::from_der(value)
                .is_ok_and(|set| set.raw_bytes().first().is_some_and(|first| first & bits != 0))
        })
    }

    /// Whether its key usage and Netscape type let its holder take `role`.
    pub fn suits(&self, role: Role) -> bool {
        let (usage, kind) = match role {
            Role::Client => (SIGNS | AGREES_KEYS, NETSCAPE_CLIENT),
            Role::Server => (SIGNS | AGREES_KEYS | ENCIPHERS_KEYS, NETSCAPE_SERVER),
        };
        self.permits(KeyUsage::OID, usage) && self.permits(NETSCAPE_TYPE, kind)
    }

    /// Whether, once trusted, it can head a chain for `role` with so many intermediate authorities.
    pub fn may_issue(&self, role: Role, intermediates: usize) -> bool {
        let [_, _, issuer, _, subject, _] = self.fields;
        let is_authority = match self.constraints() {
            Some(BasicConstraints { ca, path_len_constraint: most }) => {
                ca && most.is_none_or(|most| intermediates <= most.into())
            }
            None => {
                issuer == subject && (self.is_version_1 || self.extension(KeyUsage::OID).is_some())
            }
        };
        let purpose = match role {
            Role::Client => CLIENT_AUTH,
            Role::Server => SERVER_AUTH,
        };
        let has_purpose = self.extension(ExtendedKeyUsage::OID).is_none_or(|value| {
            ExtendedKeyUsage::from_der(value).is_ok_and(|purposes| purposes.0.contains(&purpose))
        });
        is_authority && has_purpose && self.permits(KeyUsage::OID, SIGNS_CERTIFICATES)
    }

    fn constraints(&self) -> Option<BasicConstraints> {
        let unreadable = BasicConstraints { ca: false, path_len_constraint: None };
        let value = self.extension(BasicConstraints::OID)?;
        Some(BasicConstraints::from_der(value).unwrap_or(unreadable))
    }

    /// The same certificate as version 3 and with no claim to be an authority: its body, and the
    /// whole. Its signature is still that of [`Self::body`].
    pub fn as_plain_leaf(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let wrap = |tag: Tag, value: &[u8]| AnyRef::new(tag, value)?.to_der();
        let is_kept = |extension: &&Extension| extension.extn_id != BasicConstraints::OID;
        let extensions: Extensions = self.extensions.iter().filter(is_kept).cloned().collect();
        let mut body = [wrap(VERSION, &VERSION_3)?, self.fields.concat()].concat();
        if !extensions.is_empty() {
            body.extend(wrap(EXTENSIONS, &extensions.to_der()?)?);
        }
        let body = wrap(Tag::Sequence, &body)?;
        let whole = wrap(Tag::Sequence, &[&body, self.signature].concat())?;
        Ok((body, whole))
    }
}
