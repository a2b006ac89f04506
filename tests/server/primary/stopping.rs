//! A shutdown waits for replicas that lag.

use slotwise_testkit::{Client, Server, Signal, Value, wait_until};

use super::follower::Follower;
use super::start;
use crate::home::Home;

const FAILED: &str = "ERR Errors trying to SHUTDOWN. Check logs.";

/// A server with a write that its replica has not acknowledged.
fn lagging(flags: &[&str]) -> (Server, Client, Follower) {
    let (server, mut client) = start(&[&["--shutdown-timeout", "3600"], flags].concat());
    let follower = Follower::synced(&server);
    client.ok("SET a 1");
    (server, client, follower)
}

fn await_waiting(client: &mut Client) {
    wait_until("it waits", || {
        client.call("INFO server").text().contains("shutdown_in_milliseconds")
    });
}

/// Reads up to the write of [`lagging`], and answers the request that follows.
fn catch_up(follower: &mut Follower) {
    while follower.commands(1) != ["SET a 1"] {}
    follower.answer_next_request();
}

#[test]
fn it_holds_writes_until_the_replica_has_caught_up_which_then_resumes_after_the_restart() {
    let home = Home::new();
    let (mut server, mut client, mut follower) = lagging(&home.flags(&["--save", "3600 1"]));
    server.signal(Signal::TERM);
    await_waiting(&mut client);
    let mut writer = server.client();
    writer.send("SET late 1");
    client.wait_for_info("blocked_clients", 1);
    assert_eq!(client.call("GET a"), Value::bulk("1"));
    catch_up(&mut follower);
    assert!(server.wait_for_exit().success());
    assert_eq!(writer.read_to_close(), []);

    let (server, mut client) = home.start(&[]);
    assert!(client.call("GET late").is_nil());
    assert_eq!(
        follower.resume(&server),
        format!("+CONTINUE {}", client.info("master_replid").text())
    );
    client.ok("SET b 2");
    assert_eq!(follower.commands(2), ["SELECT 0", "SET b 2"]);
}

#[test]
fn abort_fails_the_waiting_command_and_lets_writes_go_on() {
    let (mut server, mut client, _follower) = lagging(&[]);
    let [mut stopper, mut writer] = [(); 2].map(|()| server.client());
    stopper.send("SHUTDOWN");
    await_waiting(&mut client);
    writer.send("SET late 1");
    client.ok("SHUTDOWN ABORT");
    assert_eq!((stopper.read().error(), writer.read()), (FAILED, Value::ok()));
    assert_eq!(client.call("SHUTDOWN ABORT").error(), "ERR No shutdown in progress.");

    stopper.write("SHUTDOWN\r\n".repeat(300));
    await_waiting(&mut client);
    client.send("SHUTDOWN NOW");
    assert!(server.wait_for_exit().success());
    assert_eq!(stopper.read_to_close(), []);
}

#[test]
fn it_gives_up_at_the_timeout_or_on_a_second_signal() {
    let (mut server, mut client, _follower) = lagging(&[]);
    client.ok("CONFIG SET shutdown-timeout 1");
    client.send("SHUTDOWN");
    assert!(server.wait_for_exit().success());
    assert!(server.log().contains("bytes behind"));

    let (mut server, mut client, _follower) = lagging(&[]);
    server.signal(Signal::INT);
    await_waiting(&mut client);
    server.signal(Signal::INT);
    assert!(server.wait_for_exit().success());
}

#[test]
fn a_last_save_that_fails_after_the_wait_stops_it_only_by_force() {
    let (mut server, mut client, mut follower) = lagging(&["--rdbcompression", "no"]);
    client.call("SETRANGE k 1000000 x");
    server.limit_file_size(Some(100_000));
    client.send("SHUTDOWN SAVE");
    catch_up(&mut follower);
    assert_eq!(client.read().error(), FAILED);
    client.ok("SET a 1");
    client.send("SHUTDOWN SAVE FORCE");
    catch_up(&mut follower);
    assert!(server.wait_for_exit().success());
}
