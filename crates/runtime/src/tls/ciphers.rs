//! `tls-protocols`, `tls-ciphers` and `tls-ciphersuites`, which are written in OpenSSL's terms.

use rustls::crypto::ring::cipher_suite as ring;
use rustls::version::{TLS12, TLS13};
use rustls::{SupportedCipherSuite, SupportedProtocolVersion};

/// Above this, OpenSSL's security levels also limit the sizes of keys, which rustls cannot.
const MAX_SECURITY_LEVEL: u8 = 2;

/// A suite of TLS 1.2.
#[derive(Clone, Copy)]
struct Cipher {
    name: &'static str,
    suite: SupportedCipherSuite,
}

/// In OpenSSL's order.
fn tls12_ciphers() -> [Cipher; 6] {
    [
        ("ECDHE-ECDSA-AES256-GCM-SHA384", ring::TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384),
        ("ECDHE-RSA-AES256-GCM-SHA384", ring::TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384),
        ("ECDHE-ECDSA-CHACHA20-POLY1305", ring::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256),
        ("ECDHE-RSA-CHACHA20-POLY1305", ring::TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256),
        ("ECDHE-ECDSA-AES128-GCM-SHA256", ring::TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256),
        ("ECDHE-RSA-AES128-GCM-SHA256", ring::TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
    ]
    .map(|(name, suite)| Cipher { name, suite })
}

impl Cipher {
    /// Whether a word of a cipher list covers it. `RSA` and `SHA256` do not: they stand for key
    /// transport and for a MAC.
    fn answers_to(&self, word: &str) -> bool {
        match word {
            "ALL" | "DEFAULT" | "HIGH" | "TLSv1.2" => true,
            "ECDH" | "ECDHE" | "EECDH" | "kECDHE" | "kEECDH" => true,
            "aRSA" => self.name.contains("-RSA-"),
            "aECDSA" | "ECDSA" => self.name.contains("-ECDSA-"),
            "AESGCM" | "FIPS" => self.name.contains("-GCM-"),
            "AES" | "AES128" | "AES256" | "CHACHA20" => self.name.contains(word),
            _ => word == self.name || Some(word) == self.suite.suite().as_str(),
        }
    }
}

pub(super) fn versions(list: &str) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let mut versions = if list.trim().is_empty() { vec![&TLS13, &TLS12] } else { Vec::new() };
    for word in list.split_whitespace() {
        match &*word.to_ascii_lowercase() {
            "tlsv1.3" => versions.push(&TLS13),
            "tlsv1.2" => versions.push(&TLS12),
            "tlsv1" | "tlsv1.1" => log::info!("{word} is not offered: it is too old for rustls"),
            _ => return Err(format!("{word:?} is not a version; use TLSv1.2, TLSv1.3 or both")),
        }
    }
    some(versions, "TLSv1.2 and TLSv1.3".into())
}

/// The suites of TLS 1.2 that a cipher list leaves, in its order; see openssl-ciphers(1).
pub(super) fn for_tls12(list: Option<&str>) -> Result<Vec<SupportedCipherSuite>, String> {
    let (mut allowed, mut chosen) = (tls12_ciphers().to_vec(), Vec::<Cipher>::new());
    for rule in list.unwrap_or("DEFAULT").replace('@', ":@").split([':', ',', ';', ' ']) {
        let (action, words) = rule.split_at(usize::from(rule.starts_with(['!', '-', '+', '@'])));
        let covers = |cipher: &Cipher| words.split('+').all(|word| cipher.answers_to(word));
        match action {
            "!" | "-" => {
                chosen.retain(|cipher| !covers(cipher));
                allowed.retain(|cipher| action == "-" || !covers(cipher));
            }
            "+" => chosen.sort_by_key(covers),
            "@" if words == "STRENGTH" => chosen.sort_by_key(|cipher| cipher.answers_to("AES128")),
            "@" => match words.strip_prefix("SECLEVEL=").map(str::parse) {
                Some(Ok(0..=MAX_SECURITY_LEVEL)) => {}
                _ => return Err(format!("{rule:?} cannot be enforced")),
            },
            _ => {
                for cipher in allowed.iter().filter(|cipher| covers(cipher)) {
                    if chosen.iter().all(|other| other.name != cipher.name) {
                        chosen.push(*cipher);
                    }
                }
            }
        }
    }
    let suites = chosen.iter().map(|cipher| cipher.suite).collect();
    some(suites, tls12_ciphers().map(|cipher| cipher.name).join(", "))
}

/// The suites of TLS 1.3 in a list of names.
pub(super) fn for_tls13(list: Option<&str>) -> Result<Vec<SupportedCipherSuite>, String> {
    let known = [
        ("TLS_AES_256_GCM_SHA384", ring::TLS13_AES_256_GCM_SHA384),
        ("TLS_CHACHA20_POLY1305_SHA256", ring::TLS13_CHACHA20_POLY1305_SHA256),
        ("TLS_AES_128_GCM_SHA256", ring::TLS13_AES_128_GCM_SHA256),
    ];
    let all = known.map(|(name, _)| name).join(":");
    let find = |word: &str| known.iter().find(|(name, _)| *name == word.trim());
    let suites = list.unwrap_or(&all).split(':').filter_map(find).map(|(_, suite)| *suite);
    some(suites.collect(), all.replace(':', ", "))
}

fn some<T>(chosen: Vec<T>, supported: String) -> Result<Vec<T>, String> {
    if chosen.is_empty() {
        return Err(format!("it allows none of those supported, which are {supported}"));
    }
    Ok(chosen)
}
