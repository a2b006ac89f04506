//! redis-cli as a replica.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use slotwise_testkit::{Server, Value, wait_until};

use super::{SLOTWISE, peer, start};

fn cli(server: &Server) -> Command {
    let mut command = Command::new(peer("REDIS_SERVER").with_file_name("redis-cli"));
    command.args(["-h", "127.0.0.1", "-p", &server.address().port().to_string()]);
    command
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
        let output = cli(&server).arg(option).arg(home.path().join("dump.rdb")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let (_redis, mut copy) =
            start(peer("REDIS_SERVER"), &["--dir", home.path().to_str().unwrap()]);
        assert_eq!(copy.call("GET a").as_text(), value);
        assert_eq!(copy.call("FCALL f 0"), Value::Integer(7));
    }
}

#[test]
fn it_prints_the_stream() {
    let (server, mut client) = start(SLOTWISE, &[]);
    let mut child =
        cli(&server).arg("--replica").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("it is online", || client.call("INFO replication").text().contains("state=online"));
    client.ok("SET a 1");
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let commands: Vec<_> = lines.filter(|line| line != r#""ping""#).take(2).collect();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(commands, [r#""SELECT","0""#, r#""SET","a","1""#]);
}
