//! Users that change, and connections that change user, while commands are under way.

use slotwise_testkit::{SHARD_COUNTS, Value, wait_until};

use super::{code, log_in};
use crate::{crowd, start};

const USERS: [&str; 3] = ["ann", "bob", "cy"];

#[test]
fn each_command_of_a_pipeline_is_judged_as_the_user_of_that_moment() {
    for shards in SHARD_COUNTS {
        let server = start(&["--shards", shards]);
        for user in USERS {
            server.client().ok(&format!("ACL SETUSER {user} on >secret +@all ~{user}:*"));
        }
        crowd(&server, 4, |seed, client| {
            let (mut rng, mut me) = (fastrand::Rng::with_seed(seed as u64), "default");
            let mut steps = Vec::new();
            for _ in 0..1000 {
                let (user, number) = (USERS[rng.usize(..USERS.len())], rng.u8(..));
                let refused_with = |code| if [user, "default"].contains(&me) { "" } else { code };
                steps.push(match rng.u8(..12) {
                    0 => (format!("AUTH {user} wrong"), "WRONGPASS"),
                    1 | 2 => (format!("AUTH {user} secret"), ""),
                    3 => (format!("HELLO 2 AUTH {user} secret"), ""),
                    4 => ("RESET".into(), ""),
                    5 | 6 => (format!("MSET {user}:{number} 1 {user}:x 2"), refused_with("NOPERM")),
                    // A script is judged when it runs, which is after later logins were planned.
                    7..10 => (
                        format!("EVAL \"redis.call('GET', ARGV[1])\" 0 {user}:{number}"),
                        refused_with("ERR"),
                    ),
                    _ => (format!("INCR {user}:{number}"), refused_with("NOPERM")),
                });
                match &*steps.last().unwrap().0 {
                    "RESET" => me = "default",
                    login if login.ends_with("secret") => me = user,
                    _ => {}
                }
            }
            let replies = client.pipeline(steps.iter().map(|(request, _)| request));
            for ((request, expected), reply) in steps.iter().zip(&replies) {
                assert_eq!(code(reply), *expected, "seed {seed}, {request}: {reply}");
            }
        });
    }
}

#[test]
fn a_pipeline_that_changes_its_own_rights_gets_the_new_ones_at_once() {
    let replies = start(&[]).client().pipeline([
        "ACL SETUSER ann on nopass +@all ~a",
        "AUTH ann any",
        "SET a 1",
        "ACL SETUSER ann resetkeys ~b",
        "SET a 1",
        "SET b 1",
        "ACL SETUSER ann -set",
        "SET b 1",
        "AUTH default any",
        "ACL SETUSER default -set",
        "SET b 1",
    ]);
    let refused = replies.iter().enumerate().filter(|(_, reply)| **reply != Value::ok());
    assert!(
        refused.map(|(index, reply)| (index, code(reply))).eq([4, 7, 10].map(|it| (it, "NOPERM")))
    );
}

#[test]
fn no_write_lands_after_the_reply_that_forbids_it() {
    const WRITERS: usize = 4;
    let server = start(&[]);
    for revocation in ["ACL SETUSER ann -incr", "ACL SETUSER ann resetkeys", "ACL DELUSER ann"] {
        let mut admin = server.client();
        admin.ok("FLUSHALL");
        admin.ok("ACL SETUSER ann on nopass +@all ~*");
        let mut seen = crowd(&server, WRITERS + 1, |number, client| {
            if number == WRITERS {
                wait_until("all write", || client.call("DBSIZE").integer() == WRITERS as i64);
                return client.pipeline([revocation, "MGET 0 1 2 3"]).pop();
            }
            client.ok("AUTH ann any");
            let batch =
                format!("INCR {number}\r\nEVAL \"return redis.call('INCR', {number})\" 0\r\n");
            let mut writes = || {
                client.try_write(batch.repeat(10).as_bytes()).is_ok()
                    && (0..20).all(|_| matches!(client.try_read(), Ok(Some(Value::Integer(_)))))
            };
            while writes() {}
            None
        });
        assert_eq!(seen.pop().unwrap(), Some(admin.call("MGET 0 1 2 3")), "{revocation}");
    }
}

#[test]
fn subscribers_on_every_core_hear_nothing_after_losing_their_channel() {
    let server = start(&[]);
    let mut admin = server.client();
    admin.ok("ACL SETUSER ann on nopass +@all &news");
    let mut listeners: Vec<_> = (0..8).map(|_| log_in(&server, "ann")).collect();
    listeners
        .iter_mut()
        .for_each(|listener| assert_eq!(code(&listener.call("SUBSCRIBE news")), ""));
    let replies =
        admin.pipeline(["ACL SETUSER ann resetchannels", "PUBLISH news late", "CLIENT LIST"]);
    assert_eq!(replies[1], Value::Integer(0));
    assert!(!replies[2].text().contains("user=ann"));
    listeners.iter_mut().for_each(|listener| assert_eq!(listener.read_to_close(), []));
}

#[test]
fn a_new_user_inherits_no_connection_from_a_deleted_one() {
    let server = start(&[]);
    let mut admin = server.client();
    let names: Vec<_> = (0..300).map(|number| format!("user{number:03}")).collect();
    admin.pipeline(
        names.iter().rev().map(|name| format!("ACL SETUSER {name} on nopass +@all ~{name}")),
    );
    let (mut deleted, mut kept) = (log_in(&server, "user200"), log_in(&server, "user201"));
    admin.pipeline(["MULTI", "ACL DELUSER user200", "ACL SETUSER user200 on +@all ~*", "EXEC"]);
    assert_eq!(deleted.read_to_close(), []);
    kept.ok("SET user201 v");
    assert_eq!(admin.call("ACL USERS").texts()[1..], names);
}

#[test]
fn the_rest_of_a_transaction_that_deletes_its_own_user_is_refused() {
    let server = start(&["--user", "ann", "on", "nopass", "+@all", "~*"]);
    let mut ann = log_in(&server, "ann");
    let replies = ann.pipeline(["MULTI", "ACL DELUSER ann", "SET k v", "EXEC"]);
    assert!(replies[3].items().iter().map(code).eq(["", "NOPERM"]));
    assert_eq!(ann.read_to_close(), []);
}

#[test]
fn a_blocked_command_that_is_refused_in_the_end_counts_as_no_call() {
    let server = start(&["--user ann on nopass +blpop ~jobs"]);
    let (mut admin, mut ann) = (server.client(), log_in(&server, "ann"));
    ann.send("BLPOP jobs 0");
    admin.wait_for_info("blocked_clients", 1);
    admin.pipeline(["ACL SETUSER ann resetkeys", "RPUSH jobs one"]);
    assert_eq!(code(&ann.read()), "NOPERM");
    let counts = admin.info("cmdstat_blpop");
    assert!(counts.text().starts_with("calls=0,") && counts.text().contains(",rejected_calls=1,"));
}

#[test]
fn the_log_names_the_client_and_cuts_a_long_key() {
    let server = start(&[]);
    let mut admin = server.client();
    admin.ok("ACL SETUSER ann on nopass +@all");
    let script = format!("EVAL \"redis.call('GET', ARGV[1])\" 0 {}", "k".repeat(5000));
    log_in(&server, "ann").pipeline(["CLIENT SETNAME till", &script, "PING"]);
    let log = admin.call("ACL LOG");
    assert_eq!(log.items()[0].field("object").text(), "k".repeat(4096));
    let client = log.items()[0].field("client-info").text();
    assert!(client.contains(" name=till ") && client.contains(" cmd=eval user=ann "), "{client}");
}

#[test]
fn a_user_has_a_limited_number_of_rules() {
    let server = start(&["--shards", "1"]);
    let selectors = |count: usize| format!("ACL SETUSER ann{}", " ()".repeat(count));
    server.client().ok(&selectors(10_000));
    assert!(
        server
            .client()
            .call(&selectors(1))
            .error()
            .ends_with("At most 10000 rules of one kind are allowed")
    );
}
