//! The parts that wait in a dock do not keep a core from its own clients.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_testkit::encode;

use crate::calm::Calm;
use crate::host::MILLISECOND;

#[test]
fn a_tick_leaves_some_slow_parts_for_the_next() {
    const CLIENTS: usize = 200;
    const DEPTH: usize = 65;
    // The key is the second core's. Only that runs a large part, so the others queue behind it.
    let (mut server, increment) = (Calm::new(2, CLIENTS), encode(&["INCR", "a"]));
    for client in 0..CLIENTS - 1 {
        server.receive(client, &increment.repeat(if client == 0 { DEPTH } else { 1 }));
        server.tick(0);
    }
    server.host.command_time.store(MILLISECOND / 10, Relaxed);
    let as_owner = server.tick(1);
    server.receive(CLIENTS - 1, &increment);
    let as_helper = server.tick(0);
    for took in [as_owner, as_helper] {
        assert!((MILLISECOND..10 * MILLISECOND).contains(&took), "a tick took {took} µs");
    }
    server.settle();
    for client in 1..CLIENTS {
        assert_eq!(server.outputs[client], format!(":{}\r\n", DEPTH + client).as_bytes());
    }
}
