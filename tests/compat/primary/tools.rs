//! redis-cli as a replica.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use slotwise_testkit::{Server, Value, wait_until};

use super::start;
use crate::{SLOTWISE, output_of, peer, redis_tool};

fn cli(server: &Server) -> Command {
    redis_tool("redis-cli", server.address().port())
}

#[test]
fn it_fetches_a_snapshot_that_redis_loads() {
    for (diskless, option, value) in
        [("yes", "--rdb", Some("1")), ("no", "--rdb", Some("1")), ("no", "--functions-rdb", None)]
    {
        let (server, mut client) = start(SLOTWISE, &["--repl-diskless-sync", diskless]);
        client.ok("SET a 1");
        client.call(r##"FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() return 7 end)""##);
        let home = tempfile::tempdir().unwrap();
        output_of(cli(&server).arg(option).arg(home.path().join("dump.rdb")));
        let (_redis, mut copy) =
            start(peer("REDIS_SERVER"), &["--dir", home.path().to_str().unwrap()]);
        assert_eq!(copy.call("GET a").as_text(), value);
        assert_eq!(copy.call("FCALL f 0"), Value::Integer(7));
    }
}

#[test]
fn it_prints_the_stream() {
    let (server, mut client) = start(SLOTWISE, &["--repl-ping-replica-period", "3600"]);
    // It would hold its lines back from a pipe, and it ends only with the server.
    let (plain, mut command) = (cli(&server), Command::new("timeout"));
    command.args(["60", "stdbuf", "-oL"]).arg(plain.get_program()).args(plain.get_args());
    let mut child =
        command.arg("--replica").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("it is online", || client.replication("slave0").contains("state=online"));
    client.pipeline(["SET a 1", "DEL a"]);
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let commands: Vec<_> = lines.map(Result::unwrap).take(2).collect();
    drop(server);
    child.wait().unwrap();
    // It takes the SELECT for an answer to its acknowledgement.
    assert_eq!(commands, [r#""SET","a","1""#, r#""DEL","a""#]);
}
