//! MIGRATE between plain servers, and to a target that the test plays itself.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use slotwise_testkit::certificates::Certificates;
use slotwise_testkit::cluster::dialogue::brief;
use slotwise_testkit::{Client, PATIENCE, Port, Server, Value, wait_until};

use crate::start;

fn to(target: &Server, rest: &str) -> String {
    format!("MIGRATE 127.0.0.1 {} {rest}", target.address().port())
}

fn ask(client: &mut Client, line: &str) -> String {
    brief(&client.call(line))
}

/// A target that answers only when it is told to.
struct Puppet(BufReader<TcpStream>);

impl Puppet {
    /// Has `client` send a MIGRATE with these arguments, and takes its greeting.
    fn receive(client: &mut Client, rest: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        client.send(&format!("MIGRATE 127.0.0.1 {} {rest}", listener.local_addr().unwrap().port()));
        let (stream, _) = listener.accept().unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut puppet = Self(BufReader::new(stream));
        assert_eq!(puppet.request(), "SELECT 0");
        puppet.say("+OK\r\n");
        puppet
    }

    /// The first two words of the next request.
    fn request(&mut self) -> String {
        let request = Value::read(&mut self.0).unwrap();
        format!("{} {}", request.items()[0].text(), request.items()[1].text())
    }

    fn say(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }
}

fn wait_for_parked(server: &Server, count: usize) {
    let parked = || server.client().call("CLIENT LIST").text().matches("flags=b").count();
    wait_until("the writers wait", || parked() == count);
}

#[test]
fn its_options_work_on_one_kept_connection() {
    let (source, target) = (start(&["--shards", "4"]), start(&["--requirepass", "secret"]));
    let (mut here, mut there) = (source.client(), target.client());
    there.pipeline(["AUTH secret", "SELECT 3"]);
    here.pipeline(["SET a 1 EX 1000", "RPUSH b x y", "HSET c f v"]);
    let refused = ask(&mut here, &to(&target, "a 3 60000"));
    assert_eq!(refused, "ERR Target instance replied with error: NOAUTH Authentication required.");
    assert!(ask(&mut here, &to(&target, "a 99 60000 AUTH secret")).ends_with("is out of range"));
    here.ok(&to(&target, "a 3 60000 COPY AUTH2 default secret"));
    assert!((900..=1000).contains(&there.call("TTL a").integer()));
    let some = ask(&mut here, &to(&target, r#""" 3 60000 AUTH secret KEYS b a missing c"#));
    assert!(some.ends_with("BUSYKEY Target key name already exists."), "{some}");
    assert_eq!(
        (ask(&mut here, "KEYS *"), ask(&mut there, "LRANGE b 0 -1")),
        ("[a]".into(), "[x, y]".into())
    );
    let connections = there.info("total_connections_received").integer();
    for value in ["2", "3"] {
        here.ok(&format!("SET a {value}"));
        here.ok(&to(&target, "a 3 60000 REPLACE AUTH secret"));
        assert_eq!(ask(&mut there, "GET a"), value);
    }
    assert_eq!(there.info("total_connections_received").integer(), connections + 1);
    assert_eq!(here.info("migrate_cached_sockets").integer(), 2);
    there.call("CLIENT KILL TYPE normal");
    here.ok("SET d 1");
    here.ok(&to(&target, "d 3 60000 AUTH secret"));
    assert_eq!((ask(&mut here, "DBSIZE"), ask(&mut there, "DBSIZE")), ("0".into(), "4".into()));
}

#[test]
fn tls_cluster_makes_it_use_tls() {
    let (files, port) = (Certificates::usual(), Port::reserve().unwrap());
    let (keys, port_number) = (files.flags("server"), port.address().port().to_string());
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    let source = start(&[&keys[..], &["--tls-cluster", "yes"]].concat());
    let target = start(&[&keys[..], &["--tls-port", &port_number]].concat());
    source.client().ok("SET a 1");
    source.client().ok(&format!("MIGRATE 127.0.0.1 {port_number} a 0 60000"));
    assert_eq!(ask(&mut target.client(), "GET a"), "1");
}

#[test]
fn only_writes_to_its_keys_wait() {
    let server = start(&["--shards", "4"]);
    let [mut mover, mut other, mut popper] = [(); 3].map(|()| server.client());
    other.pipeline(["SET counter 5", "RPUSH list old"]);
    popper.send("BLMOVE feed list LEFT RIGHT 0");
    wait_for_parked(&server, 1);
    let mut target = Puppet::receive(&mut mover, r#""" 0 60000 KEYS counter list"#);
    assert_eq!([target.request(), target.request()], ["RESTORE counter", "RESTORE list"]);
    let writes = ["INCR counter", r#"EVAL "return redis.call('incr', 'counter')" 0"#];
    let writers = writes.map(|write| {
        let mut writer = server.client();
        writer.send(write);
        writer
    });
    wait_for_parked(&server, 4);
    let replies =
        other.pipeline(["GET counter", "SET {counter}2 1", "RPUSH feed new", "LLEN list"]);
    assert_eq!(brief(&Value::Array(replies)), "[5, OK, 1, 1]");
    target.say("+OK\r\n+OK\r\n");
    assert_eq!(mover.read(), Value::ok());
    assert_eq!(writers.map(|mut writer| writer.read().integer()).iter().sum::<i64>(), 1 + 2);
    assert_eq!(
        (brief(&popper.read()), ask(&mut other, "LRANGE list 0 -1")),
        ("new".into(), "[new]".into())
    );
}

#[test]
fn a_key_stays_unless_the_target_accepted_it() {
    let server = start(&["--shards", "4"]);
    let (mut client, closed) = (server.client(), Port::reserve().unwrap());
    client.ok("MSET a 1 b 2");
    let unreachable = format!("MIGRATE 127.0.0.1 {} a 0 60000", closed.address().port());
    assert_eq!(ask(&mut client, &unreachable), "IOERR error or timeout writing to target instance");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let unanswered = format!("MIGRATE 127.0.0.1 {} a 0 50", silent.local_addr().unwrap().port());
    assert!(ask(&mut client, &unanswered).starts_with("IOERR error or timeout"));
    for nonsense in ["HTTP/1.1 400 Bad Request\r\n", &"+".repeat(10_000)] {
        let mut target = Puppet::receive(&mut client, "a 0 60000");
        target.request();
        target.say(nonsense);
        assert!(matches!(client.read(), Value::Error(_)));
    }
    let mut target = Puppet::receive(&mut client, r#""" 0 60000 KEYS a b"#);
    _ = [target.request(), target.request()];
    target.say("+OK\r\n");
    drop(target);
    assert_eq!(brief(&client.read()), "IOERR error or timeout reading to target instance");
    assert_eq!(
        (ask(&mut client, "MGET a b"), ask(&mut client, "INCR b")),
        ("[nil, 2]".into(), "3".into())
    );
}

#[test]
fn it_outlives_its_client_and_sits_out_a_pause() {
    let server = start(&["--shards", "4"]);
    let (mut mover, mut other) = (server.client(), server.client());
    other.ok("SET a 1");
    let id = mover.call("CLIENT ID").integer();
    let mut target = Puppet::receive(&mut mover, "a 0 60000");
    target.request();
    assert_eq!(ask(&mut other, &format!("CLIENT UNBLOCK {id}")), "0");
    assert_eq!(ask(&mut other, &format!("CLIENT KILL ID {id}")), "1");
    other.ok("CLIENT PAUSE 600000 WRITE");
    target.say("+OK\r\n");
    other.wait_for_info("migrate_cached_sockets", 1);
    assert_eq!(ask(&mut other, "GET a"), "1");
    other.ok("CLIENT UNPAUSE");
    wait_until("the key is gone", || other.call("GET a").is_nil());
}

#[test]
fn it_is_journaled_as_a_deletion_from_a_transaction_or_script_too() {
    let (source, target) = (start(&["--shards", "4", "--appendonly", "yes"]), start(&[]));
    let mut client = source.client();
    client.ok("MSET a 1 b 2 c 3 d 4");
    client.ok(&to(&target, "a 0 60000"));
    client.ok(&to(&target, "d 0 60000 COPY"));
    let replies = client.pipeline(["MULTI", &to(&target, "b 0 60000"), "EXISTS b", "EXEC"]);
    assert_eq!(brief(&replies[3]), "[OK, 0]");
    client.ok(&format!(r#"EVAL "return redis.call(unpack(ARGV))" 0 {}"#, to(&target, "c 0 60000")));
    assert_eq!(ask(&mut target.client(), "MGET a b c d"), "[1, 2, 3, 4]");
    let files = std::fs::read_dir(source.dir().join("appendonlydir")).unwrap();
    let log =
        files.map(|file| file.unwrap().path()).find(|path| path.to_string_lossy().contains("incr"));
    let log = std::fs::read_to_string(log.unwrap()).unwrap();
    let deletions = ["a", "b", "c"].map(|key| format!("*2\r\n$3\r\nDEL\r\n$1\r\n{key}\r\n"));
    assert!(log.ends_with(&deletions.concat()), "{log:?}");
}

/// Each increment is on the source, or in one of the values that reached the target.
#[test]
fn no_write_is_lost_to_racing_migrations() {
    const WRITES: i64 = 1500;
    let (source, target) = (start(&["--shards", "4"]), start(&[]));
    let moved: i64 = thread::scope(|scope| {
        let write = || {
            let mut client = source.client();
            (0..WRITES / 3).for_each(|_| _ = client.pipeline(["INCR n"; 3]));
        };
        let writers = [scope.spawn(write), scope.spawn(write)];
        let is_over = || writers.iter().all(|writer| writer.is_finished());
        let migrate = |db: u8| {
            let (mut here, mut there, mut sum) = (source.client(), target.client(), 0);
            there.ok(&format!("SELECT {db}"));
            while !is_over() {
                if here.call(&to(&target, &format!("n {db} 60000"))) == Value::ok() {
                    sum += there.call("GETDEL n").integer();
                }
            }
            sum
        };
        thread::scope(|movers| {
            let other = movers.spawn(|| migrate(1));
            migrate(0) + other.join().unwrap()
        })
    });
    assert_eq!(moved + source.client().call("INCRBY n 0").integer(), 2 * WRITES);
}
