//! A cluster whose bus and replication run over TLS.

use std::process::Command;

use slotwise_testkit::certificates::Certificates;
use slotwise_testkit::cluster::Cluster;
use slotwise_testkit::{Port, Value, wait_until};

use super::Kind::{Redis, Slotwise};
use super::redis_cli;

#[test]
fn each_client_is_told_the_ports_of_its_own_kind() {
    let files = Certificates::usual();
    let reserved = [(); 3].map(|()| Port::reserve().unwrap());
    let ports = [0, 1, 2].map(|node| reserved[node].address().port().to_string());
    let certificates = files.flags("server");
    let nodes = [Slotwise, Redis, Slotwise].into_iter().zip(&ports).map(|(kind, port)| {
        let mut flags =
            vec!["--tls-port", port, "--tls-cluster", "yes", "--tls-replication", "yes"];
        flags.extend(certificates.iter().map(String::as_str));
        kind.start(&flags)
    });
    let mut cluster = Cluster { nodes: nodes.collect() };
    let replica = cluster.nodes.pop().unwrap();
    let cluster = Cluster::form(cluster.nodes, 2);
    replica.meet(&cluster[0]);
    wait_until("it knows Redis", || replica.sees(&cluster[1]).has("master"));
    replica.ok(&format!("CLUSTER REPLICATE {}", cluster[1].id));
    assert_eq!(cluster.call("SET a 1"), Value::ok());
    wait_until("the replica has it", || replica.call("DBSIZE") == Value::Integer(1));
    assert_eq!(replica.call("ROLE").items()[2].integer().to_string(), ports[1]);

    let over_tls = |line: &str| {
        let mut command = Command::new(redis_cli());
        command.args(["--tls", "-p", &ports[0], "--cacert", &files.path("ca.crt")]);
        command.args(["--cert", &files.path("server.crt"), "--key", &files.path("server.key")]);
        String::from_utf8(command.args(line.split(' ')).output().unwrap().stdout).unwrap()
    };
    assert!(over_tls("CLUSTER NODES").contains(&format!("127.0.0.1:{}@", ports[1])));
    assert_eq!(over_tls("GET a").trim(), format!("MOVED 15495 127.0.0.1:{}", ports[1]));
    let plain = format!("127.0.0.1:{}@", cluster[1].port());
    assert!(cluster[0].sees(&cluster[1]).address.starts_with(&plain));
}
