//! Joining and leaving, and what nodes tell each other.

use slotwise_testkit::{Client, Value, wait_until};

use super::{cluster, node};

#[test]
fn a_newcomer_meets_one_node_and_learns_of_all() {
    let mut cluster = cluster(3, 0, &[]);
    let newcomer = node(&[]);
    assert!(!newcomer.is_up());
    newcomer.meet(&cluster[1]);
    cluster.nodes.push(newcomer);
    cluster.settle();
    assert_eq!(cluster[3].sees(&cluster[2]).slots, "10922-16383");
    assert_eq!(cluster[3].info("size"), "3");
    assert_eq!(cluster[3].call("CLUSTER SLOTS"), cluster[0].call("CLUSTER SLOTS"));
    wait_until("it has two links to each", || cluster[3].call("CLUSTER LINKS").items().len() == 6);
    assert_eq!(cluster[3].client().info("cluster_connections").integer(), 6);
}

#[test]
fn messages_reach_every_node_in_order() {
    let cluster = cluster(2, 0, &[]);
    let mut listener = cluster[1].client();
    listener.call("SUBSCRIBE news");
    let long = "x".repeat(3 << 20);
    let texts: Vec<String> = (0..1000).map(|n| n.to_string()).chain([long]).collect();
    let counts = cluster[0].client().pipeline(texts.iter().map(|it| format!("PUBLISH news {it}")));
    assert!(counts.iter().all(|count| count.integer() == 0));
    for text in &texts {
        assert!(listener.read().items()[2] == Value::bulk(text));
    }
}

#[test]
fn a_replica_hears_each_message_once_and_only_its_own_shards_channels() {
    let cluster = cluster(2, 1, &[]);
    let mut listener = cluster[2].client();
    listener.pipeline(["SUBSCRIBE news", "SSUBSCRIBE b"]);
    let mut publisher = cluster[0].client();
    publisher.pipeline(["PUBLISH news 1", "SPUBLISH b 2", "SET b 0", "WAIT 1 0", "SPUBLISH b 3"]);
    for (kind, text) in [("message", "1"), ("smessage", "2"), ("smessage", "3")] {
        let push = listener.read();
        assert_eq!((push.items()[0].text(), push.items()[2].text()), (kind, text));
    }
    assert_eq!(cluster[1].info("stats_messages_publishshard_received"), "");
}

#[test]
fn announcements_spread_and_one_that_would_spoil_the_file_is_refused() {
    let cluster = cluster(2, 0, &["--cluster-preferred-endpoint-type", "hostname"]);
    assert!(cluster[0].call("GET a").error().starts_with("MOVED 15495 ?:"));
    cluster[1].ok("CONFIG SET cluster-announce-hostname b.example cluster-announce-port 1234");
    wait_until("it has spread", || {
        cluster[0].call("GET a").error() == "MOVED 15495 b.example:1234"
    });
    for name in ["ip", "hostname", "human-nodename"] {
        let refusal = cluster[1].call(&format!("CONFIG SET cluster-announce-{name} \"a\\nb\""));
        assert!(refusal.error().contains("letters, digits"), "{refusal:?}");
    }
}

#[test]
fn a_slot_won_by_another_node_takes_its_keys_with_it() {
    let cluster = cluster(2, 0, &[]);
    cluster[1].client().pipeline(["SET a stale", "SET d kept"]);
    assert_eq!(cluster[0].call("CLUSTER BUMPEPOCH").text(), "BUMPED 3");
    cluster[0].ok(&format!("CLUSTER SETSLOT 15495 NODE {}", cluster[0].id));
    cluster.settle();
    assert_eq!(cluster[1].call("KEYS *").items(), [Value::bulk("d")]);
}

#[test]
fn so_does_a_slot_whose_loss_is_heard_of_while_the_keys_are_loaded() {
    let flags = ["--appendonly", "yes", "--appendfsync", "always", "--key-load-delay", "1000"];
    let mut cluster = cluster(2, 0, &flags);
    let lines = (0..1500).map(|number| format!("SET {{a}}{number} stale"));
    cluster[1].client().pipeline(lines.chain(["RENAME {a}0 a".into(), "SET d kept".into()]));
    cluster[1].kill();
    assert_eq!(cluster[0].call("CLUSTER BUMPEPOCH").text(), "BUMPED 3");
    cluster[0].ok(&format!("CLUSTER SETSLOT 15495 NODE {}", cluster[0].id));
    cluster[1].restart();
    wait_until("the stale keys are gone", || cluster[1].call("DBSIZE").integer() == 1);
    assert!(!cluster[1].call("CLUSTER NODES").text().contains("[15495"));
}

#[test]
fn nonsense_on_the_bus_closes_that_link_alone() {
    let cluster = cluster(2, 0, &[]);
    wait_until("both links are there", || cluster[0].call("CLUSTER LINKS").items().len() == 2);
    let created = || {
        let links = cluster[0].call("CLUSTER LINKS");
        links.items().iter().map(|link| link.items()[5].integer()).collect::<Vec<_>>()
    };
    let before = created();
    let start = |len: u32| [b"RCmb", &len.to_be_bytes()[..], b"\0\x01\0\0\0\0\0\0"].concat();
    for nonsense in [b"PING\r\n".to_vec(), start(u32::MAX), [start(3000), vec![7; 2984]].concat()] {
        let mut link = Client::connect(("127.0.0.1", cluster[0].bus_port())).unwrap();
        link.write(nonsense);
        assert!(link.read_to_close().is_empty());
    }
    assert_eq!(created(), before);
    cluster[0].ok("SET b 1");
}

#[test]
fn a_node_says_what_it_is_and_refuses_what_is_not_for_nodes() {
    let node = node(&[]);
    let mut client = node.client();
    assert_eq!(client.info("cluster_enabled").integer(), 1);
    assert_eq!(client.info("redis_mode").text(), "cluster");
    assert!(client.call("HELLO").items().contains(&Value::bulk("cluster")));
    assert!(client.call("REPLICAOF NO ONE").error().contains("not allowed in cluster mode"));
    assert!(client.call("FAILOVER").error().contains("not allowed in cluster mode"));
    let script = client.call("EVAL \"return redis.call('CLUSTER', 'ADDSLOTS', 1)\" 0");
    assert!(script.error().contains("not allowed from script"));
    let replies = client.pipeline([
        "CLUSTER ADDSLOTSRANGE 0 16383",
        "SET a 1",
        "CLUSTER DELSLOTS 0",
        "GET a",
    ]);
    assert_eq!(replies[1], Value::ok());
    assert!(replies[3].error().starts_with("CLUSTERDOWN"));
}
