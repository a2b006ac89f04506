//! `cluster-enabled cores`: each core as a node on a port of its own.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::process::Command;

use slotwise_testkit::{Client, Contents, PortRow, Server, Value, wait_until};

use crate::home::Home;
use crate::{PROGRAM, SPREAD, for_numbers};

const CORES: usize = 4;

struct Host {
    server: Server,
    ports: PortRow,
}

impl Host {
    fn start(flags: &[&str]) -> Self {
        Self::on(PortRow::reserve(1 + CORES).unwrap(), flags)
    }

    fn on(ports: PortRow, flags: &[&str]) -> Self {
        let mut command = Command::new(PROGRAM);
        command.args(flags).args(["--cluster-enabled", "cores", "--shards", "4"]);
        let server = Server::spawn_at(&mut command, ports.first()).unwrap().ready().unwrap();
        server.client().wait_for_info("loading", 0);
        Self { server, ports }
    }

    fn address(&self, core: usize) -> SocketAddr {
        self.ports.address(1 + core)
    }

    fn core(&self, core: usize) -> Client {
        Client::connect(self.address(core)).unwrap()
    }

    fn on_each_core(&self, line: &str) -> Vec<Value> {
        (0..CORES).map(|core| self.core(core).call(line)).collect()
    }
}

#[test]
fn every_port_lists_the_cores_under_ids_that_survive_a_restart() {
    let host = Host::start(&[]);
    let (slots, ids) =
        (host.server.client().call("CLUSTER SLOTS"), host.on_each_core("CLUSTER MYID"));
    assert_eq!(slots.items().len(), CORES);
    for (core, range) in slots.items().iter().enumerate() {
        let [first, last, node] = range.items() else { panic!("{range}") };
        assert_eq!(
            [first.integer(), last.integer()],
            [core * 4096, core * 4096 + 4095].map(|it| it as i64)
        );
        let address = format!("{}:{}", node.items()[0].text(), node.items()[1].integer());
        assert_eq!((address, &node.items()[2]), (host.address(core).to_string(), &ids[core]));
    }
    assert_eq!(ids.iter().map(Value::text).collect::<BTreeSet<_>>().len(), CORES);
    assert_eq!(host.on_each_core("CLUSTER SLOTS"), vec![slots.clone(); CORES]);
    for mut client in [host.server.client(), host.core(2)] {
        let nodes = client.call("CLUSTER NODES");
        assert_eq!(
            (nodes.text().matches("master").count(), nodes.text().matches("myself").count()),
            (CORES, 1)
        );
        assert_eq!(client.call("CLUSTER SHARDS").items().len(), CORES);
        assert!(client.call("CLUSTER INFO").text().contains("cluster_state:ok"));
        assert!(client.call("CLUSTER ADDSLOTS 1").error().contains("cluster-enabled cores"));
    }

    let Host { server, ports } = host;
    drop(server);
    assert_eq!(Host::on(ports, &[]).server.client().call("CLUSTER SLOTS"), slots);
}

#[test]
fn the_announced_address_can_be_set() {
    let host =
        Host::start(&["--cluster-announce-ip", "192.0.2.7", "--cluster-announce-port", "9000"]);
    assert_eq!(host.core(0).call("GET a").error(), "MOVED 15495 192.0.2.7:9004");
    host.core(1)
        .ok("CONFIG SET cluster-announce-hostname cache cluster-preferred-endpoint-type hostname");
    assert_eq!(host.core(0).call("GET a").error(), "MOVED 15495 cache:9004");
}

#[test]
fn ports_that_cannot_be_had_stop_the_start() {
    let refusal = Home::new().refusal(&[
        "--cluster-enabled",
        "cores",
        "--shards",
        "4",
        "--cluster-core-port-base",
        "65534",
    ]);
    assert!(refusal.contains("from 65534 to 65537"), "{refusal}");
}

#[test]
fn a_core_serves_its_own_keys_with_no_hop_and_the_main_port_serves_all() {
    let host = Host::start(&[]);
    for (core, key) in SPREAD.into_iter().enumerate() {
        let mut client = host.core(core);
        client.ok(&format!("MSET {key} 1 {{{key}}}too 2"));
        assert_eq!(client.call("DBSIZE").integer(), 2);
        let other = (core + 1) % CORES;
        let moved = client.call(&format!("GET {}", SPREAD[other]));
        assert!(
            moved.error().starts_with("MOVED ")
                && moved.error().ends_with(&host.address(other).to_string())
        );
        assert!(client.call("MGET a b").error().starts_with("CROSSSLOT"));
        let replies = client.pipeline(["MULTI", "INCR a", "INCR b", "EXEC"]);
        assert!(replies[3].error().starts_with("EXECABORT"));
    }
    let mut main = host.server.client();
    assert_eq!(main.call("INFO shards").text().matches("hops=0,").count(), CORES);
    assert_eq!(main.call("MGET a b c d").items(), vec![Value::bulk("1"); CORES]);
    assert_eq!(main.call("DBSIZE").integer(), 8);
}

#[test]
fn listing_and_counting_on_the_cores_add_up() {
    let host = Host::start(&[]);
    for_numbers(&mut host.server.client(), 0..1000, |n| format!("SET key:{n} x"));
    let mut all = BTreeSet::new();
    for core in 0..CORES {
        let names = |reply: &Value| {
            reply.items().iter().map(|key| key.text().to_owned()).collect::<BTreeSet<_>>()
        };
        let mut client = host.core(core);
        let (own, mut scanned, mut cursor) = (names(&client.call("KEYS *")), BTreeSet::new(), 0);
        loop {
            let page = client.call(&format!("SCAN {cursor}"));
            scanned.extend(names(&page.items()[1]));
            cursor = page.items()[0].integer();
            if cursor == 0 {
                break;
            }
        }
        assert_eq!(scanned, own);
        assert!(own.contains(client.call("RANDOMKEY").text()));
        assert_eq!(
            client.call("EVAL \"return redis.call('DBSIZE')\" 0").integer(),
            own.len() as i64
        );
        assert!(client.info("db0").text().starts_with(&format!("keys={},", own.len())));
        assert!(own.into_iter().all(|key| all.insert(key)));
    }
    assert_eq!(all.len(), 1000);
}

#[test]
fn a_flush_on_one_core_leaves_the_others_here_on_a_replica_and_in_the_aof() {
    let (home, journaled) =
        (Home::new(), ["--appendonly", "yes", "--repl-diskless-sync-delay", "0"]);
    let host = Host::start(&home.flags(&journaled));
    let replica = crate::start(&[
        "--shards",
        "3",
        "--replicaof",
        "127.0.0.1",
        &host.server.address().port().to_string(),
    ]);
    let (mut main, mut watcher) = (host.server.client(), host.server.client());
    wait_until("the replica follows", || {
        replica.client().info("master_link_status").text() == "up"
    });
    for db in [5, 0] {
        main.ok(&format!("SELECT {db}"));
        for_numbers(&mut main, 0..6000, |n| format!("SET key:{n} x"));
    }
    main.ok("SET a kept");
    watcher.ok("WATCH a");
    let before = host.on_each_core("DBSIZE");
    host.core(0).ok("FLUSHALL");
    host.core(0).ok("FLUSHALL");
    host.core(1).ok("EVAL \"return redis.call('FLUSHDB', 'ASYNC')\" 0");
    assert_eq!(
        host.on_each_core("DBSIZE"),
        [&[Value::Integer(0), Value::Integer(0)], &before[2..]].concat()
    );
    assert_eq!(watcher.pipeline(["MULTI", "GET a", "EXEC"])[2].items(), [Value::bulk("kept")]);

    let library = "\"#!lua name=same\\nredis.register_function('one', function() return 1 end)\"";
    for (line, reply) in
        [(&*format!("FUNCTION LOAD {library}"), "same"), ("FUNCTION DELETE same", "OK")]
    {
        let changes = main.info("rdb_changes_since_last_save").integer();
        assert!(host.on_each_core(line).iter().all(|answer| answer.text() == reply), "{line}");
        assert_eq!(main.info("rdb_changes_since_last_save").integer(), changes + 1, "{line}");
    }
    main.ok("SET last 1");
    assert_eq!(main.call("WAIT 1 0").integer(), 1);
    let expected = Contents::of(&mut main);
    Contents::of(&mut replica.client()).assert_same(&expected, "the replica");
    drop(host);
    let (_server, mut client) = home.start(&journaled);
    Contents::of(&mut client).assert_same(&expected, "the AOF");
}

#[test]
fn a_role_changes_by_failover_and_lasts_by_config_rewrite() {
    let home = Home::new();
    let file = home.path().join("slotwise.conf");
    std::fs::write(&file, "repl-diskless-sync-delay 0\n").unwrap();
    let flags = [&[file.to_str().unwrap()], &home.flags(&[])[..]].concat();
    let (first, second) = (Host::start(&flags), Host::start(&[]));
    let role = |host: &Host| host.server.client().info("role").text().to_owned();
    let mut client = first.server.client();
    second.server.client().ok(&format!("REPLICAOF 127.0.0.1 {}", first.server.address().port()));
    client.ok("SET k v");
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
    client.ok("FAILOVER");
    client.wait_for_info("master_failover_state", "no-failover");
    assert_eq!([role(&first), role(&second)], ["slave", "master"]);
    assert_eq!(second.server.client().call("GET k"), Value::bulk("v"));

    client.ok("CONFIG REWRITE");
    let Host { server, ports } = first;
    drop(server);
    assert_eq!(role(&Host::on(ports, &flags)), "slave");
}

#[test]
fn a_core_announces_only_its_own_keys() {
    let host = Host::start(&["--notify-keyspace-events", "E$"]);
    let mut listeners = [host.core(0), host.core(3), host.server.client()];
    listeners.iter_mut().for_each(|client| drop(client.call("SUBSCRIBE __keyevent@0__:set")));
    host.server.client().pipeline(["SET a 1", "SET b 1", "PUBLISH __keyevent@0__:set end"]);
    for (mut client, keys) in
        listeners.into_iter().zip([&["b", "end"][..], &["a", "end"], &["a", "b", "end"]])
    {
        keys.iter().for_each(|key| assert_eq!(client.read().items()[2].text(), *key));
    }
}
