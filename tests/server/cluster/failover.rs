//! Replicas that take over: after a crash, a silence, or on request.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use slotwise_testkit::{SetOnDrop, Signal, Value, wait_until};

use super::{QUICK_TO_FAIL, cluster};

// The keys b, c and a lie with the first, second and third of three primaries.

#[test]
fn a_replica_takes_over_from_a_killed_primary_which_returns_as_its_replica() {
    let mut cluster = cluster(3, 1, QUICK_TO_FAIL);
    let mut client = cluster[0].client();
    client.ok("SET b before");
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
    cluster[0].kill();
    wait_until("the replica serves", || cluster[3].call("GET b") == Value::bulk("before"));
    wait_until("it takes writes", || cluster[3].call("SET b after") == Value::ok());
    cluster[0].restart();
    assert_ne!(cluster[0].call("SET b stale"), Value::ok());
    cluster[0].wait_to_follow(&cluster[3]);
    cluster.settle();
    assert_eq!(cluster[0].client().pipeline(["READONLY", "GET b"])[1], Value::bulk("after"));
    assert_eq!(cluster[0].call("CLUSTER MYSHARDID"), cluster[3].call("CLUSTER MYSHARDID"));
}

#[test]
fn a_primary_that_hears_from_no_other_stops_taking_writes() {
    let cluster = cluster(3, 0, QUICK_TO_FAIL);
    cluster.nodes[1..].iter().for_each(|node| node.server().signal(Signal::STOP));
    wait_until("it has stopped", || cluster[0].call("SET b 1") != Value::ok());
    assert_eq!(cluster[0].call("GET b").error(), "CLUSTERDOWN The cluster is down");
    cluster.nodes[1..].iter().for_each(|node| node.server().signal(Signal::CONT));
    wait_until("it goes on", || cluster[0].call("SET b 2") == Value::ok());
}

#[test]
fn a_manual_failover_under_load_loses_no_write() {
    let cluster = cluster(1, 1, &[]);
    let (is_over, mut counts) = (AtomicBool::new(false), Vec::new());
    thread::scope(|scope| {
        let ending = SetOnDrop(&is_over);
        let write = |key: &'static str| {
            let (mut clients, mut at) = ([0, 1].map(|node| cluster[node].client()), 0);
            let is_over = &is_over;
            scope.spawn(move || {
                let mut count = 0;
                while !is_over.load(Relaxed) {
                    match clients[at].call(&format!("INCR {key}")) {
                        Value::Error(error) if error.starts_with("MOVED") => at = 1 - at,
                        reply => {
                            count += 1;
                            assert_eq!(reply.integer(), count);
                        }
                    }
                }
                count
            })
        };
        let writers = ["a", "b"].map(write);
        for (new, old) in [(1, 0), (0, 1), (1, 0)] {
            let before = cluster.call("GET a");
            wait_until("writes flow", || cluster.call("GET a") != before);
            cluster[new].ok("CLUSTER FAILOVER");
            cluster[old].wait_to_follow(&cluster[new]);
            cluster.settle();
        }
        drop(ending);
        counts.extend(writers.map(|writer| writer.join().unwrap()));
    });
    assert_eq!(cluster[1].call("GET a").text(), counts[0].to_string());
    assert_eq!(cluster[1].call("GET b").text(), counts[1].to_string());
}

#[test]
fn force_needs_no_primary_and_takeover_no_majority() {
    let mut cluster = cluster(3, 2, &[]);
    cluster[0].kill();
    wait_until("an orderly one is refused", || cluster[3].call("CLUSTER FAILOVER") != Value::ok());
    cluster[3].ok("CLUSTER FAILOVER FORCE");
    wait_until("it is elected", || cluster[4].sees(&cluster[3]).slots == "0-5460");
    (1..4).for_each(|node| cluster[node].kill());
    let replies = cluster[4].client().pipeline(["CLUSTER FAILOVER TAKEOVER", "ROLE"]);
    assert_eq!(replies[1].items()[0].text(), "master");
    assert_eq!(cluster[4].sees(&cluster[4]).slots, "5461-10921");
}

#[test]
fn a_replica_goes_on_after_a_restart_and_a_reset_empties_it() {
    let mut cluster = cluster(1, 1, &[]);
    cluster[0].ok("SET a 1");
    cluster[1].restart();
    assert_eq!(cluster[1].call("ROLE").items()[0].text(), "slave");
    cluster[0].restart();
    cluster[1].wait_to_follow(&cluster[0]);
    cluster.settle();
    cluster[0].ok("SET b 2");
    wait_until("the replica has it", || cluster[1].call("DBSIZE").integer() == 1);
    assert!(cluster[0].call("CLUSTER RESET").error().contains("containing keys"));
    let after = cluster[1].client().pipeline(["CLUSTER RESET", "DBSIZE", "ROLE", "CLUSTER MYID"]);
    assert_eq!((&after[0], after[1].integer()), (&Value::ok(), 0));
    assert_eq!((after[2].items()[0].text(), after[3].text()), ("master", &*cluster[1].id));
    assert_eq!(cluster[1].view().len(), 1);
}
