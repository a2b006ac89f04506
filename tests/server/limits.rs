//! No client can grow the server without bound, or keep it from the others.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use slotwise_testkit::{Signal, Value, encode, wait_until};

use crate::{MIB, assert_serves, start};

#[test]
fn a_declared_length_reserves_no_memory() {
    let server = start(&[]);
    let mut observer = server.client();
    assert_serves(&mut observer);
    let before = server.memory("VmSize");
    let declare = |header: &str| {
        let mut client = server.client();
        // One write, so the reply shows that the header has been read too.
        client.write(format!("PING\r\n{header}"));
        assert_eq!(client.read().text(), "PONG");
        client
    };
    let _clients = ["*2\r\n$3\r\nGET\r\n$536870912\r\nabc", "*2000000000\r\n"]
        .repeat(10)
        .into_iter()
        .map(declare)
        .collect::<Vec<_>>();
    assert_serves(&mut observer);
    assert!(server.memory("VmSize") < before + 500 * MIB);
}

#[test]
fn proto_max_bulk_len_bounds_an_argument() {
    let server = start(&["--proto-max-bulk-len", "1mb"]);
    let mut client = server.client();
    client.require(&["SET", "k", &"x".repeat(MIB)]).unwrap();
    client.write(format!("*2\r\n$3\r\nGET\r\n${}\r\n", MIB + 1));
    assert_eq!(client.read().error(), "ERR Protocol error: invalid bulk length");
}

#[test]
fn client_query_buffer_limit_bounds_a_command() {
    let server = start(&["--client-query-buffer-limit", "1mb"]);
    let (long, short) = ("x".repeat(4 * MIB), "x".repeat(100));
    let many = [vec!["MSET"], vec![short.as_str(); 40_000]].concat();
    for request in [encode(&["SET", "k", &long]), encode(&many)] {
        let mut client = server.client();
        // The server may hang up before it has all been written.
        let _ = client.try_write(&request);
        assert_eq!(client.read_to_close(), []);
    }
    let mut observer = server.client();
    assert_eq!(observer.call("DBSIZE").integer(), 0);
    assert_eq!(observer.info("client_query_buffer_limit_disconnections").integer(), 2);
}

#[test]
fn client_output_buffer_limit_cuts_off_a_client_that_never_reads() {
    for limit in ["normal 2mb 0 0", "normal 0 1mb 1"] {
        let server = start(&["--client-output-buffer-limit", limit]);
        let (mut observer, mut deaf) = (server.client(), server.client());
        observer.require(&["SET", "k", &"x".repeat(100_000)]).unwrap();
        deaf.write("GET k\r\n".repeat(500));
        wait_until("the client is cut off", || {
            let _ = deaf.try_write(b"GET k\r\n");
            observer.info("client_output_buffer_limit_disconnections").integer() == 1
        });
        observer.wait_for_info("connected_clients", 1);
    }
}

#[test]
fn a_client_that_never_reads_cannot_grow_the_server() {
    let server = start(&["--client-query-buffer-limit", "4mb"]);
    let (mut observer, mut deaf) = (server.client(), server.client());
    observer.require(&["SET", "k", &"x".repeat(10_000)]).unwrap();
    // The replies to these would take 40 GB.
    let requests = "GET k\r\n".repeat(10_000);
    let was_cut_off = (0..400).any(|_| {
        assert!(server.memory("VmHWM") < 300 * MIB);
        deaf.try_write(requests.as_bytes()).is_err()
    });
    assert!(was_cut_off);
    observer.wait_for_info("connected_clients", 1);
    assert!(server.memory("VmHWM") < 300 * MIB);
}

#[test]
fn long_replies_about_the_server_wait_for_their_reader() {
    let server = start(&["--shards", "1"]);
    let (mut observer, mut deaf) = (server.client(), server.client());
    deaf.write("COMMAND\r\n".repeat(500));
    wait_until("its output is backed up", || {
        observer.call("CLIENT LIST").text().contains("events=rw")
    });
    assert!(observer.info("client_recent_max_output_buffer").integer() < 2 * MIB as i64);
}

#[test]
fn a_client_without_the_password_can_queue_little() {
    let server = start(&["--requirepass", "secret"]);
    let mut deaf = server.client();
    let requests = "GET k\r\n".repeat(10_000);
    assert!((0..1000).any(|_| deaf.try_write(requests.as_bytes()).is_err()));
}

#[test]
fn a_flood_does_not_starve_other_clients() {
    let server = start(&["--shards", "1", "--client-query-buffer-limit", "64mb"]);
    let (mut polite, mut flooder) = (server.client(), server.client());
    let stop = AtomicBool::new(false);
    let backlog = 2_000_000;
    let seen = thread::scope(|scope| {
        scope.spawn(|| {
            flooder.send("CLIENT REPLY OFF");
            let requests = "INCR flood\r\n".repeat(10_000);
            for _ in (0..backlog / 10_000).take_while(|_| !stop.load(Ordering::Relaxed)) {
                flooder.write(&requests);
            }
        });
        wait_until("the flood has begun", || !polite.call("GET flood").is_nil());
        let seen: Vec<_> = (0..10).map(|_| polite.call("GET flood").integer()).collect();
        stop.store(true, Ordering::Relaxed);
        seen
    });
    assert!(seen[9] < backlog, "served only after the flood: {seen:?}");
}

#[test]
fn maxclients_turns_away_one_too_many() {
    let server = start(&["--maxclients", "3"]);
    let mut first = server.client();
    first.wait_for_info("connected_clients", 1);
    let mut others = vec![server.client(), server.client()];
    others.iter_mut().for_each(assert_serves);
    let refusal = Value::Error("ERR max number of clients reached".into());
    assert_eq!(server.client().read_to_close(), [refusal]);
    assert_eq!(first.info("rejected_connections").integer(), 1);
    others.pop();
    first.wait_for_info("connected_clients", 2);
    assert_serves(&mut server.client());
}

#[test]
fn timeout_closes_idle_clients_but_not_blocked_ones() {
    let server = start(&["--timeout", "1"]);
    let mut blocked = server.client();
    blocked.send("BLPOP jobs 0");
    assert_eq!(server.client().read_to_close(), []);
    server.client().call("RPUSH jobs one");
    assert_eq!(blocked.read().items()[1], Value::bulk("one"));
}

#[test]
fn running_out_of_descriptors_is_survived() {
    let server = start(&[]);
    let mut observer = server.client();
    assert_serves(&mut observer);
    server.leave_descriptors(10);
    let mut crowd: Vec<_> = (0..40).map(|_| server.client()).collect();
    crowd.iter_mut().for_each(|client| client.send("PING"));
    wait_until("the descriptors are used up", || observer.info("connected_clients").integer() > 9);
    assert_serves(&mut observer);
    drop(crowd);
    assert_serves(&mut server.client());
}

#[test]
fn more_input_at_once_than_the_receive_buffers_hold_is_survived() {
    let server = start(&["--shards", "1"]);
    let mut clients: Vec<_> = (0..400).map(|_| server.client()).collect();
    clients.iter_mut().for_each(assert_serves);
    let request = encode(&["APPEND", "k", &"x".repeat(40_000)]);
    // While the server is stopped, input piles up on every socket.
    server.signal(Signal::STOP);
    clients.iter_mut().for_each(|client| client.write(&request));
    server.signal(Signal::CONT);
    let longest = clients.iter_mut().map(|client| client.read().integer()).max();
    assert_eq!(longest, Some(400 * 40_000));
}
