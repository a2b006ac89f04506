//! Running as a service: readiness, daemons, the OOM score and the process title.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::process::Command;

use slotwise_testkit::{Server, Signal, wait_until};

use super::{receive, wait_for_text};
use crate::{PROGRAM, assert_serves, for_numbers, start};

fn command(flags: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(["--shards", "2"]).args(flags.split(' '));
    command.env_remove("NOTIFY_SOCKET").env_remove("UPSTART_JOB");
    command
}

fn process_file(pid: u32, name: &str) -> String {
    fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap()
}

#[test]
fn systemd_hears_of_readiness_once_the_data_is_loaded_and_then_of_the_stop() {
    let saver = start(&[]);
    for_numbers(&mut saver.client(), 0..100, |n| format!("SET {n} v"));
    saver.client().ok("SAVE");
    let path = saver.dir().join("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    // Under a service manager it does not detach.
    let mut command = command("--supervised systemd --daemonize yes --key-load-delay 3000 --dir");
    let mut server = Server::spawn(command.arg(saver.dir()).env("NOTIFY_SOCKET", path)).unwrap();
    assert_eq!(receive(&systemd, "STATUS="), "STATUS=Loading the data\n");
    assert_eq!(receive(&systemd, "STATUS="), "STATUS=Ready to accept connections\nREADY=1\n");
    let mut client = server.client();
    assert_eq!(client.call("DBSIZE").integer(), 100);
    assert_eq!(client.info("process_supervised").text(), "systemd");
    assert_eq!(client.info("process_id").text(), server.pid().to_string());
    server.signal(Signal::TERM);
    receive(&systemd, "STOPPING=1");
    assert!(server.wait_for_exit().success());
}

#[test]
fn auto_finds_a_socket_with_an_abstract_name() {
    let name = format!("slotwise-test-{}", std::process::id());
    let systemd = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let mut command = command("--supervised auto");
    let server = Server::spawn(command.env("NOTIFY_SOCKET", format!("@{name}"))).unwrap();
    receive(&systemd, "READY=1");
    assert_serves(&mut server.client());
}

#[test]
fn a_missing_service_manager_is_logged() {
    let server = Server::spawn(&mut command("--supervised systemd")).unwrap().ready().unwrap();
    assert!(server.log().contains("NOTIFY_SOCKET is not set"));
    assert_eq!(server.client().info("process_supervised").text(), "no");
}

#[test]
fn for_upstart_it_stops_itself_when_ready() {
    let server = Server::spawn(command("--supervised upstart").env("UPSTART_JOB", "it")).unwrap();
    wait_until("it has stopped", || process_file(server.pid(), "status").contains("(stopped)"));
    server.signal(Signal::CONT);
    assert_serves(&mut server.client());
}

/// Ends the daemon, which is no child of the test's, even if the test fails.
struct Daemon<'a>(&'a Server);

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        if let Ok(mut client) = slotwise_testkit::Client::connect(self.0.address()) {
            let _ = client.try_call(&["SHUTDOWN", "NOSAVE"]);
        }
    }
}

#[test]
fn a_daemon_listens_by_the_time_that_its_parent_exits() {
    let flags = "--daemonize yes --pidfile the.pid --logfile the.log";
    let mut parent = Server::spawn(&mut command(flags)).unwrap();
    let status = parent.wait_for_exit();
    let (daemon, pidfile) = (Daemon(&parent), parent.dir().join("the.pid"));
    assert!(status.success());
    let pid: u32 = fs::read_to_string(&pidfile).unwrap().trim().parse().unwrap();
    assert_eq!(parent.client().info("process_id").text(), pid.to_string());
    assert!(process_file(pid, "status").contains(&format!("NSsid:\t{pid}")));
    assert_eq!(fs::read_link(format!("/proc/{pid}/fd/2")).unwrap().to_str(), Some("/dev/null"));

    let port = parent.address().port();
    let mut rival = Server::spawn(&mut command(&format!("{flags} --port {port}"))).unwrap();
    assert_eq!(rival.wait_for_exit().code(), Some(1));
    assert!(rival.log().contains("in use"), "{}", rival.log());
    wait_for_text(&rival.dir().join("the.log"), "in use");

    drop(daemon);
    wait_until("the pid file is gone", || !pidfile.exists());
}

#[test]
fn the_oom_score_follows_the_settings() {
    let inherited: i32 = process_file(std::process::id(), "oom_score_adj").trim().parse().unwrap();
    let server = start(&["--oom-score-adj", "yes", "--oom-score-adj-values", "3 5 7"]);
    let mut client = server.client();
    let score = || process_file(server.pid(), "oom_score_adj").trim().parse::<i32>().unwrap();
    assert_eq!(score(), 1000.min(inherited + 3));
    client.ok("CONFIG SET oom-score-adj absolute oom-score-adj-values '2000 0 0'");
    assert_eq!(score(), 1000);
}

#[test]
fn the_title_replaces_the_command_line_and_its_password() {
    let server = start(&["--requirepass", "secret"]);
    let title = || process_file(server.pid(), "cmdline").trim_end_matches('\0').to_owned();
    assert_eq!(title(), format!("{PROGRAM} {}", server.address()));
    let (mut client, long) = (server.client(), "x".repeat(400));
    client.ok("AUTH secret");
    client.ok(&format!("CONFIG SET proc-title-template '{long} {{port}} {{what}}'"));
    assert_eq!(title(), format!("{long} {} {{what}}", server.address().port()));

    let untitled = start(&["--set-proc-title", "no"]);
    assert!(process_file(untitled.pid(), "cmdline").contains("--set-proc-title"));
}
