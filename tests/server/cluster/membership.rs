//! Joining and leaving, and what nodes tell each other.

use slotwise_testkit::{Value, wait_until};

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
