//! Clients that wait for lists: who is served, and that no element is lost or doubled.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use slotwise_testkit::{Client, SHARD_COUNTS, Server, SetOnDrop, encode};

use crate::start;

/// Enough keys that, of several shards, each gets some.
const KEYS: usize = 8;

fn on_each_shard_count(test: impl Fn(&Server, &mut Client)) {
    for shards in SHARD_COUNTS {
        let server = start(&["--shards", shards]);
        test(&server, &mut server.client());
    }
}

/// Sends `command`, and returns once the client waits.
fn block(mut client: Client, observer: &mut Client, command: &str) -> Client {
    let before = observer.info("blocked_clients").integer();
    client.send(command);
    observer.wait_for_info("blocked_clients", before + 1);
    client
}

fn all_keys() -> String {
    (0..KEYS).map(|key| format!("q{key} ")).collect()
}

#[test]
fn waiters_are_served_in_the_order_they_came() {
    on_each_shard_count(|server, client| {
        // Waiters on one key and on keys of several shards stand in the same line.
        let commands = (0..12).map(|turn| match turn % 3 {
            0 => "BLPOP q0 0".to_owned(),
            1 => format!("BLPOP {} 0", all_keys()),
            _ => format!("BLMOVE q0 done{turn} LEFT LEFT 0"),
        });
        let waiters: Vec<_> = commands.map(|line| block(server.client(), client, &line)).collect();
        assert_eq!(client.call("RPUSH q0 0 1 2 3 4").integer(), 5);
        for element in 5..12 {
            assert_eq!(client.call(&format!("RPUSH q0 {element}")).integer(), 1);
        }
        for (turn, mut waiter) in (0..).zip(waiters) {
            let reply = waiter.read();
            assert_eq!(reply.as_items().map_or(&reply, |pair| &pair[1]).integer(), turn);
        }
    });
}

#[test]
fn a_waiter_on_several_keys_is_served_once() {
    on_each_shard_count(|server, client| {
        for first in 0..KEYS {
            let mut waiter = block(server.client(), client, &format!("BLPOP {} 0", all_keys()));
            client.pipeline((0..KEYS).map(|step| format!("RPUSH q{} x", (first + step) % KEYS)));
            assert_eq!(waiter.read().texts(), [&format!("q{first}"), "x"]);
            assert_eq!(client.call(&format!("DEL {}", all_keys())).integer(), KEYS as i64 - 1);
        }
    });
}

#[test]
fn a_timeout_that_races_a_push_neither_loses_nor_doubles() {
    const ELEMENTS: i64 = 600;
    on_each_shard_count(|server, client| {
        let all_pushed = AtomicBool::new(false);
        let consume = |keys: &str| {
            let (mut consumer, mut taken) = (server.client(), Vec::new());
            loop {
                let last_try = all_pushed.load(Ordering::SeqCst);
                match consumer.call(&format!("BLPOP {keys} 0.001")).as_items() {
                    Some(pair) => taken.push(pair[1].integer()),
                    None if last_try => return taken,
                    None => {}
                }
            }
        };
        let keys = all_keys();
        let mut taken: Vec<_> = thread::scope(|scope| {
            let ending = SetOnDrop(&all_pushed);
            let consumers = ["q0", "q1 q2", &keys].map(|keys| scope.spawn(move || consume(keys)));
            for element in 0..ELEMENTS {
                client.call(&format!("RPUSH q{} {element}", element as usize % KEYS));
                if element % 10 == 0 {
                    // The next push then comes just as the consumers' own timeouts pass.
                    assert!(client.call("BLPOP never 0.001").is_nil());
                }
            }
            drop(ending);
            consumers.into_iter().flat_map(|consumer| consumer.join().unwrap()).collect()
        });
        taken.sort_unstable();
        assert_eq!(taken, Vec::from_iter(0..ELEMENTS));
        client.wait_for_info("blocked_clients", 0);
    });
}

#[test]
fn a_waiter_that_disconnects_takes_nothing() {
    on_each_shard_count(|server, client| {
        let wide = format!("BRPOP {} 0", all_keys());
        for command in ["BLPOP q0 0", "BLMOVE q0 q1 LEFT LEFT 0", &wide] {
            let leaver = block(server.client(), client, command);
            let mut stayer = block(server.client(), client, "BLPOP q0 0");
            drop(leaver);
            client.wait_for_info("blocked_clients", 1);
            client.call("RPUSH q0 first second");
            assert_eq!(stayer.read().texts(), ["q0", "first"]);
            assert_eq!(client.call("LPOP q0 9").texts(), ["second"]);
            assert_eq!(client.call("DBSIZE").integer(), 0);
        }
    });
}

#[test]
fn a_hundred_pipelined_pops_wait_one_after_the_other() {
    on_each_shard_count(|server, client| {
        let key = |turn| format!("q{}", turn % KEYS);
        let mut waiter = server.client();
        let pops = (0..100).flat_map(|turn| {
            [encode(&["INCR", "begun"]), encode(&["BLPOP", &key(turn), "never", "0"])]
        });
        waiter.write(pops.collect::<Vec<_>>().concat());
        for turn in 0..100 {
            // The reply before a blocked command comes at once; the command after it has not run.
            assert_eq!(waiter.read().integer(), turn as i64 + 1);
            assert_eq!(client.call("GET begun").integer(), turn as i64 + 1);
            client.call(&format!("RPUSH {} {turn}", key(turn)));
            assert_eq!(waiter.read().texts(), [key(turn), turn.to_string()]);
        }
        assert_eq!(client.call("KEYS *").texts(), ["begun"]);
    });
}

#[test]
fn an_element_runs_down_a_chain_of_moves_before_the_next_command() {
    on_each_shard_count(|server, client| {
        let forwards = Vec::from_iter(0..KEYS);
        let backwards = forwards.iter().rev().copied().collect();
        for links in [forwards, backwards] {
            let moves =
                links.iter().map(|link| format!("BLMOVE q{link} q{} LEFT LEFT 0", link + 1));
            let movers: Vec<_> = moves.map(|line| block(server.client(), client, &line)).collect();
            let replies = client.pipeline(["RPUSH q0 job", "LPOP q0", &format!("LPOP q{KEYS}")]);
            assert!(replies[1].is_nil());
            assert_eq!(replies[2].text(), "job");
            movers.into_iter().for_each(|mut mover| assert_eq!(mover.read().text(), "job"));
            assert_eq!(client.call("DBSIZE").integer(), 0);
        }
    });
}

#[test]
fn an_element_that_circles_between_lists_is_always_in_exactly_one() {
    const LAPS: usize = 40;
    on_each_shard_count(|server, client| {
        let exists = format!("EXISTS {}", all_keys());
        client.call("RPUSH q0 token");
        thread::scope(|scope| {
            let movers = Vec::from_iter((0..KEYS).map(|link| {
                let line = format!("BLMOVE q{link} q{} LEFT RIGHT 0", (link + 1) % KEYS);
                let mut mover = server.client();
                scope.spawn(move || {
                    (0..LAPS).for_each(|_| assert_eq!(mover.call(&line).text(), "token"));
                })
            }));
            while !movers.iter().all(|mover| mover.is_finished()) {
                assert_eq!(client.call(&exists).integer(), 1);
            }
        });
        assert_eq!(client.call("LRANGE q0 0 -1").texts(), ["token"]);
    });
}

#[test]
fn client_unblock_ends_a_wait_as_a_timeout_or_an_error() {
    on_each_shard_count(|server, client| {
        let mut waiter = server.client();
        let unblock = format!("CLIENT UNBLOCK {}", waiter.call("CLIENT ID").integer());
        for command in ["BLPOP q0 0", &format!("BLPOP {} 0", all_keys()), "BRPOPLPUSH q0 q1 0"] {
            waiter = block(waiter, client, command);
            assert_eq!(client.call(&unblock).integer(), 1);
            assert!(waiter.read().is_nil());

            waiter = block(waiter, client, command);
            assert_eq!(client.call(&format!("{unblock} ERROR")).integer(), 1);
            assert_eq!(waiter.read().error(), "UNBLOCKED client unblocked via CLIENT UNBLOCK");

            assert_eq!(client.call(&unblock).integer(), 0);
            assert_eq!(client.pipeline(["RPUSH q0 kept", "LPOP q0"])[1].text(), "kept");
        }
    });
}

#[test]
fn client_unblock_that_races_a_push_says_which_won() {
    on_each_shard_count(|server, client| {
        let (mut waiter, mut pusher) = (server.client(), server.client());
        let unblock = format!("CLIENT UNBLOCK {}", waiter.call("CLIENT ID").integer());
        for turn in 0..40 {
            let key = format!("q{}", turn % KEYS);
            waiter = block(waiter, client, &format!("BLPOP {key} q0 0"));
            pusher.send(&format!("RPUSH {key} x"));
            let unblocked = client.call(&unblock).integer();
            pusher.read();
            assert_eq!(waiter.read().is_nil(), unblocked == 1);
            assert_eq!(client.call(&format!("DEL {key}")).integer(), unblocked);
        }
    });
}
