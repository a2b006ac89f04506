//! nodes.conf, and the reasons for which a node does not start.

use std::fs;

use slotwise_testkit::{Port, wait_until};

use super::{cluster, node};
use crate::home::Home;

/// The last line from a node that must refuse to start.
fn refusal(flags: &[&str]) -> String {
    crate::refusal(&[&["--cluster-enabled", "yes"], flags].concat())
}

#[test]
fn what_a_command_has_changed_survives_a_crash_right_after_its_reply() {
    let mut cluster = cluster(2, 0, &[]);
    cluster[0].ok(&format!("CLUSTER SETSLOT 7 MIGRATING {}", cluster[1].id));
    cluster[0].restart();
    assert_eq!(cluster[0].call("CLUSTER MYID").text(), cluster[0].id);
    let mark = format!("connected 0-8191 [7->-{}]\n", cluster[1].id);
    assert!(cluster[0].call("CLUSTER NODES").text().contains(&mark));
    cluster.settle();
}

#[test]
fn keys_that_are_loaded_into_foreign_slots_are_accounted_for() {
    let mut cluster = cluster(2, 0, &[]);
    cluster[0].ok(&format!("CLUSTER SETSLOT 15495 IMPORTING {}", cluster[1].id));
    cluster[0].client().pipeline(["ASKING", "SET a 1", "SAVE", "CLUSTER SETSLOT 15495 STABLE"]);
    cluster[0].restart();
    let mark = format!("[15495-<-{}]", cluster[1].id);
    wait_until("the slot is open", || cluster[0].call("CLUSTER NODES").text().contains(&mark));
}

#[test]
fn a_node_that_has_reached_the_last_epoch_can_start_again() {
    let (mut first, second, last) = (node(&[]), node(&[]), i64::MAX.to_string());
    second.ok(&format!("CLUSTER SET-CONFIG-EPOCH {last}"));
    first.meet(&second);
    wait_until("the epoch is known", || first.info("current_epoch") == last);
    assert_eq!(first.call("CLUSTER BUMPEPOCH").text(), format!("BUMPED {last}"));
    first.restart();
    assert_eq!(first.info("my_epoch"), last);
}

#[test]
fn a_second_server_cannot_be_the_same_node() {
    let (node, bus) = (node(&[]), Port::reserve().unwrap());
    node.ok("CLUSTER SAVECONFIG");
    let port = bus.address().port().to_string();
    let line = refusal(&["--dir", node.home().to_str().unwrap(), "--cluster-port", &port]);
    assert!(line.contains("another server is using nodes.conf"), "{line}");
}

#[test]
fn a_damaged_file_is_named_and_left_alone() {
    let home = Home::new();
    fs::write(home.path().join("nodes.conf"), "\r\nnonsense\r\n").unwrap();
    let line = home.refusal(&["--cluster-enabled", "yes", "--cluster-port", "1"]);
    assert!(line.contains("nodes.conf: line 2: a node needs 8 fields"), "{line}");
}

#[test]
fn settings_that_make_no_node_are_refused() {
    assert!(refusal(&["--replicaof", "127.0.0.1", "1"]).contains("not allowed in cluster mode"));
    // The port that the test is given may be too high for a bus above it.
    let line = refusal(&["--cluster-announce-hostname", "a,b", "--cluster-port", "1"]);
    assert!(line.contains("cluster-announce-hostname"), "{line}");
}

#[test]
fn a_file_that_cannot_be_written_keeps_its_old_text_until_it_can() {
    let node = node(&[]);
    let text = || fs::read_to_string(node.home().join("nodes.conf")).unwrap();
    let before = text();
    node.server().limit_file_size(Some(10));
    node.ok("CLUSTER ADDSLOTS 77");
    assert!(node.call("CLUSTER SAVECONFIG").error().starts_with("ERR error saving"));
    assert_eq!(text(), before);
    node.server().limit_file_size(None);
    wait_until("it is written", || text().contains("connected 77\n"));
}
