//! MONITOR: the order of its lines, and the life of its connection.

use std::collections::BTreeMap;

use slotwise_testkit::{Client, Server, Value, wait_until};

use crate::{assert_serves, crowd, start};

fn monitor(server: &Server) -> Client {
    let mut monitor = server.client();
    monitor.ok("MONITOR");
    monitor
}

/// The next line's time, sender and command.
fn next_line(monitor: &mut Client) -> (f64, String, String) {
    let line = monitor.read();
    let (time, rest) = line.text().split_once(" [").unwrap();
    let (sender, command) = rest.split_once("] ").unwrap();
    (time.parse().unwrap(), sender.into(), command.into())
}

/// The commands up to an `ECHO end`, without their quotes.
fn commands(monitor: &mut Client) -> Vec<String> {
    let lines = std::iter::repeat_with(|| next_line(monitor).2.replace('"', ""));
    lines.take_while(|command| command != "ECHO end").collect()
}

/// Each command adds its own name to two lists, which thus hold the true order.
#[test]
fn all_monitors_see_the_order_in_which_commands_took_effect() {
    let server = start(&[]);
    let mut monitors = [monitor(&server), monitor(&server)];
    crowd(&server, 6, |number, client| {
        for batch in 0..30 {
            let push = |key, step| format!("RPUSH {key} {number}-{batch}-{step}");
            let script = format!(
                "EVAL \"redis.call('RPUSH', 'a', ARGV[1]) redis.call('RPUSH', 'b', ARGV[1])\" 0 \
                 {number}-{batch}-script"
            );
            let (multi, exec) = ("MULTI".to_owned(), "EXEC".to_owned());
            let block = [multi, push("b", 2), push("c", 2), exec];
            let lines = [push("a", 0), push("b", 0), "PING".into(), push("c", 1), script];
            client.pipeline(lines.into_iter().chain(block));
        }
    });
    let mut client = server.client();
    client.call("ECHO end");
    let [seen, seen_too] = monitors.each_mut().map(commands);
    assert_eq!(seen, seen_too);
    assert_eq!(seen.len(), 6 * 30 * 11);
    let mut lists = BTreeMap::<&str, Vec<Value>>::new();
    for (index, command) in seen.iter().enumerate() {
        if let Some((key, item)) = command.strip_prefix("RPUSH ").and_then(|it| it.split_once(' '))
        {
            lists.entry(key).or_default().push(Value::bulk(item));
        } else if command == "EXEC" {
            assert!(seen[index - 2..index].iter().all(|command| command.ends_with("-2")));
        } else if command.starts_with("EVAL") {
            assert!(seen[index..index + 3].iter().all(|command| command.ends_with("-script")));
        }
    }
    for (key, items) in lists {
        assert_eq!(client.call(&format!("LRANGE {key} 0 -1")).items(), items, "{key}");
    }
}

#[test]
fn a_command_is_shown_before_those_that_were_sent_after_its_reply() {
    let server = start(&[]);
    let (mut monitor, mut clients) = (monitor(&server), [(); 4].map(|()| server.client()));
    let sent: Vec<String> =
        (0..200).map(|n| format!("{} {n}", ["ECHO", "GET", "MGET a b c"][n % 3])).collect();
    sent.iter().enumerate().for_each(|(n, command)| _ = clients[n % 4].call(command));
    let lines: Vec<_> = sent.iter().map(|_| next_line(&mut monitor)).collect();
    assert_eq!(lines.iter().map(|line| line.2.replace('"', "")).collect::<Vec<_>>(), sent);
    assert!(lines.is_sorted_by_key(|line| line.0));
}

#[test]
fn no_password_is_shown() {
    let server = start(&[]);
    let (mut monitor, mut client) = (monitor(&server), server.client());
    client.pipeline([
        "CONFIG SET requirepass secret",
        "AUTH secret",
        "AUHT secret",
        "AUTH default wrong-secret",
        "HELLO 2 AUTH default secret",
        "MULTI",
        "AUTH secret",
        "EXEC",
        "ECHO end",
    ]);
    let auth = "AUTH (redacted)";
    let hello = "HELLO 2 AUTH (redacted) (redacted)";
    let expected = [auth, "AUTH (redacted) (redacted)", hello, "MULTI", auth, "EXEC"];
    assert_eq!(commands(&mut monitor), expected);
}

#[test]
fn a_client_on_the_unix_socket_is_named_by_its_path() {
    let server = start(&["--unixsocket", "the.sock"]);
    let mut monitor = monitor(&server);
    Client::connect_unix(&server.dir().join("the.sock")).unwrap().ok("SELECT 3");
    let sender = next_line(&mut monitor).1;
    assert!(sender.starts_with("3 unix:") && sender.ends_with("the.sock"), "{sender}");
}

#[test]
fn a_monitor_is_listed_outlives_the_timeout_and_ends_with_reset() {
    let server = start(&["--timeout", "1"]);
    let (mut monitor, mut idle) = (monitor(&server), server.client());
    assert_eq!(idle.read_to_close(), []);
    let mut client = server.client();
    assert_eq!(client.call("CLIENT LIST").text().matches("flags=O").count(), 1);
    assert_eq!(monitor.call("RESET").text(), "RESET");
    client.ok("SET k v");
    assert_eq!(monitor.call("GET k"), Value::bulk("v"));
}

#[test]
fn a_monitor_that_does_not_read_is_closed_at_its_output_limit() {
    let server = start(&["--client-output-buffer-limit", "normal 1mb 0 0"]);
    let (_monitor, mut client) = (monitor(&server), server.client());
    let set = format!("SET k {}", "x".repeat(100_000));
    wait_until("the monitor is closed", || {
        client.ok(&set);
        client.info("client_output_buffer_limit_disconnections").text() == "1"
    });
    client.wait_for_info("connected_clients", 1);
}

#[test]
fn a_replica_shows_what_its_primary_sends() {
    let primary = start(&["--repl-diskless-sync-delay", "0"]);
    let replica = start(&["--replicaof", "127.0.0.1", &primary.address().port().to_string()]);
    replica.client().wait_for_link("up");
    let mut monitor = monitor(&replica);
    primary.client().pipeline(["SELECT 2", "GET k", "RPUSH list a"]);
    let lines = std::iter::repeat_with(|| next_line(&mut monitor));
    let (_, sender, command) = lines.into_iter().find(|line| line.2.contains("list")).unwrap();
    assert_eq!((sender, &*command), (format!("2 {}", primary.address()), r#""RPUSH" "list" "a""#));
}

#[test]
fn a_busy_script_can_be_killed_while_it_is_monitored() {
    let server = start(&["--busy-reply-threshold", "10"]);
    let (mut monitor, mut runner, mut admin) = (monitor(&server), server.client(), server.client());
    runner.send("EVAL 'while true do end' 0");
    wait_until("the script is busy", || matches!(admin.call("PING"), Value::Error(_)));
    admin.ok("SCRIPT KILL");
    assert!(runner.read().error().contains("killed"));
    assert_serves(&mut admin);
    admin.call("ECHO end");
    assert!(commands(&mut monitor).contains(&"EVAL while true do end 0".to_owned()));
}
