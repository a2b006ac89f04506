//! Commands and replies over an established connection.

use std::io::{Read, Write};

use slotwise_testkit::{Value, encode, wait_until};

use super::{Site, Tls, config};
use crate::assert_serves;

#[test]
fn values_of_every_size_come_back_whole_and_in_order() {
    let site = Site::start(&[]);
    let (mut client, mut random) = (site.client(), fastrand::Rng::with_seed(1));
    let sizes = [0, 1, 4000, 16_383, 16_384, 65_530, 65_536, 65_537, 3, 3 << 20, 200_000, 7];
    let values = sizes.map(|size| (0..size).map(|_| random.u8(..)).collect::<Vec<_>>());
    for (key, value) in values.iter().enumerate() {
        client.write(encode(&[b"SET", key.to_string().as_bytes(), value]));
        assert_eq!(client.read(), Value::ok());
    }
    let keys: Vec<usize> = (0..40).map(|_| random.usize(..values.len())).collect();
    let replies = client.pipeline(keys.iter().map(|key| format!("GET {key}")));
    for (key, reply) in keys.iter().zip(replies) {
        assert!(reply == Value::bulk(&values[*key][..]), "the value of {} bytes", sizes[*key]);
    }
    let counts = client.pipeline((0..10_000).map(|_| "INCR n"));
    assert!(counts.into_iter().eq((1..=10_000).map(Value::Integer)));
    assert_eq!(site.server.client().call("GET n"), Value::bulk("10000"));
}

#[test]
fn records_may_arrive_a_byte_at_a_time() {
    let site = Site::start(&[]);
    let mut tls = Tls::connect(site.address(), &config(&site.files, Some("client")));
    assert!(tls.is_served());
    let mut records = Vec::new();
    tls.0.conn.refresh_traffic_keys().unwrap();
    tls.0.conn.writer().write_all(b"ECHO piecemeal\r\n").unwrap();
    while tls.0.conn.write_tls(&mut records).unwrap() > 0 {}
    records.iter().for_each(|byte| tls.0.sock.write_all(&[*byte]).unwrap());
    assert_eq!(tls.into_client().read(), Value::bulk("piecemeal"));
}

#[test]
fn commands_and_a_goodbye_right_behind_the_handshake_are_answered() {
    let site = Site::start(&[]);
    let mut tls = Tls::connect(site.address(), &config(&site.files, Some("client")));
    let (session, socket) = (&mut tls.0.conn, &mut tls.0.sock);
    session.writer().write_all(b"SET k v\r\nGET k\r\n").unwrap();
    while session.write_tls(socket).unwrap() > 0 {}
    while session.is_handshaking() {
        session.read_tls(socket).unwrap();
        session.process_new_packets().unwrap();
    }
    let mut flight = Vec::new();
    session.send_close_notify();
    while session.write_tls(&mut flight).unwrap() > 0 {}
    socket.write_all(&flight).unwrap();

    // This fails unless the server, too, ends with a goodbye.
    let mut replies = String::new();
    tls.read_to_string(&mut replies).unwrap();
    assert_eq!(replies, "+OK\r\n$1\r\nv\r\n");
}

#[test]
fn a_damaged_record_closes_that_connection_only() {
    let site = Site::start(&[]);
    let mut other = site.client();
    let mut tls = Tls::connect(site.address(), &config(&site.files, Some("client")));
    assert!(tls.is_served());
    let mut records = Vec::new();
    tls.0.conn.writer().write_all(b"SET k v\r\n").unwrap();
    tls.0.conn.write_tls(&mut records).unwrap();
    records[8] ^= 1;
    tls.0.sock.write_all(&records).unwrap();
    let error = tls.read(&mut [0]).unwrap_err();
    assert!(error.to_string().contains("BadRecordMac"), "{error}");
    assert_eq!(other.call("EXISTS k"), Value::Integer(0));
}

#[test]
fn a_client_that_does_not_read_holds_no_encrypted_copy_of_its_replies() {
    let site = Site::start(&[]);
    let (mut slow, mut other) = (site.client(), site.server.client());
    other.call("SETRANGE big 8000000 x");
    assert_serves(&mut slow);
    let before = site.server.memory("VmRSS");
    slow.send(&format!("MGET{}", " big".repeat(16)));
    wait_until("the reply is under way", || other.call("CLIENT LIST").text().contains("cmd=mget"));
    assert_serves(&mut other);
    let grown = site.server.memory("VmRSS").saturating_sub(before);
    assert!(grown < 32 << 20, "it grew by {grown} bytes for a reply of 128 MB");
    drop(slow);
    other.wait_for_info("connected_clients", 1);
}

#[test]
fn the_output_limit_holds() {
    let site = Site::start(&["--client-output-buffer-limit", "pubsub 1mb 0 0"]);
    let (mut subscriber, mut publisher) = (site.client(), site.client());
    subscriber.call("SUBSCRIBE news");
    let publish = format!("PUBLISH news {}", "x".repeat(100_000));
    wait_until("the subscriber is dropped", || publisher.call(&publish) == Value::Integer(0));
    assert_eq!(publisher.info("client_output_buffer_limit_disconnections"), Value::bulk("1"));
}

#[test]
fn a_full_server_says_so_over_tls() {
    let site = Site::start(&[]);
    let mut only = site.client();
    only.ok("CONFIG SET maxclients 1");
    let refusal = Value::Error("ERR max number of clients reached".into());
    assert_eq!(site.client().read_to_close(), [refusal]);
    assert_serves(&mut only);
}
