//! `aclfile`: ACL LOAD and ACL SAVE.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use slotwise_testkit::{Client, Server};

use super::{code, log_in};
use crate::home::Home;
use crate::start;

/// As ACL SAVE wrote it. Each password is `secret`.
const SAVED: &str = include_str!("saved.acl");
const FLAGS: &[&str] = &["--aclfile", "users.acl"];

fn home_with(text: impl AsRef<[u8]>) -> (Home, PathBuf) {
    let home = Home::new();
    let path = home.path().join("users.acl");
    fs::write(&path, text).unwrap();
    (home, path)
}

fn start_as_ops(home: &Home) -> (Server, Client) {
    let server = start(&home.flags(FLAGS));
    let ops = log_in(&server, "ops");
    (server, ops)
}

fn listed(client: &mut Client) -> String {
    client.call("ACL LIST").texts().join("\n") + "\n"
}

#[test]
fn a_saved_file_gives_its_users_and_is_saved_the_same() {
    let (home, path) = home_with(SAVED);
    let (server, mut ops) = start_as_ops(&home);
    assert_eq!(code(&server.client().call("PING")), "NOAUTH");
    let replies =
        log_in(&server, "app").pipeline(["SET app:1 v", "SET shared:1 v", "XADD audit * a 1"]);
    assert!(replies.iter().map(code).eq(["", "NOPERM", ""]));
    fs::remove_file(&path).unwrap();
    ops.ok("ACL SAVE");
    assert_eq!(fs::read_to_string(&path).unwrap(), SAVED);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_file_as_an_editor_saves_it_reads_the_same() {
    let (home, path) = home_with(SAVED);
    let (_server, mut ops) = start_as_ops(&home);
    for variant in [
        format!("\u{feff}{}", SAVED.replace('\n', "\r\n")),
        format!("# users\n\n  {}", SAVED.replace('\n', " \n\n\t# next\n")),
        SAVED.trim_end().replace(' ', " \t").replace("user", "USER"),
    ] {
        ops.ok("ACL SETUSER app reset");
        fs::write(&path, &variant).unwrap();
        ops.ok("ACL LOAD");
        assert_eq!(listed(&mut ops), SAVED, "{variant}");
    }
}

#[test]
fn a_faulty_file_changes_nothing_and_shows_no_password() {
    let (home, path) = home_with(SAVED);
    let (_server, mut ops) = start_as_ops(&home);
    for (line, expected) in [
        (
            "user b >hunter2 +gett",
            "users.acl:2: Error in applying operation '+gett': Unknown command",
        ),
        ("user b hunter2", "users.acl:2: Syntax error, in rule 1. "),
        ("user b on\u{a0}>hunter2", "the line has the hidden character U+00A0"),
        ("user b <hunter2", "users.acl:2: The password you are trying to remove"),
        ("user b #hunter2", "users.acl:2: The password hash must be"),
        ("user b (+nosuch >hunter2)", "users.acl:2: Unknown command"),
        ("user b (+get >hunter2", "users.acl:2: Unmatched parenthesis"),
        ("user b \">hunter2 x\"", "a rule can't be quoted"),
        ("user b on # hunter2", "A comment needs a line of its own"),
        ("b >hunter2", "users.acl:2 should start with user keyword"),
        ("user a >hunter2", "Duplicate user 'a' found on line 2"),
        ("# old Mac\ruser default >hunter2", "users.acl:2: A NUL or a lone CR"),
    ] {
        fs::write(&path, format!("user a on\n{line}\n")).unwrap();
        for error in [ops.call("ACL LOAD").error(), &home.refusal(FLAGS)] {
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
        assert_eq!(listed(&mut ops), SAVED);
    }
    fs::remove_file(&path).unwrap();
    assert!(ops.call("ACL LOAD").error().contains("opening file 'users.acl': No such file"));
    assert!(home.refusal(FLAGS).contains("opening file 'users.acl': No such file"));
}

#[test]
fn loading_closes_only_the_connections_that_lost_their_user_or_channel() {
    let users = "user ops on nopass +@all\nuser ann on nopass +@all ~* &a";
    let (home, path) = home_with(format!("{users} &b\nuser bob on nopass\n"));
    let (server, mut ops) = start_as_ops(&home);
    let [mut on_a, mut on_b, mut bob] = ["ann", "ann", "bob"].map(|user| log_in(&server, user));
    on_a.call("SUBSCRIBE a");
    on_b.call("SUBSCRIBE b");
    fs::write(&path, users).unwrap();
    ops.ok("ACL LOAD");
    assert_eq!((on_b.read_to_close(), bob.read_to_close()), (vec![], vec![]));
    assert_eq!(log_in(&server, "ann").call("PUBLISH a hello").integer(), 1);
    assert_eq!(on_a.read().items()[2].text(), "hello");
}

#[test]
fn requirepass_holds_where_the_file_has_no_default_user() {
    let (home, _) = home_with("user ann on nopass\n");
    let server = start(&home.flags(&[FLAGS, &["--requirepass", "secret"]].concat()));
    log_in(&server, "default").ok("ACL LOAD");
    assert_eq!(code(&server.client().call("PING")), "NOAUTH");
}

#[test]
fn saving_keeps_a_link_and_its_mode_and_a_failure_keeps_the_old_file() {
    let (home, link) = home_with(SAVED);
    let file = home.path().join("real.acl");
    fs::rename(&link, &file).and_then(|()| symlink(&file, &link)).unwrap();
    fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    let (server, mut ops) = start_as_ops(&home);
    ops.ok(&format!("ACL SETUSER new ~{}", "k".repeat(9000)));

    server.limit_file_size(Some(8000));
    assert!(ops.call("ACL SAVE").error().contains("error trying to save the ACLs"));
    assert_eq!(fs::read_to_string(&file).unwrap(), SAVED);
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 2);

    server.limit_file_size(None);
    ops.ok("ACL SAVE");
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(&file).unwrap(), listed(&mut ops));
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
}
