//! The modes of redis-cli that load and inspect a server.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use slotwise_testkit::{Server, encode};

use crate::{redis_tool, start_slotwise};

fn redis_cli(server: &Server, arguments: &str) -> Child {
    let mut command = redis_tool("redis-cli", server.address().port());
    command.args(arguments.split(' '));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

fn output(tool: Child) -> String {
    let output = tool.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn redis_cli_pipes_keys_in_scans_them_and_counts_them() {
    let server = start_slotwise("4");
    let mut keys: Vec<String> = (0..5000).map(|n| format!("key:{n}")).collect();
    let mut pipe = redis_cli(&server, "--pipe");
    let commands: Vec<u8> = keys.iter().flat_map(|key| encode(&["SET", key, "v"])).collect();
    pipe.stdin.take().unwrap().write_all(&commands).unwrap();
    assert!(output(pipe).ends_with("errors: 0, replies: 5000\n"));

    let scanned = output(redis_cli(&server, "--scan --pattern key:*"));
    let mut scanned: Vec<&str> = scanned.lines().collect();
    scanned.sort();
    keys.sort();
    assert_eq!(scanned, keys);

    let mut stat = redis_cli(&server, "--stat -i 0.001");
    let row = BufReader::new(stat.stdout.take().unwrap()).lines().nth(3);
    stat.kill().and_then(|()| stat.wait()).unwrap();
    let row = row.unwrap().unwrap();
    let columns: Vec<&str> = row.split_whitespace().collect();
    assert_eq!((columns[0], columns[3], columns[5]), ("5000", "0", "(+1)"), "{row}");
    assert!(columns[1].ends_with(['K', 'M']) && columns[4].parse::<u64>().unwrap() > 5000, "{row}");
}

#[test]
fn redis_cli_measures_latency() {
    let server = start_slotwise("4");
    let line = output(redis_cli(&server, "--latency -i 0.2"));
    let figures: Vec<f64> = line.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let [least, most, mean, samples] = figures[..] else { panic!("{line}") };
    assert!(least <= mean && mean <= most && samples >= 1.0, "{line}");
}
