//! Starting, refusing to start, and stopping.

use std::collections::BTreeMap;
use std::process::Command;
use std::{env, fs, thread};

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use slotwise_testkit::{Client, Server, Signal, wait_until};

use crate::{PROGRAM, assert_serves, refusal, start};

#[test]
fn the_log_says_where_it_listens_and_with_how_many_shards() {
    let server = start(&["--shards", "3"]);
    let mentions = [server.address().to_string(), "3 shards".into()];
    wait_until("the log says so", || mentions.iter().all(|mention| server.log().contains(mention)));
}

#[test]
fn signals_stop_it_cleanly() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut server = start(&[]);
        let mut client = server.client();
        assert_serves(&mut client);
        server.signal(signal);
        assert_eq!(client.read_to_close(), []);
        assert!(server.wait_for_exit().success());
    }
}

#[test]
fn shutdown_stops_it_and_frees_the_port() {
    let mut server = start(&[]);
    let mut client = server.client();
    client.send("SHUTDOWN NOSAVE");
    assert_eq!(client.read_to_close(), []);
    assert!(server.wait_for_exit().success());
    let port = server.address().port().to_string();
    let successor = Server::spawn(Command::new(PROGRAM).args(["--port", &port])).unwrap();
    wait_until("a new server has the port", || Client::connect(server.address()).is_ok());
    assert_eq!(server.client().info("process_id").integer(), i64::from(successor.pid()));
}

#[test]
fn a_port_that_another_server_holds_is_refused() {
    let holder = start(&[]);
    let port = holder.address().port().to_string();
    let line = refusal(&["--port", &port]);
    assert!(line.contains(&port) && line.contains("in use") && line.contains("--port"), "{line}");
    assert_serves(&mut holder.client());
}

#[test]
fn a_misspelt_setting_is_refused_with_the_nearest_name() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("typo.conf");
    fs::write(&path, "timeout 5\nmaxclient 10\n").unwrap();
    let line = refusal(&[path.to_str().unwrap()]);
    assert!(line.contains("typo.conf:2") && line.contains("maxclients"), "{line}");
}

#[test]
fn a_setting_that_guards_data_is_refused_rather_than_ignored() {
    let line = refusal(&["--socket-mark-id", "7"]);
    assert!(line.contains("socket-mark-id") && line.contains("lacks the feature"), "{line}");
}

#[test]
fn each_way_of_lacking_io_uring_is_explained() {
    // Docker's default profile gives EPERM, and a kernel before 6.1 rejects the ring's flags.
    for (error, cure) in [
        (libc::EPERM, "seccomp"),
        (libc::ENOSYS, "Linux 6.1"),
        (libc::EINVAL, "too old"),
        (libc::ENOMEM, "ulimit -l"),
    ] {
        // The filter binds this thread and its children only.
        let block_and_start = move || {
            let filter = SeccompFilter::new(
                BTreeMap::from([(libc::SYS_io_uring_setup, Vec::new())]),
                SeccompAction::Allow,
                SeccompAction::Errno(error as u32),
                env::consts::ARCH.try_into().unwrap(),
            );
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
            refusal(&[])
        };
        let line = thread::spawn(block_and_start).join().unwrap();
        assert!(line.contains("io_uring") && line.contains(cure), "{line}");
    }
}
