//! WAIT, WAITAOF and `min-replicas-to-write`.

use slotwise_testkit::{Client, SHARD_COUNTS, Signal, Value, wait_until};

use super::follower::Follower;
use super::start;

fn counts(client: &mut Client, line: &str) -> Vec<i64> {
    client.call(line).items().iter().map(Value::integer).collect()
}

#[test]
fn wait_counts_the_replicas_that_have_the_clients_own_writes() {
    for shards in SHARD_COUNTS {
        let (server, mut client) = start(&["--shards", shards]);
        let [mut first, mut second] = [(); 2].map(|()| Follower::synced(&server));
        assert_eq!(client.call("WAIT 2 0").integer(), 2);
        assert_eq!(client.pipeline(["SET a 1", "WAIT 0 0"])[1].integer(), 0);
        assert_eq!(client.call("WAIT 1 20").integer(), 0);
        assert_eq!(server.client().call("WAIT 2 0").integer(), 2, "this one has written nothing");
        first.commands(2);
        first.acknowledge();
        assert_eq!(client.call("WAIT 1 0").integer(), 1);
        assert_eq!(client.call("WAIT 2 20").integer(), 1);
        assert_eq!(client.pipeline(["MULTI", "WAIT 2 0", "EXEC"])[2].items()[0].integer(), 1);
        client.send("WAIT 2 0");
        second.commands(2);
        second.acknowledge();
        assert_eq!(client.read().integer(), 2);
    }
}

#[test]
fn wait_asks_for_an_acknowledgement_which_a_pause_does_not_hold_up() {
    let (server, mut client) = start(&[]);
    let mut follower = Follower::synced(&server);
    client.ok("SET a 1");
    client.send("WAIT 1 0");
    let mut other = server.client();
    other.wait_for_info("blocked_clients", 1);
    other.ok("CLIENT PAUSE 3600000 ALL");
    follower.answer_next_request();
    assert_eq!(client.read().integer(), 1);
}

#[test]
fn one_answer_serves_all_who_wrote_before_the_request() {
    let (server, _) = start(&["--shards", "1"]);
    let mut follower = Follower::synced(&server);
    let mut clients = [(); 2].map(|()| server.client());
    server.signal(Signal::STOP);
    clients.iter_mut().for_each(|client| client.write("INCR a\r\nWAIT 1 0\r\n"));
    server.signal(Signal::CONT);
    let mut writes = 0;
    while writes < 2 {
        writes += usize::from(follower.commands(1) == ["INCR a"]);
    }
    follower.answer_next_request();
    for mut client in clients {
        client.read();
        assert_eq!([client.read().integer(), client.call("WAIT 0 0").integer()], [1, 1]);
    }
}

#[test]
fn a_pop_that_another_client_serves_counts_as_a_write() {
    let (server, mut client) = start(&[]);
    let (mut follower, mut other) = (Follower::synced(&server), server.client());
    client.send("BLPOP jobs 0");
    other.wait_for_info("blocked_clients", 1);
    other.call("RPUSH jobs a");
    client.read();
    assert_eq!(client.call("WAIT 1 20").integer(), 0);
    assert_eq!(follower.commands(3), ["SELECT 0", "RPUSH jobs a", "LPOP jobs"]);
    follower.acknowledge();
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
}

#[test]
fn a_replica_that_comes_later_counts_once_it_has_loaded() {
    let (server, mut client) = start(&[]);
    client.ok("SET a 1");
    let mut follower = Follower::connect(&server, "");
    follower.begin_full_sync();
    follower.snapshot();
    assert_eq!(client.call("WAIT 1 20").integer(), 0);
    follower.acknowledge();
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
}

#[test]
fn waitaof_counts_the_replicas_that_have_synced() {
    let (server, mut client) = start(&["--appendonly", "yes"]);
    client.wait_for_info("loading", 0);
    let mut follower = Follower::synced(&server);
    client.ok("SET a 1");
    follower.commands(2);
    follower.send(&format!("REPLCONF ACK {} FACK 0", follower.offset));
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
    assert_eq!(counts(&mut client, "WAITAOF 1 0 0"), [1, 0]);
    assert_eq!(counts(&mut client, "WAITAOF 1 1 20"), [1, 0]);
    follower.send(&format!("REPLCONF ACK {0} FACK {0}", follower.offset));
    assert_eq!(counts(&mut client, "WAITAOF 1 1 0"), [1, 1]);
    client.ok("CONFIG SET appendonly no");
    assert_eq!(counts(&mut client, "WAITAOF 0 1 0"), [0, 1]);
}

#[test]
fn writes_are_refused_while_too_few_replicas_are_healthy() {
    const REFUSAL: &str = "NOREPLICAS Not enough good replicas to write.";
    let (server, mut client) = start(&["--min-replicas-to-write", "1"]);
    assert_eq!(client.call("SET a 1").error(), REFUSAL);
    assert!(
        client.call("EVAL \"return redis.call('SET', 'a', 1)\" 0").error().starts_with(REFUSAL)
    );
    assert!(client.call("GET a").is_nil());
    let mut follower = Follower::synced(&server);
    wait_until("it is healthy", || client.call("SET a 1") == Value::ok());

    client.ok("CONFIG SET min-replicas-max-lag 1");
    client.wait_for_info("min_slaves_good_slaves", 0);
    wait_until("it lags", || client.call("SET a 1") != Value::ok());
    wait_until("it is healthy again", || {
        follower.acknowledge();
        client.call("SET a 1") == Value::ok()
    });
    client.call("CLIENT KILL TYPE replica");
    wait_until("it is gone", || client.call("SET a 1") != Value::ok());
    client.ok("CONFIG SET min-replicas-to-write 0");
    client.ok("SET a 1");
}
