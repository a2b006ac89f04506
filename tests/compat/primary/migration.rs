//! The recipe of docs/migration.md, under load: from a peer to slotwise by FAILOVER, and back.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;

use slotwise_testkit::{Client, Server, SetOnDrop, Value, wait_until};

use super::{await_replica, start};
use crate::{SLOTWISE, peer};

const WRITERS: usize = 3;

#[derive(Default)]
struct Load {
    acknowledged: AtomicUsize,
    is_over: AtomicBool,
}

impl Load {
    /// Appends the numbers from 0 up to a list, on whichever server takes writes. Returns how many.
    fn write(&self, key: &str, servers: [&Server; 2]) -> usize {
        let (mut clients, mut count) = (servers.map(Server::client), 0);
        while !self.is_over.load(Relaxed) {
            match clients[0].call(&format!("RPUSH {key} {count}")) {
                Value::Error(error) => {
                    assert!(
                        error.starts_with("READONLY") || error.starts_with("LOADING"),
                        "{error}"
                    );
                    clients.reverse();
                }
                length => {
                    count += 1;
                    assert_eq!(length.integer() as usize, count, "no write to {key} is lost");
                    self.acknowledged.fetch_add(1, Relaxed);
                }
            }
        }
        count
    }

    fn await_more(&self) {
        let goal = self.acknowledged.load(Relaxed) + 300;
        wait_until("writes are acknowledged", || self.acknowledged.load(Relaxed) >= goal);
    }
}

fn verify(primary: &mut Client, replica: &mut Client) {
    primary.ok("CLIENT PAUSE 60000 WRITE");
    wait_until("the offsets agree", || {
        primary.info("master_repl_offset") == replica.info("master_repl_offset")
    });
    assert_eq!(primary.call("DEBUG DIGEST"), replica.call("DEBUG DIGEST"));
    primary.ok("CLIENT UNPAUSE");
}

fn fail_over(primary: &mut Client, target: &Server) {
    wait_until("the target is online", || primary.info("slave0").text().contains("state=online"));
    primary.ok(&format!("FAILOVER TO 127.0.0.1 {} TIMEOUT 50000", target.address().port()));
    primary.wait_for_info("master_failover_state", "no-failover");
    assert_eq!(target.client().info("role").text(), "master");
    primary.wait_for_link("up");
}

fn there_and_back(variable: &str) {
    let (theirs, mut old) = start(peer(variable), &["--hz", "100"]);
    let (ours, mut new) = start(SLOTWISE, &["--shards", "4"]);
    old.ok("DEBUG POPULATE 2000");
    ours.follow(&theirs);
    let (load, servers) = (&Load::default(), [&theirs, &ours]);
    let counts: Vec<usize> = thread::scope(|scope| {
        let ending = SetOnDrop(&load.is_over);
        let spawn = |number| scope.spawn(move || load.write(&format!("list:{number}"), servers));
        let writers: Vec<_> = (0..WRITERS).map(spawn).collect();
        new.wait_for_link("up");
        load.await_more();
        verify(&mut old, &mut new);
        fail_over(&mut old, &ours);
        load.await_more();
        verify(&mut new, &mut old);
        fail_over(&mut new, &theirs);
        load.await_more();
        drop(ending);
        writers.into_iter().map(|writer| writer.join().unwrap()).collect()
    });
    await_replica(&mut old);
    for (number, count) in counts.into_iter().enumerate() {
        let expected: Vec<_> = (0..count).map(|element| Value::bulk(element.to_string())).collect();
        for client in [&mut old, &mut new] {
            assert!(client.call(&format!("LRANGE list:{number} 0 -1")).items() == expected);
        }
    }
    assert_eq!([old.info("sync_full").integer(), new.info("sync_full").integer()], [1, 0]);
}

#[test]
fn from_redis_and_back() {
    there_and_back("REDIS_SERVER");
}

#[test]
fn from_redis_7_and_back() {
    there_and_back("REDIS7_SERVER");
}

#[test]
fn from_valkey_and_back() {
    there_and_back("VALKEY_SERVER");
}
