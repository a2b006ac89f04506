//! Failover, with each kind of node as the primary, the candidate and the voters.

use slotwise_testkit::cluster::Cluster;
use slotwise_testkit::{Signal, Value, wait_until};

use super::Kind::{self, Redis, Slotwise, Valkey};
use super::cluster;

const TIMEOUT_MILLIS: u64 = 2000;

/// A primary that holds the key `b`, two other voters, and its replica.
fn with_replica(primary: Kind, voters: Kind, candidate: Kind) -> Cluster {
    let flags = ["--cluster-node-timeout", &TIMEOUT_MILLIS.to_string()];
    let cluster = cluster(&[primary, voters, voters, candidate], &flags);
    let replies = cluster[0].client().pipeline(["SET b before", "WAIT 1 0"]);
    assert_eq!(replies[1].integer(), 1);
    cluster
}

fn crash_and_return(primary: Kind, voters: Kind, candidate: Kind) {
    let mut cluster = with_replica(primary, voters, candidate);
    let epoch = |cluster: &Cluster| cluster[1].info("current_epoch").parse::<u64>().unwrap();
    let before = epoch(&cluster);
    cluster[0].kill();
    wait_until("the replica takes writes", || cluster[3].call("SET {b}2 after") == Value::ok());
    assert_eq!(cluster[3].call("GET b"), Value::bulk("before"));
    wait_until("a voter knows of the election", || epoch(&cluster) > before);

    cluster[0].restart();
    assert_ne!(cluster[0].call("SET b stale"), Value::ok());
    cluster[0].wait_to_follow(&cluster[3]);
    cluster.settle();
    assert_eq!(cluster[0].call("DBSIZE").integer(), 2);
}

#[test]
fn slotwise_elects_slotwise() {
    crash_and_return(Slotwise, Slotwise, Slotwise);
}

#[test]
fn redis_elects_slotwise() {
    crash_and_return(Redis, Redis, Slotwise);
}

#[test]
fn valkey_elects_slotwise() {
    crash_and_return(Valkey, Valkey, Slotwise);
}

#[test]
fn slotwise_elects_redis() {
    crash_and_return(Slotwise, Slotwise, Redis);
}

#[test]
fn slotwise_elects_valkey() {
    crash_and_return(Slotwise, Slotwise, Valkey);
}

#[test]
fn a_shard_is_handed_to_slotwise_and_back() {
    for peer in [Redis, Valkey] {
        let cluster = with_replica(peer, peer, Slotwise);
        for (new, old) in [(3, 0), (0, 3)] {
            // Redis's voters refuse a second election in one shard for two node timeouts.
            let mut asked_at: Option<std::time::Instant> = None;
            wait_until("it has taken over", || {
                if asked_at.is_none_or(|at| at.elapsed().as_millis() > 2 * TIMEOUT_MILLIS as u128) {
                    cluster[new].call("CLUSTER FAILOVER");
                    asked_at = Some(std::time::Instant::now());
                }
                cluster[new].sees(&cluster[new]).has("master")
            });
            cluster[old].wait_to_follow(&cluster[new]);
            cluster.settle();
            assert_eq!(cluster[new].call("GET b"), Value::bulk("before"));
        }
    }
}

#[test]
fn a_primary_cut_off_from_redis_stops_taking_writes() {
    let cluster = cluster(&[Slotwise, Redis, Redis], &["--cluster-node-timeout", "1500"]);
    cluster.nodes[1..].iter().for_each(|node| node.server().signal(Signal::STOP));
    wait_until("it has stopped", || cluster[0].call("SET b 1") != Value::ok());
    assert!(cluster[0].call("SET b 1").error().starts_with("CLUSTERDOWN"));
    cluster.nodes[1..].iter().for_each(|node| node.server().signal(Signal::CONT));
    wait_until("it goes on", || cluster[0].call("SET b 2") == Value::ok());
}
