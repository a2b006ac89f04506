//! Starting with TLS, and changing it by CONFIG SET.

use std::net::{TcpListener, TcpStream};

use slotwise_testkit::certificates::{Certificates, P256, RSA};
use slotwise_testkit::{Port, Server, Value};

use super::{Site, Tls, chain, command, config};
use crate::{assert_serves, start};

const FOR_LOOPBACK: &str = "subjectAltName = IP:127.0.0.1";

impl Site {
    #[track_caller]
    fn assert_shows(&self, name: &str) {
        let mut tls = Tls::connect(self.address(), &config(&self.files, Some("client")));
        assert!(tls.is_served());
        assert_eq!(tls.0.conn.peer_certificates().unwrap(), chain(&self.files, name));
    }
}

fn failure(name: &str, what: &str) -> Value {
    let prefix = format!("ERR CONFIG SET failed (possibly related to argument '{name}')");
    Value::Error(format!("{prefix} - Unable to {what}. Check server logs."))
}

#[test]
fn tls_may_be_the_only_port() {
    let (files, port) = (Certificates::usual(), Port::reserve().unwrap());
    let mut server = Server::spawn(&mut command(&files, &port, &["--port", "0"])).unwrap();
    let ready = format!("Ready to accept connections on {} (TLS)", port.address());
    server.wait_for_log(&ready);
    let mut client = Tls::connect(port.address(), &config(&files, Some("client"))).into_client();
    assert!(client.call("CLIENT INFO").text().contains(&format!("laddr={}", port.address())));
    client.send("SHUTDOWN");
    assert!(server.wait_for_exit().success());
}

#[test]
fn the_port_is_opened_moved_and_closed_by_config_set() {
    let (files, server) = (Certificates::usual(), start(&[]));
    let (mut admin, config) = (server.client(), config(&files, Some("client")));
    let ports = [(); 2].map(|()| Port::reserve().unwrap());
    let [first, second] = ports.each_ref().map(Port::address);
    let move_to = |port: u16| format!("CONFIG SET tls-port {port}");
    assert_eq!(admin.call(&move_to(first.port())), failure("tls-port", "update TLS configuration"));

    admin.ok(&format!("CONFIG SET {}", files.flags("server").join(" ").replace("--tls", "tls")));
    admin.ok(&move_to(first.port()));
    let mut early = Tls::connect(first, &config).into_client();
    assert_serves(&mut early);

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let refusal = admin.call(&move_to(taken.local_addr().unwrap().port()));
    assert_eq!(refusal, failure("tls-port", "listen on this port"));
    assert!(Tls::connect(first, &config).is_served());

    admin.ok(&move_to(second.port()));
    assert!(TcpStream::connect(first).is_err());
    assert!(Tls::connect(second, &config).is_served());
    admin.ok(&move_to(0));
    assert!(TcpStream::connect(second).is_err());
    assert_serves(&mut early);
}

#[test]
fn new_certificates_take_effect_together_or_not_at_all() {
    let site = Site::start(&[]);
    let mut early = site.client();
    assert_serves(&mut early);
    site.files.issue("next", "ca", P256, FOR_LOOPBACK);
    let [certificate, key] = ["next.crt", "next.key"].map(|file| site.files.path(file));

    let refusal = site.set(&["timeout", "77", "tls-cert-file", &certificate]);
    assert_eq!(refusal, failure("tls-cert-file", "update TLS configuration"));
    assert!(site.server.log().contains("it is not the key of the first certificate"));
    assert_eq!(early.call("CONFIG GET timeout").items()[1], Value::bulk("0"));
    site.assert_shows("server");

    assert_eq!(site.set(&["tls-cert-file", &certificate, "tls-key-file", &key]), Value::ok());
    site.assert_shows("next");
    assert_serves(&mut early);
}

#[test]
fn naming_a_file_again_reads_it_again() {
    let site = Site::start(&[]);
    site.files.write("old.crt", &site.files.read("server.crt"));
    site.files.issue("server", "ca", P256, FOR_LOOPBACK);
    assert_eq!(site.set(&["timeout", "77"]), Value::ok());
    site.assert_shows("old");
    site.set_file("tls-cert-file", "server.crt");
    site.assert_shows("server");
}

#[test]
fn keys_are_read_in_each_form_that_openssl_writes() {
    let site = Site::start(&["--tls-key-file-pass", "sesame"]);
    let read_each = |conversions: &[&str]| {
        for conversion in conversions {
            site.files.openssl(&format!("{conversion} -in server.key -out converted.key"));
            site.set_file("tls-key-file", "converted.key");
            site.assert_shows("server");
        }
    };
    read_each(&["ec", "pkcs8 -topk8 -v2 des3 -passout pass:sesame"]);
    site.files.issue("server", "ca", RSA, FOR_LOOPBACK);
    read_each(&["rsa -traditional", "rsa -aes256 -passout pass:sesame"]);
    assert!(!site.server.log().contains("sesame"));
}

#[test]
fn one_untidy_file_may_hold_both_key_and_certificate() {
    let site = Site::start(&[]);
    let described = site.files.openssl("x509 -text -in server.crt");
    let both = format!("\u{feff}{}\n{described}", site.files.read("server.key"));
    site.files.write("both.pem", &both.replace('\n', " \r\n  "));
    site.set_file("tls-cert-file", "both.pem");
    site.set_file("tls-key-file", "both.pem");
    site.assert_shows("server");
}

#[test]
fn a_setting_that_cannot_be_honoured_stops_the_start_and_says_why() {
    let (files, port) = (Certificates::usual(), Port::reserve().unwrap());
    files.openssl("pkey -aes256 -passout pass:sesame -in server.key -out locked.key");
    files.openssl("ec -aes256 -passout pass:sesame -in server.key -out traditional.key");
    files.issue("wide", "ca", "ec -pkeyopt ec_paramgen_curve:secp521r1", "");
    files.write("cut.crt", &files.read("server.crt")[..200]);
    let [locked, traditional, wide, cut, key, missing, directory] =
        ["locked.key", "traditional.key", "wide.key", "cut.crt", "server.key", "missing", ""]
            .map(|file| files.path(file));
    for (flags, cause) in [
        (&["--tls-cert-file", ""][..], "needs both tls-cert-file and tls-key-file"),
        (&["--tls-cert-file", &missing], "No such file"),
        (&["--tls-cert-file", &directory], "not a regular file"),
        (&["--tls-cert-file", &key], "holds no certificate"),
        (&["--tls-cert-file", &cut], "cut short"),
        (&["--tls-key-file", &locked], "no passphrase is set"),
        (&["--tls-key-file", &locked, "--tls-key-file-pass", "barley"], "passphrase is wrong"),
        (&["--tls-key-file", &traditional], "openssl pkcs8 -topk8"),
        (&["--tls-key-file", &wide], "P-256 or P-384"),
        (&["--tls-ca-cert-file", ""], "need tls-ca-cert-file"),
        (&["--tls-ca-cert-file", "", "--tls-ca-cert-dir", &directory], "openssl rehash"),
        (&["--tls-protocols", "TLSv1.1"], "tls-protocols: it allows none"),
        (&["--tls-protocols", "TLSv1.2,TLSv1.3"], "is not a version"),
        (&["--tls-ciphers", "DEFAULT:@SECLEVEL=3"], "cannot be enforced"),
        (&["--tls-ciphersuites", "TLS_AES_128_CCM_SHA256"], "tls-ciphersuites: it allows none"),
    ] {
        let mut server = Server::spawn(&mut command(&files, &port, flags)).unwrap();
        assert_eq!(server.wait_for_exit().code(), Some(1), "with {flags:?}");
        assert!(server.log().contains(cause), "with {flags:?}: {}", server.log());
    }
}

#[test]
fn the_settings_are_not_examined_while_nothing_uses_tls() {
    let server = start(&["--tls-cert-file", "missing", "--tls-protocols", "any"]);
    server.client().ok("CONFIG SET tls-ciphers unknown");
}
