//! The lines of MONITOR, beside those of Redis.

use slotwise_testkit::Server;

use crate::{start_peer, start_slotwise};

const COMMANDS: &[&str] = &[
    "set Mixed case",
    r#"SET "\x00\x01\x07\x08\t\n\x0b\r\x1f \"'\\~\x7f\x80\xff" """#,
    "MSET a 1 b 2 c 3",
    "EXPIRE a 100",
    "INCR Mixed",
    "GET",
    "NOSUCH command",
    "CONFIG GET port",
    "CLIENT SETNAME me",
    "CLIENT LIST",
    "SELECT 2",
    "SELECT 99",
    "BLPOP nothing 0.01",
    "PUBLISH channel message",
    "AUTH user password",
    "HELLO 2 AUTH default password SETNAME you",
    "MULTI",
    "SET a 1",
    "SELECT 3",
    r#"EVAL "return redis.call('incr', 'n')" 0"#,
    "CONFIG GET port",
    "PING",
    "EXEC",
    "WATCH a",
    "SET a 2",
    "MULTI",
    "GET a",
    "EXEC",
    "MULTI",
    "GET",
    "EXEC",
    "MULTI",
    "GET a",
    "EXEC now",
    "MULTI",
    "MONITOR",
    "DISCARD",
    "EXEC",
    r#"EVAL "redis.call('select', 5) redis.call('set', KEYS[1], 1.5) redis.pcall('get')" 1 k"#,
    "EVALSHA nothing 0",
    r##"FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() redis.call('get', 'k') end)""##,
    "FCALL f 0",
    "SUBSCRIBE channel",
    "RESET",
    "ECHO end",
];

/// The lines for the commands, with neither the time nor the client's port.
fn lines(server: &Server, is_pipelined: bool) -> Vec<String> {
    let (mut monitor, mut client) = (server.client(), server.client());
    monitor.ok("MONITOR");
    match is_pipelined {
        true => drop(client.pipeline(COMMANDS)),
        false => COMMANDS.iter().for_each(|command| drop(client.call(command))),
    }
    let line = || {
        let line = monitor.read();
        let (time, rest) = line.text().split_once(' ').unwrap();
        let (sender, command) = rest.split_once(']').unwrap();
        format!("{} {}]{command}", time.len(), sender.split(':').next().unwrap())
    };
    std::iter::repeat_with(line).take_while(|line| !line.ends_with("\"end\"")).collect()
}

#[test]
fn monitor_shows_what_redis_shows() {
    let expected = lines(&start_peer("REDIS_SERVER"), false);
    for (shards, is_pipelined) in [("1", true), ("4", false), ("4", true)] {
        assert_eq!(lines(&start_slotwise(shards), is_pipelined), expected);
    }
}
