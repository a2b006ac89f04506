//! The cluster's two formats.

use slotwise_cluster::{Address, Bus, NodeId, Options, Topology};
use slotwise_store::UnixMillis;

/// Where a packet has its sender's id, and its kind.
const SENDER: std::ops::Range<usize> = 40..40 + NodeId::LEN;
const KIND: usize = 13;
const NODE_TIMEOUT: i64 = 1000;

fn id(letter: &str) -> String {
    letter.repeat(NodeId::LEN)
}

/// This node is `a`, which has the replica `d`.
fn nodes_conf() -> String {
    let [a, b, c, d] = ["a", "b", "c", "d"].map(id);
    format!(
        "{a} 192.0.2.1:1@2 myself,master - 0 0 1 connected 0-99 [7->-{b}]\n\
         {b} 192.0.2.2:1@2,b.example,shard-id={b} master - 0 0 2 connected 100-199\n\
         {c} 192.0.2.3:1@2 master - 0 0 3 connected 200-16383\n\
         {d} 192.0.2.4:1@2 slave {a} 0 0 1 connected\n\
         vars currentEpoch 3 lastVoteEpoch 0\n"
    )
}

fn options() -> Options {
    Options {
        address: Address { port: 1, bus_port: 2, ..Address::default() },
        hostname: String::new(),
        name: String::new(),
        has_tls: false,
        node_timeout: NODE_TIMEOUT,
        requires_full_coverage: true,
        allows_replica_migration: true,
        migration_barrier: 1,
        never_fails_over: false,
        max_data_age: None,
        send_limit: 0,
        max_bulk_len: 1 << 20,
    }
}

/// The input is tried as nodes.conf, and then as what arrives on a link. Whatever the node has
/// learnt, it writes a file that loads.
pub fn run(input: &[u8]) {
    let load = |text: &[u8]| Topology::from_conf(text, false);
    let saved = load(input).or_else(|_| load(nodes_conf().as_bytes())).expect("it is valid");
    let start = UnixMillis(1_800_000_000_000);
    let mut bus = Bus::new(options(), saved, 0, start);
    let link = bus.accepted("192.0.2.2".into(), "192.0.2.1".into());
    bus.received(link, input);
    for step in 1..4 {
        bus.observe(start.plus(step * NODE_TIMEOUT), Default::default());
        bus.tick();
        bus.take_actions();
        let (revision, text) = bus.conf();
        load(text.as_bytes()).expect("its own file loads");
        bus.saved(revision);
    }
}

/// Recorded pongs, as packets of every kind from a primary and from a replica.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds =
        crate::seeds::read_all(crate::seeds::root().join("crates/cluster/tests/fixtures"));
    for pong in seeds.clone().into_iter().filter(|seed| seed.starts_with(b"RCmb")) {
        for (kind, sender) in (0..11).flat_map(|kind| [(kind, "b"), (kind, "d")]) {
            let mut packet = pong.clone();
            packet[KIND] = kind;
            packet[SENDER].copy_from_slice(id(sender).as_bytes());
            seeds.push(packet);
        }
    }
    [vec![nodes_conf().into()], seeds].concat()
}
