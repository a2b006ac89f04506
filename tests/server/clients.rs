//! CLIENT's control over connections, which may be on any core.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use slotwise_testkit::{Client, Value, wait_until};

use crate::{assert_serves, start};

/// One field of a line of CLIENT LIST.
#[track_caller]
fn field<'a>(line: &'a str, name: &str) -> &'a str {
    line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap()
}

fn own_field(client: &mut Client, name: &str) -> String {
    field(client.call("CLIENT INFO").text(), name).to_owned()
}

#[test]
fn the_list_shows_the_clients_of_every_core_oldest_first() {
    let server = start(&[]);
    let names: Vec<_> = (0..12).map(|n| format!("client-{n}")).collect();
    let named = |name| {
        let mut client = server.client();
        client.ok(&format!("CLIENT SETNAME {name}"));
        client
    };
    let mut clients: Vec<_> = names.iter().map(named).collect();
    clients[0].wait_for_info("connected_clients", 12);
    let list = clients[5].call("CLIENT LIST");
    let column = |name| list.text().lines().map(move |line| field(line, name));
    assert_eq!(Vec::from_iter(column("name")), names);
    assert_eq!(BTreeSet::from_iter(column("io-thread")).len(), 4);
    assert!(column("laddr").all(|address| address == server.address().to_string()));
}

#[test]
fn a_killed_client_runs_nothing_more() {
    let server = start(&[]);
    let mut killer = server.client();
    for filter in ["", "ADDR"].repeat(4) {
        let mut victim = server.client();
        let address = own_field(&mut victim, "addr");
        let reply = killer.call(&format!("CLIENT KILL {filter} {address}"));
        assert_eq!(reply, if filter.is_empty() { Value::ok() } else { Value::Integer(1) });
        let _ = victim.try_write(b"SET late run\r\n");
        assert_eq!(victim.read_to_close(), []);
    }
    assert!(killer.call("GET late").is_nil());
}

#[test]
fn a_client_that_never_reads_can_be_killed() {
    let server = start(&[]);
    let (mut killer, mut deaf) = (server.client(), server.client());
    killer.require(&["SET", "k", &"x".repeat(1_000_000)]).unwrap();
    let id = own_field(&mut deaf, "id");
    deaf.write("GET k\r\n".repeat(100));
    wait_until("its output is backed up", || {
        field(killer.call(&format!("CLIENT LIST ID {id}")).text(), "omem") != "0"
    });
    assert_eq!(killer.call(&format!("CLIENT KILL ID {id}")), Value::Integer(1));
    assert!(deaf.read_to_close().len() < 100);
}

#[test]
fn no_write_lands_during_a_pause_and_none_is_lost() {
    const WRITES: usize = 5000;
    let server = start(&[]);
    let mut operator = server.client();
    let mut writers: Vec<_> = (0..4).map(|_| server.client()).collect();
    writers.iter_mut().for_each(|writer| writer.write("INCR n\r\n".repeat(WRITES - 1)));
    operator.ok("CLIENT PAUSE 100000 WRITE");
    let at_pause = operator.call("GET n");
    writers.iter_mut().for_each(|writer| writer.send("INCR n"));
    operator.wait_for_info("blocked_clients", 4);
    assert_eq!(operator.call("GET n"), at_pause);
    operator.ok("CLIENT UNPAUSE");
    let replies =
        writers.iter_mut().flat_map(|writer| (0..WRITES).map(|_| writer.read().integer()));
    assert_eq!(replies.max(), Some(4 * WRITES as i64));
}

#[test]
fn a_client_that_leaves_during_a_pause_is_closed_and_its_write_never_runs() {
    let server = start(&[]);
    let mut operator = server.client();
    operator.ok("CLIENT PAUSE 100000 WRITE");
    let [mut patient, mut hasty] = [(); 2].map(|()| server.client());
    patient.send("INCR n");
    operator.wait_for_info("blocked_clients", 1);
    patient.finish_writing();
    hasty.write("EXISTS n\r\nINCR n\r\n");
    hasty.finish_writing();
    assert_eq!((patient.read_to_close().len(), hasty.read_to_close().len()), (0, 1));
    operator.ok("CLIENT UNPAUSE");
    assert_eq!(operator.call("INCR n").integer(), 1);
}

#[test]
fn a_full_pause_holds_every_command_until_its_time_is_up() {
    let server = start(&[]);
    let started = Instant::now();
    server.client().ok("CLIENT PAUSE 300");
    assert_serves(&mut server.client());
    // The server's clock counts whole milliseconds.
    assert!(started.elapsed() >= Duration::from_millis(299));
}

#[test]
fn expired_keys_are_not_sought_out_while_writes_are_paused() {
    let server = start(&["--enable-debug-command", "yes"]);
    let mut client = server.client();
    client.pipeline(["MULTI", "SET k v PX 1", "CLIENT PAUSE 100000 WRITE", "EXEC"]);
    client.ok("DEBUG SLEEP 0.01");
    assert_eq!(client.call("DBSIZE").integer(), 1);
    client.ok("CLIENT UNPAUSE");
    wait_until("the key is reclaimed", || client.call("DBSIZE").integer() == 0);
}
