//! LATENCY's histograms and events.

use slotwise_testkit::{Client, Value, wait_until};

use super::{figure, start_with_debug};
use crate::{crowd, for_numbers, start};

/// A command's calls, and its bounds and counts in turn.
fn histogram(client: &mut Client, command: &str) -> Option<(i64, Vec<i64>)> {
    let reply = client.call(&format!("LATENCY HISTOGRAM {command}"));
    let fields = reply.items().get(1)?.items();
    Some((fields[1].integer(), fields[3].items().iter().map(Value::integer).collect()))
}

fn has_event(client: &mut Client, event: &str) -> bool {
    !client.call(&format!("LATENCY HISTORY {event}")).items().is_empty()
}

#[test]
fn each_call_is_in_the_histogram_once_wherever_and_however_it_ran() {
    let server = start(&[]);
    crowd(&server, 4, |_, client| {
        for_numbers(client, 0..50, |n| format!("MSET a{n} 1 b{n} 2 c{n} 3"));
        for_numbers(client, 0..50, |n| format!("GET a{n}"));
        client.pipeline(["MULTI", "GET a1", "MSET a 1 b 2", "EXEC", "ECHO a"]);
        client.call("EVAL \"return redis.call('GET', 'a')\" 0");
    });
    let mut client = server.client();
    for (command, calls) in [("mset", 204), ("get", 208), ("exec", 4), ("echo", 4), ("eval", 4)] {
        let (counted, steps) = histogram(&mut client, command).unwrap();
        assert_eq!((counted, steps.last()), (calls, Some(&calls)), "{command}");
        let line = client.info(&format!("cmdstat_{command}"));
        assert_eq!(figure(line.text(), "calls"), calls as f64, "{command}");
    }
    client.ok("CONFIG RESETSTAT");
    assert_eq!(histogram(&mut client, "get"), None);
}

#[test]
fn a_blocked_command_is_counted_and_logged_once_its_wait_is_over() {
    let server = start(&["--slowlog-log-slower-than", "0"]);
    let (mut waiter, mut client) = (server.client(), server.client());
    let is_logged = |client: &mut Client| {
        let log = client.call("SLOWLOG GET -1");
        log.items().iter().any(|entry| entry.items()[3].items()[0].text() == "BLPOP")
    };
    waiter.send("BLPOP list 0");
    client.wait_for_info("blocked_clients", 1);
    assert!(!is_logged(&mut client) && histogram(&mut client, "blpop").is_none());
    client.call("RPUSH list a");
    waiter.read();
    assert!(is_logged(&mut client));
    assert!(waiter.call("BLPOP list 0.2").is_nil());
    assert_eq!(histogram(&mut client, "blpop").unwrap().0, 2);
    assert!(figure(client.info("cmdstat_blpop").text(), "usec") < 200_000.0);
}

#[test]
fn percentiles_follow_the_settings() {
    let server = start_with_debug(&["--latency-tracking-info-percentiles", "0 99.5"]);
    let mut client = server.client();
    client.pipeline(["DEBUG SLEEP 0.01", "DEBUG SLEEP 0.01", "DEBUG SLEEP 0.07"]);
    let line = client.info("latency_percentiles_usec_debug|sleep");
    let (least, most) = (figure(line.text(), "p0"), figure(line.text(), "p99.5"));
    assert!(10_000.0 <= least && least <= most && 70_000.0 <= most, "{line:?}");
    assert!(histogram(&mut client, "debug").unwrap().1[0] >= 16_908);

    client.ok("CONFIG SET latency-tracking no");
    client.ok("SET k v");
    assert_eq!(client.call("INFO latencystats").text(), "# Latencystats\r\n");
    assert_eq!(histogram(&mut client, "set"), None);
}

#[test]
fn a_slow_command_is_an_event_from_the_threshold_on() {
    let server = start_with_debug(&["--slowlog-log-slower-than", "-1"]);
    let mut client = server.client();
    client.ok("DEBUG SLEEP 0.02");
    assert!(!has_event(&mut client, "command"));
    assert!(client.call("LATENCY DOCTOR").text().starts_with("Latency monitoring is off"));

    client.ok("CONFIG SET latency-monitor-threshold 50");
    client.ok("DEBUG SLEEP 0.06");
    let latest = client.call("LATENCY LATEST");
    let event = latest.items().iter().map(Value::items).find(|it| it[0].text() == "command");
    let (time, millis) = event.map(|event| (event[1].integer(), event[3].integer())).unwrap();
    assert!(millis >= 60 && time <= client.call("TIME").items()[0].text().parse().unwrap());
    assert!(client.call("LATENCY GRAPH command").text().starts_with("command - high "));
    assert!(client.call("LATENCY DOCTOR").text().contains("Lower slowlog-log-slower-than"));
    client.ok("CONFIG SET latency-monitor-threshold 0");
    assert_eq!(client.call("LATENCY RESET nothing command command").integer(), 1);
    assert!(!has_event(&mut client, "command"));
}

#[test]
fn the_servers_own_work_gives_events() {
    let server = start(&["--latency-monitor-threshold", "1", "--shards", "1"]);
    let mut client = server.client();
    let fill = "EVAL \"for n = 1, 5000 do redis.call('SET', n, n, 'PX', ARGV[1]) end\" 0";
    wait_until("expiry is slow", || {
        client.call(&format!("{fill} 1"));
        has_event(&mut client, "expire-cycle")
    });
    assert!(client.info("expired_keys_active").text() != "0");
    client.ok("CONFIG SET maxmemory-policy allkeys-lru maxmemory-eviction-tenacity 100");
    wait_until("eviction is slow", || {
        client.ok("CONFIG SET maxmemory 0");
        client.call(&format!("{fill} 1000000"));
        client.ok("CONFIG SET maxmemory 1");
        has_event(&mut client, "eviction-cycle")
    });
    client.ok("CONFIG SET maxmemory 0 appendonly yes");
    let set = format!("SET k {}", "x".repeat(8 << 20));
    wait_until("a write is slow", || {
        client.ok(&set);
        has_event(&mut client, "aof-write")
    });
}
