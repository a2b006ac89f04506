//! Who can reach the server, and what they may do before they authenticate.

use std::fs;
use std::net::{Ipv6Addr, TcpListener};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use slotwise_testkit::{Client, Server, Value};

use crate::{PROGRAM, assert_serves, start};

#[test]
fn by_default_it_listens_on_loopback_only() {
    // The shell passes on the port, and leaves out the guard's own --bind.
    let script = r#"exec "$0" --port "$2""#;
    let server = Server::spawn(Command::new("sh").args(["-c", script, PROGRAM])).unwrap();
    let server = server.ready().unwrap();
    let port = format!(":{:04X}", server.address().port());
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let rows = tables.iter().flatten().flat_map(|table| table.lines());
    let listening: Vec<_> = rows
        .map(|row| row.split_whitespace().collect::<Vec<_>>())
        .filter_map(|row| row[1].strip_suffix(&port).filter(|_| row[3] == "0A"))
        .collect();
    let loopback = ["0100007F", "00000000000000000000000001000000"];
    assert!(!listening.is_empty() && listening.iter().all(|host| loopback.contains(host)));
    let setting = server.client().call("CONFIG GET protected-mode");
    assert_eq!(setting.items()[1].text(), "yes");
}

#[test]
fn it_serves_ipv6_where_the_host_has_it() {
    // The dash makes the address optional.
    let server = start(&["--bind", "127.0.0.1", "-::1"]);
    let connection = Client::connect((Ipv6Addr::LOCALHOST, server.address().port()));
    assert_eq!(connection.is_ok(), TcpListener::bind("[::1]:0").is_ok());
    if let Ok(mut client) = connection {
        assert!(client.call("CLIENT INFO").text().contains(" addr=[::1]:"));
    }
}

#[test]
fn it_serves_a_unix_socket_and_removes_it_at_the_end() {
    let mut server = start(&["--unixsocket", "server.sock", "--unixsocketperm", "640"]);
    let path = server.dir().join("server.sock");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    let mut client = Client::connect_unix(&path).unwrap();
    client.ok("SET k v");
    assert!(client.call("CLIENT INFO").text().contains(" flags=U "));
    assert_eq!(server.client().call("GET k"), Value::bulk("v"));
    client.send("SHUTDOWN");
    assert!(server.wait_for_exit().success());
    assert!(!path.exists());
}

#[test]
fn requirepass_takes_effect_in_the_middle_of_a_pipeline() {
    let server = start(&["--requirepass", "secret"]);
    let replies = server.client().pipeline([
        "SET k early",
        "AUTH wrong",
        "GET k",
        "AUTH secret",
        "GET k",
        "RESET",
        "GET k",
        "HELLO 2 AUTH default secret",
        "DBSIZE",
    ]);
    let code = |index: usize| replies[index].error().split(' ').next().unwrap();
    assert_eq!([0, 1, 2, 6].map(code), ["NOAUTH", "WRONGPASS", "NOAUTH", "NOAUTH"]);
    assert_eq!(replies[3..5], [Value::ok(), Value::NilBulk]);
    assert_eq!(replies[8], Value::Integer(0));
}

#[test]
fn requests_are_small_until_a_client_authenticates() {
    let server = start(&["--requirepass", "secret"]);
    for (frame, what) in [("*11\r\n", "multibulk"), ("*1\r\n$16385\r\n", "bulk")] {
        let mut client = server.client();
        client.write(frame);
        let error = format!("ERR Protocol error: unauthenticated {what} length");
        assert_eq!(client.read_to_close(), [Value::Error(error)]);
    }
    let large = format!("MSET a {} b 2 c 3 d 4 e 5 f 6", "x".repeat(20_000));
    assert_eq!(server.client().pipeline(["AUTH secret", &large]), [Value::ok(), Value::ok()]);
}

#[test]
fn an_http_request_is_dropped_before_its_body_is_run() {
    let server = start(&[]);
    for head in ["POST / HTTP/1.1\r\n", "GET / HTTP/1.1\r\nHost: localhost\r\n"] {
        let mut client = server.client();
        client.write(format!("{head}\r\nSET body run\r\n"));
        assert!(!client.read_to_close().contains(&Value::ok()));
    }
    let mut client = server.client();
    assert_serves(&mut client);
    assert!(client.call("GET body").is_nil());
}
