//! Requests in every form, well made and not.

use slotwise_testkit::{Value, encode, wait_until};

use crate::{assert_serves, start};

#[test]
fn a_request_may_be_split_at_any_byte() {
    let server = start(&[]);
    let (mut client, mut other) = (server.client(), server.client());
    let requests = [&encode(&["SET", "k", "a\r\nb"])[..], b"GET k\r\n"].concat();
    for cut in 1..requests.len() {
        client.write(&requests[..cut]);
        // A round trip gives the server the time to read the first part alone.
        assert_serves(&mut other);
        client.write(&requests[cut..]);
        assert_eq!([client.read(), client.read()], [Value::ok(), Value::bulk("a\r\nb")]);
    }
}

#[test]
fn inline_commands_take_quotes_and_empty_requests_are_skipped() {
    let server = start(&[]);
    let mut client = server.client();
    client.write("\r\n*0\r\n*-1\r\n  SET 'a key' \"\\x00 \\n\"\nGET \"a key\"\r\n");
    assert_eq!([client.read(), client.read()], [Value::ok(), Value::bulk("\0 \n")]);
}

#[test]
fn large_binary_values_come_back_whole() {
    let server = start(&[]);
    let mut client = server.client();
    for length in [4095, 32 * 1024 - 1, 32 * 1024, 5_000_000] {
        let value: Vec<_> = (0..length).map(|n| (n % 251) as u8).collect();
        client.require(&[&b"MSET"[..], b"a", &value, b"b", &value]).unwrap();
        assert!(client.call("MGET a b").items() == [Value::bulk(&value), Value::bulk(&value)]);
    }
}

#[test]
fn long_values_and_short_commands_keep_their_order_in_a_pipeline() {
    let server = start(&[]);
    let mut client = server.client();
    let values = [70_000, 3, 65_536, 900_000, 200_000].map(|len| vec![(len % 251) as u8; len]);
    for value in &values {
        client.write(encode(&[&b"SET"[..], b"k", value]));
        client.write("GET k\r\n");
    }
    for value in &values {
        assert!([client.read(), client.read()] == [Value::ok(), Value::bulk(value)]);
    }
    (0..20).for_each(|_| assert_serves(&mut client));
}

#[test]
fn a_client_in_the_middle_of_a_long_value_can_leave_or_be_killed() {
    let server = start(&[]);
    let mut other = server.client();
    let request = encode(&[&b"SET"[..], b"k", &[7; 500_000]]);
    for is_killed in [false, true] {
        let (mut client, before) = (server.client(), other.info("total_net_input_bytes").integer());
        client.write(&request[..300_000]);
        wait_until("it is read", || {
            other.info("total_net_input_bytes").integer() >= before + 300_000
        });
        match is_killed {
            true => assert_eq!(other.call("CLIENT KILL TYPE normal").integer(), 1),
            false => client.finish_writing(),
        }
        assert_eq!(client.read_to_close(), []);
    }
    assert_eq!(other.call("EXISTS k").integer(), 0);
}

#[test]
fn a_malformed_frame_closes_only_its_own_connection() {
    let server = start(&[]);
    let mut bystander = server.client();
    let endless = "1".repeat(70_000);
    for (frame, complaint) in [
        ("*x\r\n", "invalid multibulk length"),
        ("*3000000000\r\n", "invalid multibulk length"),
        ("*1\r\n$-1\r\n", "invalid bulk length"),
        ("*1\r\n$536870913\r\n", "invalid bulk length"),
        ("*1\r\n:1\r\n", "expected '$', got ':'"),
        ("GET \"k\r\n", "unbalanced quotes in request"),
        (&endless, "too big inline request"),
        (&format!("*{endless}"), "too big mbulk count string"),
        (&format!("*1\r\n${endless}"), "too big bulk count string"),
    ] {
        let mut client = server.client();
        client.write(format!("SET before done\r\n{frame}"));
        let error = Value::Error(format!("ERR Protocol error: {complaint}"));
        assert_eq!(client.read_to_close(), [Value::ok(), error]);
        assert_eq!(bystander.call("GETDEL before"), Value::bulk("done"));
    }
}

#[test]
fn nothing_after_a_malformed_frame_or_quit_is_run() {
    let server = start(&[]);
    for ending in ["*x", "QUIT"] {
        let mut client = server.client();
        client.write(format!("{ending}\r\nSET after run\r\n"));
        assert_eq!(client.read_to_close().len(), 1);
        assert!(server.client().call("GET after").is_nil());
    }
}

#[test]
fn a_command_cut_short_by_a_disconnect_is_not_run() {
    let server = start(&[]);
    let mut observer = server.client();
    let mut client = server.client();
    assert_serves(&mut client);
    client.write("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$5\r\nval");
    drop(client);
    observer.wait_for_info("connected_clients", 1);
    assert!(observer.call("GET k").is_nil());
}

#[test]
fn a_client_that_closes_its_sending_half_still_gets_its_replies() {
    let server = start(&[]);
    let mut client = server.client();
    client.write("MSET a 1 b 2\r\nINCR a\r\n");
    client.finish_writing();
    assert_eq!(client.read_to_close(), [Value::ok(), Value::Integer(2)]);
}

#[test]
fn a_million_commands_may_be_written_before_any_reply_is_read() {
    const COMMANDS: usize = 1_000_000;
    let server = start(&[]);
    let mut client = server.client();
    client.write("INCR a\r\nINCR b\r\n".repeat(COMMANDS / 2));
    for index in 0..COMMANDS {
        assert_eq!(client.read(), Value::Integer(index as i64 / 2 + 1));
    }
}
