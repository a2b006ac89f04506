//! Which clients' certificates are accepted, and whom they log in.

use std::fs;

use slotwise_testkit::certificates::{P256, RSA};
use slotwise_testkit::{Value, wait_until};

use super::{Site, Tls, config};

const AUTHORITY: &str = "basicConstraints = critical, CA:TRUE";

impl Site {
    /// Adds another's certificates to the end of a certificate file.
    fn append(&self, name: &str, other: &str) {
        let [first, second] = [name, other].map(|name| self.files.read(&format!("{name}.crt")));
        self.files.write(&format!("{name}.crt"), &(first + &second));
    }

    fn trust_only(&self, name: &str) {
        self.set_file("tls-ca-cert-file", &format!("{name}.crt"));
    }

    /// The verdict on a client's certificate, which must also be OpenSSL's.
    #[track_caller]
    fn admits_as_openssl(&self, name: &str, trusted: &str) -> bool {
        let verify = format!(
            "verify -purpose sslclient -no-CApath -CAfile {trusted}.crt -untrusted {name}.crt \
             {name}.crt"
        );
        let is_admitted = self.admits(Some(name));
        assert_eq!(is_admitted, self.files.try_openssl(&verify).status.success(), "for {name}");
        is_admitted
    }
}

#[test]
fn tls_auth_clients_says_who_needs_a_certificate() {
    let site = Site::start(&[]);
    site.files.self_sign("stranger", "");
    for (mode, expected) in
        [("yes", [true, false, false]), ("optional", [true, true, false]), ("no", [true; 3])]
    {
        assert_eq!(site.set(&["tls-auth-clients", mode]), Value::ok());
        let admitted = [Some("client"), None, Some("stranger")].map(|name| site.admits(name));
        assert_eq!(admitted, expected, "under {mode}");
    }
}

#[test]
fn certificates_of_the_usual_kinds_are_judged_as_by_openssl() {
    let site = Site::start(&[]);
    let netscape = "keyUsage = digitalSignature, keyEncipherment\nnsCertType =";
    for (kind, extensions, expected) in [
        (RSA, "", true),
        ("ed25519", "", true),
        ("ec -pkeyopt ec_paramgen_curve:secp384r1", "", true),
        (P256, &format!("{netscape} client"), true),
        (P256, &format!("{netscape} server"), false),
        (P256, "extendedKeyUsage = clientAuth", true),
        (P256, "extendedKeyUsage = serverAuth", false),
        (P256, "keyUsage = keyEncipherment", false),
        (P256, "basicConstraints = CA:FALSE", true),
        (P256, AUTHORITY, true),
        (P256, "1.2.3.4 = critical, ASN1:NULL", false),
    ] {
        site.files.issue("app", "ca", kind, extensions);
        assert_eq!(site.admits_as_openssl("app", "ca"), expected, "{kind} with {extensions:?}");
    }
}

#[test]
fn a_chain_must_lead_to_the_authority_through_authorities() {
    let site = Site::start(&[]);
    site.files.issue("middle", "ca", P256, AUTHORITY);
    site.files.issue("app", "middle", P256, "");
    assert!(!site.admits_as_openssl("app", "ca"));
    site.append("app", "middle");
    assert!(site.admits_as_openssl("app", "ca"));

    for issuer in ["client", "server"] {
        site.files.issue("app", issuer, P256, "");
        site.append("app", issuer);
        assert!(!site.admits_as_openssl("app", "ca"));
    }

    site.files.self_sign("namesake", "-subj /O=Test/CN=ca");
    site.files.issue("app", "namesake", P256, "");
    assert!(!site.admits_as_openssl("app", "ca"));
}

#[test]
fn a_certificate_is_no_use_without_its_key() {
    let site = Site::start(&[]);
    site.files.write("client.key", &site.files.read("server.key"));
    assert!(!site.admits(Some("client")));
}

#[test]
fn a_trusted_certificate_vouches_only_as_far_as_it_says() {
    let site = Site::start(&[]);
    site.files.self_sign("own", "");
    site.trust_only("own");
    assert!(site.admits_as_openssl("own", "own"));
    assert!(!site.admits_as_openssl("client", "own"));

    let leaf = "-config /dev/null -addext basicConstraints=CA:FALSE";
    site.files.self_sign("pinned", leaf);
    site.files.issue("app", "pinned", P256, "");
    site.trust_only("pinned");
    assert!(site.admits_as_openssl("pinned", "pinned"));
    assert!(!site.admits_as_openssl("app", "pinned"));

    site.files.self_sign("last", "-config /dev/null -addext basicConstraints=CA:TRUE,pathlen:0");
    site.files.issue("middle", "last", P256, AUTHORITY);
    site.files.issue("app", "middle", P256, "");
    site.append("app", "middle");
    site.trust_only("last");
    assert!(site.admits_as_openssl("middle", "last"));
    assert!(!site.admits_as_openssl("app", "last"));
}

#[test]
fn neither_an_expired_certificate_nor_an_expired_authority_is_accepted() {
    let site = Site::start(&[]);
    site.files.issue("middle", "ca", P256, AUTHORITY);
    site.files.issue("app", "middle", P256, "");
    site.append("middle", "ca");
    site.trust_only("middle");
    assert!(site.admits(Some("app")) && site.admits(Some("client")));

    site.files.sign("client", "ca", 0, "");
    site.files.sign("middle", "ca", 0, AUTHORITY);
    site.append("middle", "ca");
    site.trust_only("middle");
    for name in ["app", "client"] {
        let connect = || Tls::connect(site.address(), &config(&site.files, Some(name)));
        wait_until("it has expired", || !connect().is_served());
    }
}

#[test]
fn a_directory_of_authorities_counts_only_its_hashed_names() {
    let site = Site::start(&[]);
    let (files, directory) = (&site.files, site.files.path("trusted"));
    fs::create_dir(&directory).unwrap();
    files.write("trusted/ca.crt", &files.read("ca.crt"));
    files.openssl("rehash trusted");
    files.self_sign("stranger", "");
    files.write("trusted/stranger.crt", &files.read("stranger.crt"));
    assert_eq!(site.set(&["tls-ca-cert-file", "", "tls-ca-cert-dir", &directory]), Value::ok());
    assert!(site.admits(Some("client")));
    assert!(!site.admits(Some("stranger")));
}

#[test]
fn the_common_name_logs_a_client_in() {
    let site = Site::start(&[]);
    let mut admin = site.server.client();
    admin.ok("ACL SETUSER client on >unused +acl|whoami");
    assert_eq!(site.client().call("ACL WHOAMI"), Value::bulk("default"));

    admin.ok("CONFIG SET tls-auth-clients-user CN requirepass secret");
    let config = config(&site.files, Some("client"));
    // The second connection resumes the first one's session.
    for _ in 0..2 {
        let mut client = Tls::connect(site.address(), &config).into_client();
        assert_eq!(client.call("ACL WHOAMI"), Value::bulk("client"));
        assert!(client.call("GET k").error().starts_with("NOPERM"));
    }

    admin.ok("ACL SETUSER client off");
    assert!(site.client().call("ACL WHOAMI").error().starts_with("NOAUTH"));
    assert_eq!(admin.info("acl_access_denied_tls_cert"), Value::bulk("1"));
}
