//! Handshakes that stall or fail, versions and ciphers, and resumed sessions.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use rustls::version::{TLS12, TLS13};
use rustls::{CipherSuite, ClientConfig, HandshakeKind};
use slotwise_testkit::certificates::RSA;
use slotwise_testkit::{PATIENCE, Value};

use super::{Site, Tls, config, config_for};
use crate::assert_serves;

fn hello(site: &Site) -> Vec<u8> {
    let mut hello = Vec::new();
    let mut tls = Tls::connect(site.address(), &config(&site.files, Some("client")));
    tls.0.conn.write_tls(&mut hello).unwrap();
    hello
}

fn connect_and_send(site: &Site, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(site.address()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(bytes).unwrap();
    socket
}

#[track_caller]
fn assert_closed(mut socket: TcpStream) {
    if let Err(error) = socket.read_to_end(&mut Vec::new()) {
        assert_eq!(error.kind(), ErrorKind::ConnectionReset);
    }
}

#[test]
fn a_garbled_handshake_costs_that_connection_only() {
    let site = Site::start(&[]);
    let (mut other, hello, mut random) = (site.client(), hello(&site), fastrand::Rng::with_seed(2));
    assert_closed(connect_and_send(&site, b"SET plain text\r\n"));
    for _ in 0..100 {
        let mut garbled = hello.clone();
        garbled[random.usize(..hello.len())] ^= random.u8(1..);
        let socket = connect_and_send(&site, &garbled);
        let _ = socket.shutdown(Shutdown::Write);
        assert_closed(socket);
    }
    assert_eq!(other.call("DBSIZE"), Value::Integer(0));
    assert_serves(&mut site.client());
    assert!(site.server.log().contains("The TLS handshake of 127.0.0.1:"));
}

#[test]
fn stalled_handshakes_give_way_to_new_ones() {
    let site = Site::start(&["--maxclients", "10"]);
    let hello = hello(&site);
    let stall = |count: usize| connect_and_send(&site, &hello[..count * hello.len() / 39]);
    let mut stalled: Vec<_> = (0..40).map(stall).collect();
    assert_serves(&mut site.client());
    stalled.drain(..30).for_each(assert_closed);
}

#[test]
fn a_stalled_handshake_times_out() {
    let site = Site::start(&["--timeout", "1", "--loglevel", "verbose"]);
    assert_closed(connect_and_send(&site, &hello(&site)));
    site.server.wait_for_log("its TLS handshake: timed out");
}

#[test]
fn only_the_versions_in_tls_protocols_are_offered() {
    let site = Site::start(&[]);
    for (list, expected) in
        [("TLSv1.3", [false, true]), ("tlsv1.1 tlsv1.2", [true, false]), ("", [true, true])]
    {
        assert_eq!(site.set(&["tls-protocols", list]), Value::ok());
        let served = [&TLS12, &TLS13].map(|version| {
            let config = config_for(&site.files, Some("client"), &[version]);
            Tls::connect(site.address(), &config).is_served()
        });
        assert_eq!(served, expected, "under {list:?}");
    }
}

fn negotiated(site: &Site, config: &Arc<ClientConfig>) -> Option<CipherSuite> {
    let mut tls = Tls::connect(site.address(), config);
    tls.is_served().then(|| tls.0.conn.negotiated_cipher_suite().unwrap().suite())
}

#[test]
fn a_cipher_list_chooses_what_openssl_would() {
    let site = Site::start(&["--tls-prefer-server-ciphers", "yes", "--tls-session-caching", "no"]);
    site.files.issue("server", "ca", RSA, "subjectAltName = IP:127.0.0.1");
    let config = config_for(&site.files, Some("client"), &[&TLS12]);
    let is_supported =
        |name: &str| name.contains("CHACHA20") || name.contains("_AES_") && name.contains("GCM");
    for list in [
        "DEFAULT:!MEDIUM",
        "HIGH:!aNULL:!MD5:!RSA:!SHA384",
        "ECDHE-RSA-AES128-GCM-SHA256:ECDHE-RSA-AES256-GCM-SHA384",
        "ECDHE+AES128:ECDHE+AES256:@STRENGTH",
        "ALL:!AESGCM:AES256",
        "ALL:-AES:-CHACHA20:AES128:AES256",
        "EECDH+AESGCM,EECDH+CHACHA20 +AES256",
        "kECDHE+aRSA:!AES256:!CHACHA20@SECLEVEL=2",
        "ALL:!kEECDH",
        "ALL:!aRSA",
        "AES128-SHA",
    ] {
        let listing = site.files.openssl(&format!("ciphers -stdname '{list}'"));
        let expected = (listing.lines().filter_map(|line| line.split(' ').next()))
            .find(|name| name.starts_with("TLS_ECDHE_RSA") && is_supported(name));
        let is_accepted = site.set(&["tls-ciphers", list]) == Value::ok();
        let chosen = is_accepted.then(|| negotiated(&site, &config)).flatten();
        assert_eq!(chosen.and_then(|suite| suite.as_str()), expected, "under {list}");
    }
}

#[test]
fn the_order_of_suites_is_the_clients_unless_the_servers_is_preferred() {
    let suites = "TLS_AES_128_CCM_SHA256:TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_GCM_SHA256";
    let site = Site::start(&["--tls-ciphersuites", suites]);
    let chosen = || negotiated(&site, &config(&site.files, Some("client")));
    assert_eq!(chosen(), Some(CipherSuite::TLS13_AES_128_GCM_SHA256));
    assert_eq!(site.set(&["tls-prefer-server-ciphers", "yes"]), Value::ok());
    assert_eq!(chosen(), Some(CipherSuite::TLS13_CHACHA20_POLY1305_SHA256));
}

#[test]
fn sessions_are_resumed_within_the_caches_limits() {
    let site = Site::start(&[]);
    let resumes = |config: &Arc<ClientConfig>| {
        let mut tls = Tls::connect(site.address(), config);
        assert!(tls.is_served());
        tls.0.conn.handshake_kind() == Some(HandshakeKind::Resumed)
    };
    let set = |caching, size, seconds| {
        let names = ["tls-session-caching", "tls-session-cache-size", "tls-session-cache-timeout"];
        let pairs = [names[0], caching, names[1], size, names[2], seconds];
        assert_eq!(site.set(&pairs), Value::ok());
    };
    for version in [&TLS12, &TLS13] {
        let [one, other] = [(); 2].map(|()| config_for(&site.files, Some("client"), &[version]));
        set("yes", "1", "300");
        assert_eq!([&one, &one, &other, &one].map(resumes), [false, true, false, false]);
        set("yes", "0", "300");
        assert_eq!([&one, &other, &one, &other].map(resumes), [false, false, true, true]);
        set("yes", "100", "0");
        assert_eq!([&one, &one].map(resumes), [false, false]);
        set("no", "100", "300");
        assert_eq!([&one, &one].map(resumes), [false, false]);
    }
}
