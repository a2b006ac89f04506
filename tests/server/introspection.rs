//! What the server says of itself: INFO, SLOWLOG, HELP and DEBUG.

use slotwise_testkit::cluster::Node;
use slotwise_testkit::{Client, Value};

use crate::{assert_serves, for_numbers, start};

fn micros(client: &mut Client) -> i64 {
    let time = client.call("TIME");
    time.items()[0].integer() * 1_000_000 + time.items()[1].integer()
}

/// The arguments of each entry in the slow log, oldest first.
fn slow_commands(client: &mut Client) -> Vec<String> {
    let words = |entry: &Value| {
        entry.items()[3].items().iter().map(Value::text).collect::<Vec<_>>().join(" ")
    };
    client.call("SLOWLOG GET -1").items().iter().rev().map(words).collect()
}

#[test]
fn info_names_both_versions_and_sums_over_all_cores() {
    let server = start(&[]);
    let mut clients: Vec<_> = (0..4).map(|_| server.client()).collect();
    for client in &mut clients {
        for_numbers(client, 0..50, |n| format!("MSET a{n} 1 b{n} 2"));
    }
    let client = &mut clients[0];
    assert_eq!(client.info("redis_version").text(), "8.8.0");
    assert_eq!(client.info("slotwise_version").text(), env!("CARGO_PKG_VERSION"));
    assert!(client.info("cmdstat_mset").text().starts_with("calls=200,"));
    assert!(client.info("db0").text().starts_with("keys=100,expires=0,"));
    let before = client.info("used_memory").integer();
    client.call("SETRANGE large 20000000 x");
    assert!(client.info("used_memory").integer() > before + 15_000_000);
}

#[test]
fn the_slow_log_keeps_only_slow_commands_with_their_client() {
    let server = start(&["--enable-debug-command", "yes", "--slowlog-log-slower-than", "100000"]);
    let mut client = server.client();
    client.ok("CLIENT SETNAME sleeper");
    let log = client.pipeline(["DEBUG SLEEP 0.11", "SLOWLOG GET 1"]).remove(1);
    let [_, _, micros, words, address, name] = log.items()[0].items() else { panic!("{log}") };
    assert!(micros.integer() >= 100_000);
    assert_eq!(words.items(), ["DEBUG", "SLEEP", "0.11"].map(Value::bulk));
    assert!(client.call("CLIENT INFO").text().contains(&format!(" addr={} ", address.text())));
    assert_eq!(name.text(), "sleeper");
}

#[test]
fn the_slow_log_times_all_the_pieces_of_a_split_command() {
    let server = start(&["--slowlog-log-slower-than", "0"]);
    let mut client = server.client();
    let keys: String = (0..5000).map(|n| format!(" k{n}")).collect();
    client.pipeline([format!("MSET{keys}"), format!("DEL{keys}")]);
    let log = client.call("SLOWLOG GET 2");
    for (entry, name) in log.items().iter().zip(["del", "mset"]) {
        let counted = format!("calls=1,usec={},", entry.items()[2].integer());
        assert!(client.info(&format!("cmdstat_{name}")).text().starts_with(&counted), "{log}");
    }
    assert_eq!(log.items().len(), 2);
}

#[test]
fn the_slow_log_cuts_long_commands_and_hides_passwords() {
    let server = start(&[]);
    let mut client = server.client();
    client.ok("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 5");
    client.ok("CONFIG SET slowlog-entry-max-argc 6 slowlog-entry-max-string-len 12");
    for line in [
        "MSET a 1 b 2 c 3 d 4",
        "SET k 123456789012345",
        "CONFIG SET REQUIREPASS secret",
        "AUTH secret",
        "HELLO 2 AUTH default secret",
    ] {
        client.call(line);
    }
    let expected = [
        "MSET a 1 b 2 ... (4 more arguments)",
        "SET k 123456789012... (3 more bytes)",
        "CONFIG SET REQUIREPASS (redacted)",
        "AUTH (redacted)",
        "HELLO 2 AUTH (redacted) (redacted)",
    ];
    assert_eq!(slow_commands(&mut client), expected);
}

#[test]
fn help_lists_every_subcommand_of_every_container() {
    // Only a node answers CLUSTER HELP.
    let server = Node::start(crate::PROGRAM, &["--enable-debug-command", "yes"]);
    let mut client = server.client();
    let names = client.call("COMMAND LIST FILTERBY PATTERN *|*");
    assert!(names.items().contains(&Value::bulk("object|encoding")));
    for (container, name) in names.items().iter().filter_map(|name| name.text().split_once('|')) {
        let help = client.call(&format!("{container} HELP"));
        let is_usage = |line: &Value| line.text().split(' ').next() == Some(&name.to_uppercase());
        assert!(help.items().iter().any(is_usage), "{container} HELP lacks {name}");
    }
}

#[test]
fn a_short_request_cannot_ask_for_endless_descriptions() {
    let server = start(&[]);
    let mut client = server.client();
    let id = client.call("CLIENT ID").integer();
    for (command, name) in
        [("COMMAND INFO", "get"), ("COMMAND DOCS", "get"), ("CLIENT LIST ID", &id.to_string())]
    {
        let reply = client.call(&format!("{command} {}", format!("{name} ").repeat(10_001)));
        assert_eq!(reply.error(), "ERR at most 10000 can be described at once");
    }
}

#[test]
fn debug_is_refused_unless_it_is_enabled() {
    let server = start(&[]);
    let mut client = server.client();
    let subcommands = client.call("COMMAND INFO debug");
    for subcommand in subcommands.items()[0].items()[9].items() {
        let (name, arity) = (subcommand.items()[0].text(), subcommand.items()[1].integer());
        let line = name.replace('|', " ") + &" 0".repeat(arity.unsigned_abs() as usize - 2);
        assert!(client.call(&line).error().starts_with("ERR DEBUG command not allowed."), "{line}");
    }
    assert!(client.call("CONFIG SET enable-debug-command yes").error().contains("immutable"));
    let replies = client.pipeline(["MULTI", "DEBUG SLEEP 0", "EXEC"]);
    assert!(replies[2].error().starts_with("EXECABORT"));
}

#[test]
fn debug_sleep_stops_every_core() {
    let server = start(&["--enable-debug-command", "local"]);
    let (mut sleeper, mut other) = (server.client(), server.client());
    assert_serves(&mut sleeper);
    let mut times = vec![micros(&mut other)];
    sleeper.write("DEBUG SLEEP 0.2\r\nCLIENT SETNAME awake\r\n");
    while !other.call("CLIENT LIST").text().contains("name=awake") {
        times.push(micros(&mut other));
    }
    times.push(micros(&mut other));
    assert!(times.windows(2).any(|pair| pair[1] - pair[0] >= 200_000));
}
