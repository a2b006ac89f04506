//! TLS with Redis and its tools. The certificates have no host names, as is usual with Redis.

use slotwise_testkit::certificates::{Certificates, RSA};
use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::{Port, Server, Value, wait_until};

use crate::{SLOTWISE, output_of, peer, redis_tool};

fn certificates() -> Certificates {
    let files = Certificates::usual();
    files.issue("node", "ca", RSA, "");
    files
}

/// Gives `start` the flags of a server that shows `node`, and gives back its TLS port too.
fn with_tls<T>(files: &Certificates, more: &str, start: impl FnOnce(&[&str]) -> T) -> (T, Port) {
    let (port, flags) = (Port::reserve().unwrap(), files.flags("node"));
    let more = format!("--tls-port {} {more}", number(&port));
    let flags: Vec<_> = flags.iter().map(String::as_str).chain(more.split_whitespace()).collect();
    (start(&flags), port)
}

fn start(program: &str, files: &Certificates, more: &str) -> (Server, Port) {
    let more = format!("--tls-replication yes --repl-diskless-sync-delay 0 {more}");
    with_tls(files, &more, |flags| Server::start(program, flags).unwrap())
}

fn number(port: &Port) -> u16 {
    port.address().port()
}

/// Runs one of Redis's tools over TLS, and gives its output.
fn tool(name: &str, files: &Certificates, port: &Port, words: &str) -> String {
    let mut command = redis_tool(name, number(port));
    command.args(["--tls", "--cacert", &files.path("ca.crt")]);
    command.args(["--cert", &files.path("client.crt"), "--key", &files.path("client.key")]);
    output_of(command.args(words.split(' '))).trim().into()
}

#[test]
fn redis_cli_and_redis_benchmark_work() {
    let files = certificates();
    for version in ["TLSv1.2", "TLSv1.3"] {
        let (_server, port) = start(SLOTWISE, &files, &format!("--tls-protocols {version}"));
        tool("redis-benchmark", &files, &port, "-t incr,set,get -n 1600 -c 10 -P 16 -d 5000 -q");
        assert_eq!(tool("redis-cli", &files, &port, "GET counter:__rand_int__"), "1600");
    }
}

#[test]
fn replication_works_in_both_directions() {
    let (files, redis) = (certificates(), peer("REDIS_SERVER"));
    let programs = [&*redis, SLOTWISE, &redis];
    let [(top, top_port), (middle, middle_port), (bottom, _bottom_port)] =
        programs.map(|program| start(program, &files, ""));
    let (mut writer, mut reader) = (top.client(), bottom.client());
    writer.ok("CONFIG SET rdbcompression no");
    writer.call("SETRANGE before 3000000 x");
    middle.client().ok(&format!("REPLICAOF 127.0.0.1 {}", number(&top_port)));
    reader.ok(&format!("REPLICAOF 127.0.0.1 {}", number(&middle_port)));
    let mut has =
        |key: &str, len: i64| reader.call(&format!("STRLEN {key}")) == Value::Integer(len);
    wait_until("the snapshot has come through", || has("before", 3_000_001));
    writer.ok(&format!("SET after {}", "y".repeat(500_000)));
    wait_until("the stream has come through", || has("after", 500_000));
    assert!(writer.info("slave0").text().contains(&format!("port={},", number(&middle_port))));
}

#[test]
fn a_replica_checks_its_primary_and_shows_its_client_certificate() {
    let files = certificates();
    files.self_sign("other", "");
    let [certificate, key, ca] = ["other.crt", "other.key", "ca.crt"].map(|file| files.path(file));
    let (primary, port) =
        start(&peer("REDIS_SERVER"), &files, &format!("--tls-ca-cert-file {certificate}"));
    primary.client().ok("SET k v");
    let flags = format!(
        "--tls-ca-cert-file {certificate} --tls-client-cert-file {certificate} \
         --tls-client-key-file {key} --replicaof localhost {}",
        number(&port)
    );
    let (replica, _port) = start(SLOTWISE, &files, &flags);
    let mut client = replica.client();
    replica.wait_for_log("UnknownIssuer");
    assert_eq!(client.call("DBSIZE"), Value::Integer(0));
    client.ok(&format!("CONFIG SET tls-ca-cert-file {ca}"));
    wait_until("it has the data", || client.call("GET k") == Value::bulk("v"));
}

#[test]
fn a_mixed_cluster_runs_over_tls() {
    let (files, redis) = (certificates(), peer("REDIS_SERVER"));
    let flags = "--tls-cluster yes --tls-replication yes";
    let start = |program| with_tls(&files, flags, |flags| Node::start(program, flags));
    let (nodes, ports): (Vec<_>, Vec<_>) =
        [SLOTWISE, &redis, SLOTWISE].map(start).into_iter().unzip();
    let cluster = Cluster::form(nodes, 3);

    // Each client is sent to a port of its own kind. The key's slot is Redis's.
    let moved = |port: u16| format!("MOVED 7365 127.0.0.1:{port}");
    assert_eq!(cluster[0].call("GET c").error(), moved(cluster[1].port()));
    assert_eq!(tool("redis-cli", &files, &ports[0], "GET c"), moved(number(&ports[1])));
    let listed = tool("redis-cli", &files, &ports[0], "CLUSTER NODES");
    assert!(ports.iter().all(|port| listed.contains(&format!(":{}@", number(port)))), "{listed}");
    let plain = format!("127.0.0.1:{}@", cluster[1].port());
    assert!(cluster[0].sees(&cluster[1]).address.starts_with(&plain));
    for key in ["a", "b", "c"] {
        assert_eq!(tool("redis-cli", &files, &ports[0], &format!("-c SET {key} 1")), "OK");
    }

    // MIGRATE, from slotwise to Redis.
    cluster[1].ok(&format!("CLUSTER SETSLOT 3300 IMPORTING {}", cluster[0].id));
    cluster[0].ok(&format!("CLUSTER SETSLOT 3300 MIGRATING {}", cluster[1].id));
    cluster[0].ok(&format!("MIGRATE 127.0.0.1 {} b 0 60000", number(&ports[1])));
    assert_eq!(cluster[1].call("DBSIZE"), Value::Integer(2));

    // A replica dials its primary's TLS port.
    let (replica, _port) = start(SLOTWISE);
    replica.meet(&cluster[0]);
    wait_until("it knows Redis", || replica.sees(&cluster[1]).has("master"));
    replica.ok(&format!("CLUSTER REPLICATE {}", cluster[1].id));
    wait_until("it has the keys", || replica.call("DBSIZE") == Value::Integer(2));
    assert_eq!(replica.call("ROLE").items()[2].integer(), i64::from(number(&ports[1])));
}
