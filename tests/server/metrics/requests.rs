//! HTTP, well and badly spoken.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::{Watched, response};
use crate::home::Home;
use crate::{assert_serves, start};

#[test]
fn each_request_gets_its_status() {
    let watched = Watched::start(&[]);
    let long = format!("GET /healthz HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(9000));
    let crowded = format!("GET /healthz HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(65));
    for (request, status) in [
        ("GET /metrics?name=x HTTP/1.0\n\n", 200),
        ("GET http://host:1/metrics HTTP/1.1\r\n\r\n", 200),
        ("GET /../metrics HTTP/1.1\r\n\r\n", 404),
        ("POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", 405),
        ("*1\r\n$4\r\nPING\r\n", 400),
        ("\x16\x03\x01", 400),
        (&long, 431),
        (&crowded, 431),
    ] {
        assert_eq!(watched.exchange(request.as_bytes()).0, status, "{request:.40}");
    }
    assert_eq!(watched.exchange(b"HEAD /metrics HTTP/1.1\r\n\r\n"), (200, String::new()));

    let mut slow = watched.connect();
    slow.set_nodelay(true).unwrap();
    b"GET /metrics HTTP/1.1\r\n\r\n".iter().for_each(|byte| slow.write_all(&[*byte]).unwrap());
    assert!(response(slow).1.contains("redis_up"));
}

#[test]
fn idle_connections_give_way_to_a_health_check() {
    let watched = Watched::start(&[]);
    let mut idle: Vec<_> = (0..40).map(|_| watched.connect()).collect();
    idle[39].write_all(b"GET /healthz HTT").unwrap();
    watched.expect("/healthz", 200, "ok");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    idle[39].write_all(b"P/1.1\r\n\r\n").unwrap();
    assert_eq!(response(idle.remove(39)).0, 200);
    assert_serves(&mut watched.server.client());
}

#[test]
fn it_is_off_by_default_and_a_taken_port_stops_the_start() {
    assert!(!start(&[]).log().contains("metrics"));
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let refusal = Home::new().refusal(&["--metrics-port", &port]);
    assert!(refusal.contains(&port) && refusal.contains("--metrics-port"), "{refusal}");
}
