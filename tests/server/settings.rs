//! The settings that act on the process and its sockets.

use std::fs;
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use slotwise_testkit::{Server, Signal, wait_until};

use crate::{PROGRAM, assert_serves, start};

/// Starts the server from a shell that has run `limits` first.
fn start_under(limits: &str, flags: &[&str]) -> Server {
    let script = format!(r#"{limits} && exec "$0" "$@""#);
    let server = Server::spawn(Command::new("sh").args(["-c", &script, PROGRAM]).args(flags));
    server.unwrap().ready().unwrap()
}

/// The words that follow `label` in one of the process's pages in `/proc`.
fn process_fact(process: impl ToString, page: &str, label: &str) -> Vec<String> {
    let page = fs::read_to_string(format!("/proc/{}/{page}", process.to_string())).unwrap();
    fact(&page, label)
}

fn fact(page: &str, label: &str) -> Vec<String> {
    let line = page.lines().find_map(|line| line.strip_prefix(label)).unwrap();
    line.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn maxclients_raises_the_descriptor_limit() {
    let server = start_under("ulimit -Sn 100", &["--shards", "1", "--maxclients", "200"]);
    let limit =
        || process_fact(server.pid(), "limits", "Max open files")[0].parse::<u32>().unwrap();
    assert!(limit() > 200);
    server.client().ok("CONFIG SET maxclients 400");
    assert!(limit() > 400);
}

#[test]
fn a_maxclients_that_cannot_fit_is_lowered_with_a_warning() {
    // No process may have this many descriptors, not even root's.
    let server = start_under("ulimit -n 200", &["--shards", "1", "--maxclients", "4000000000"]);
    let mut client = server.client();
    let fit = client.info("maxclients").integer();
    assert!(fit < 200 && server.log().contains(&format!("maxclients is lowered to {fit}")));
    let refusal = client.call("CONFIG SET maxclients 4000000000");
    assert!(refusal.error().ends_with(&format!("try with {fit}")), "{refusal}");
}

#[test]
fn tcp_keepalive_arms_the_timer_of_new_connections() {
    const KEEPALIVE_TIMER: &str = "02:";
    let server = start(&["--tcp-keepalive", "0"]);
    let port = format!(":{:04X}", server.address().port());
    let armed = || {
        let table = fs::read_to_string("/proc/net/tcp").unwrap();
        let mut rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
        rows.any(|row| row[1].ends_with(&port) && row[5].starts_with(KEEPALIVE_TIMER))
    };
    let mut first = server.client();
    first.ok("CONFIG SET tcp-keepalive 500");
    assert!(!armed());
    let _second = server.client();
    wait_until("the new connection has a keepalive timer", armed);
}

#[test]
fn tcp_backlog_bounds_the_connections_that_wait() {
    let server = start(&["--tcp-backlog", "3", "--shards", "1"]);
    server.signal(Signal::STOP);
    let connect =
        |_| TcpStream::connect_timeout(&server.address(), Duration::from_millis(200)).ok();
    let waiting: Vec<_> = (0..400).map_while(connect).collect();
    assert!(waiting.len() < 400);
}

#[test]
fn server_cpulist_confines_the_shards_and_sets_their_number() {
    let allowed = process_fact("self", "status", "Cpus_allowed_list:").remove(0);
    let cpu = allowed.rsplit([',', '-']).next().unwrap();
    let server = start(&["--server-cpulist", cpu, "--shards", "0"]);
    assert_eq!(server.client().info("shards").integer(), 1);
    // A thread that was needed only for the start may end between the listing and the reading.
    let threads = fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().flatten();
    let pages = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
    let lists: Vec<_> = pages.map(|page| fact(&page, "Cpus_allowed_list:")).collect();
    assert!(lists.len() > 1 && lists.iter().all(|list| list == &[cpu]), "{lists:?}");
}

#[test]
fn the_log_and_the_pid_go_to_their_files() {
    let mut server = start(&["--logfile", "log", "--pidfile", "pid", "--io-threads", "4"]);
    let dir = server.dir().to_owned();
    let read = |name| fs::read_to_string(dir.join(name)).unwrap_or_default();
    wait_until("the log says so", || read("log").contains("Ready to accept connections"));
    assert!(read("log").contains("has no effect") && read("log").contains("io-threads"));
    assert_eq!(read("pid"), format!("{}\n", server.pid()));
    server.client().ok("CONFIG SET loglevel warning");
    let before = read("log");
    server.signal(Signal::TERM);
    assert!(server.wait_for_exit().success());
    assert_eq!((read("log"), server.log()), (before, String::new()));
    assert!(!dir.join("pid").exists());
}

#[test]
fn rewritten_settings_last_through_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("server.conf");
    fs::write(&path, "# Ours.\nhash-max-ziplist-entries 7\n").unwrap();
    let password = r#""two words\n\"port\" 1""#;
    let first = start(&[path.to_str().unwrap()]);
    let mut client = first.client();
    client.ok(&format!("CONFIG SET timeout 900 requirepass {password}"));
    client.ok("CONFIG REWRITE");
    assert!(fs::read_to_string(&path).unwrap().starts_with("# Ours.\n"));

    let second = start(&[path.to_str().unwrap()]);
    let mut client = second.client();
    client.ok(&format!("AUTH {password}"));
    assert_eq!(client.call("CONFIG GET timeout").items()[1].text(), "900");
    assert_eq!(client.call("CONFIG GET hash-max-listpack-entries").items()[1].text(), "7");
    assert_serves(&mut client);
}
