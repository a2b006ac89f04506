//! Redirections and resharding, beside Redis and Valkey and with their tools.

mod reshard;
mod trim;

use slotwise_testkit::cluster::dialogue::play;
use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::{Contents, Server, Value};

use crate::{peer, start_peer, start_slotwise};

/// The server's own tests hold slotwise to these dialogues, so they must be what Redis says.
#[test]
fn the_dialogue_of_one_node_is_redis_own() {
    play(include_str!("../../dialogues/alone.txt"), &[Node::start(peer("REDIS_SERVER"), &[])]);
}

#[test]
fn the_dialogue_of_a_moving_slot_is_redis_own() {
    let cluster = Cluster::start(&peer("REDIS_SERVER"), 2, 0, &[]);
    play(include_str!("../../dialogues/moving.txt"), &cluster.nodes);
}

#[test]
fn the_dialogue_of_a_replica_is_redis_own() {
    let cluster = Cluster::start(&peer("REDIS_SERVER"), 2, 1, &[]);
    play(include_str!("../../dialogues/replica.txt"), &cluster.nodes);
}

fn migrate_all(from: &Server, to: &Server) {
    let port = to.address().port().to_string();
    let (mut client, head) =
        (from.client(), ["MIGRATE", "127.0.0.1", &port, "", "0", "60000", "KEYS"]);
    let keys = client.call("KEYS *");
    let keys = keys.items().iter().map(|key| key.as_bytes().unwrap());
    let words: Vec<_> = head.iter().map(|word| word.as_bytes()).chain(keys).collect();
    assert_eq!(client.try_call(&words).unwrap(), Value::ok());
    assert_eq!(client.call("DBSIZE").integer(), 0);
}

#[test]
fn every_type_migrates_to_each_peer_and_back() {
    let slotwise = start_slotwise("4");
    let lines = include_str!("../../fixtures/every-type.commands").lines();
    // The packaged servers lack the sketches' modules, and Valkey lacks XNACK.
    let lines = lines
        .filter(|line| !["FUNCTION", "BF.", "CMS.", "XNACK"].iter().any(|it| line.starts_with(it)));
    slotwise.client().pipeline(lines.take_while(|line| !line.starts_with("SELECT")));
    // A time to live travels as a span, so its deadline shifts.
    slotwise.client().call("PERSIST number");
    let digest = |server: &Server| Contents::of(&mut server.client());
    let expected = digest(&slotwise);
    for variable in ["REDIS_SERVER", "VALKEY_SERVER"] {
        let peer = start_peer(variable);
        migrate_all(&slotwise, &peer);
        migrate_all(&peer, &slotwise);
        digest(&slotwise).assert_same(&expected, variable);
    }
}
