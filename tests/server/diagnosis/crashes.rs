//! What the log says of a panic or a fatal signal.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use slotwise_testkit::{Server, Signal, wait_until};

use super::start_with_debug;

/// The signal that ended the server, and the texts of its log from the crash on.
fn report(mut server: Server) -> (Option<i32>, Vec<String>) {
    let signal = server.wait_for_exit().signal();
    let log = server.log();
    let texts = log.lines().filter_map(|line| Some(line.split_once(" # ")?.1.to_owned()));
    (signal, texts.skip_while(|text| !text.contains(" crashed, by ")).collect())
}

#[test]
fn a_crash_logs_the_version_the_shard_the_command_and_a_backtrace() {
    let cases = [("panic", libc::SIGABRT, "a panic at "), ("segfault", libc::SIGSEGV, "SIGSEGV")];
    for (name, signal, cause) in cases {
        let server = start_with_debug(&["--shards", "1"]);
        server.client().send(&format!("DEBUG {name}"));
        let (ended_by, lines) = report(server);
        assert_eq!(ended_by, Some(signal));
        let first = format!("slotwise {} crashed, by {cause}", env!("CARGO_PKG_VERSION"));
        assert!(lines[0].starts_with(&first), "{lines:#?}");
        assert_eq!(lines[1..4], ["Thread: shard-0", "Shard: 0", &format!("Command: debug|{name}")]);
        let handler = format!("debug::{name}");
        assert!(lines.iter().any(|line| line.contains(&handler)), "{lines:#?}");
        assert_eq!(lines.iter().filter(|line| *line == "End of the crash report").count(), 1);
    }
}

#[test]
fn a_crash_in_a_transaction_names_the_command_inside_it() {
    let server = start_with_debug(&[]);
    server.client().write("MULTI\r\nSET k v\r\nDEBUG PANIC\r\nEXEC\r\n");
    assert_eq!(report(server).1[2..4], ["Shard: 0 and 3 more", "Command: debug|panic"]);
}

#[test]
fn a_fatal_signal_to_a_thread_that_serves_nobody_is_reported_too() {
    let server = start_with_debug(&[]);
    // A signal from outside could otherwise find the thread inside the allocator.
    let status = format!("/proc/{}/status", server.pid());
    wait_until("the main thread rests", || {
        server.log().contains("Ready")
            && fs::read_to_string(&status).unwrap().contains("(sleeping)")
    });
    server.signal(Signal::BUS);
    let (signal, lines) = report(server);
    assert_eq!(signal, Some(libc::SIGBUS));
    assert_eq!(lines[1..4], ["Thread: main", "Shard: none", "Command: none"]);
    assert_eq!(lines.last().unwrap(), "End of the crash report");
}

#[test]
fn the_report_can_be_turned_off() {
    let server = start_with_debug(&[]);
    let mut client = server.client();
    client.ok("CONFIG SET crash-log-enabled no");
    client.send("DEBUG SEGFAULT");
    assert_eq!(report(server), (Some(libc::SIGSEGV), Vec::new()));
}
