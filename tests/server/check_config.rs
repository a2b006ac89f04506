//! `--check-config`.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use tempfile::TempDir;

use crate::PROGRAM;

/// Whether the settings pass, and what is said of them. The check must leave no file behind.
fn check(settings: &str, flags: &[&str]) -> (bool, String) {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("a.conf"), settings).unwrap();
    let mut command = Command::new(PROGRAM);
    command.current_dir(&home).args(["--check-config", "a.conf"]).args(flags);
    let output = command.output().unwrap();
    assert_eq!(fs::read_dir(&home).unwrap().count(), 1);
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn valid_settings_pass_while_their_port_is_in_use() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = format!(
        "port {0}\r\ncluster-port {0}\r\ncluster-enabled yes\r\nlogfile log\r\npidfile pid\r\n\
         appendonly yes\r\ndaemonize yes\r\ndynamic-hz no\r\n",
        taken.local_addr().unwrap().port()
    );
    let (is_valid, said) = check(&settings, &[]);
    assert!(is_valid && said.ends_with("The configuration is valid\n"), "{said}");
    assert!(said.contains("dynamic-hz has no effect"), "{said}");
}

#[test]
fn what_would_stop_a_start_is_named() {
    for (settings, cause) in [
        ("port 7000\nmaxmemory lots", "maxmemory"),
        ("include missing.conf", "missing.conf"),
        ("dir missing", "check `dir`"),
        ("logfile missing/log", "check `logfile`"),
        ("port 0", "nothing to listen on"),
        ("user app on +no-such-command", "no-such-command"),
        ("aclfile missing.acl", "missing.acl"),
        ("tls-port 7000\ntls-cert-file a.conf\ntls-key-file a.conf", "holds no certificate"),
        ("cluster-enabled yes\nport 65000", "cluster-port"),
    ] {
        let (is_valid, said) = check(settings, &[]);
        assert!(!is_valid && said.contains(cause), "{settings:?}: {said}");
    }
}

#[test]
fn flags_override_the_file() {
    assert!(check("dir missing", &["--dir", "."]).0);
    assert!(!check("", &["--dir", "missing"]).0);
}
