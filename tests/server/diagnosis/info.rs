//! The fields of INFO that show where the work goes.

use slotwise_testkit::{Client, wait_until};

use super::{figure, start_with_debug};
use crate::{for_numbers, start};

/// One figure of each of the four shards.
fn by_shard(client: &mut Client, name: &str) -> Vec<f64> {
    let info = client.call("INFO shards");
    info.text().lines().skip(1).map(|line| figure(line.split_once(':').unwrap().1, name)).collect()
}

/// Hash tags on shards 0 to 3 of four.
const TAGS: [&str; 4] = ["{b}", "{c}", "{d}", "{a}"];

#[test]
fn a_hot_shard_shows_and_so_do_the_hops_to_it() {
    let server = start(&[]);
    let mut client = server.client();
    wait_until("it is alone", || by_shard(&mut client, "clients").iter().sum::<f64>() == 1.0);
    let own = by_shard(&mut client, "clients").iter().position(|count| *count == 1.0).unwrap();
    let hot = (own + 1) % 4;
    client.ok("CONFIG RESETSTAT");
    for_numbers(&mut client, 0..1000, |n| format!("SET {}{n} v", TAGS[hot]));
    for_numbers(&mut client, 0..10, |n| format!("SET {}{n} v", TAGS[own]));
    let only = |shard, value| (0..4).map(move |other| if other == shard { value } else { 0.0 });
    let keys: Vec<f64> = only(hot, 1000.0).zip(only(own, 10.0)).map(|(a, b)| a + b).collect();

    // INFO itself holds every shard.
    let commands: Vec<f64> = keys.iter().map(|keys| keys + 1.0).collect();
    assert_eq!(by_shard(&mut client, "commands"), commands);
    assert_eq!(by_shard(&mut client, "loans"), Vec::from_iter(only(own, 2.0)));
    assert_eq!(by_shard(&mut client, "hops"), Vec::from_iter(only(own, 1000.0)));
    assert_eq!(by_shard(&mut client, "keys"), keys);
    let memory = by_shard(&mut client, "memory");
    assert!(memory[hot] > 10.0 * memory[own], "{memory:?}");
}

#[test]
fn a_core_is_busy_while_it_works_and_not_while_it_sleeps() {
    let server = start_with_debug(&["--shards", "1"]);
    let mut client = server.client();
    let before = by_shard(&mut client, "busy_usec")[0];
    client.ok("DEBUG SLEEP 0.3");
    assert!(by_shard(&mut client, "busy_usec")[0] < before + 150_000.0);
    wait_until("it is busy", || {
        client.call("EVAL 'for n = 1, 1000000 do end' 0");
        by_shard(&mut client, "busy_share")[0] >= 0.03
            && by_shard(&mut client, "busy_usec")[0] > before + 150_000.0
    });
}

#[test]
fn key_sizes_follow_members_that_expire() {
    let server = start(&[]);
    let mut client = server.client();
    client.pipeline(["HSET h a 1 b 2 c 3 d 4", "HPEXPIRE h 1 FIELDS 3 a b c"]);
    client.wait_for_info("db0_distrib_hashes_items", "1=1");
    assert_eq!(client.info("expired_subkeys_active").text(), "3");
}

#[test]
fn slow_commands_are_totalled_past_the_length_of_the_log() {
    let server = start_with_debug(&["--slowlog-max-len", "1"]);
    let mut client = server.client();
    client.pipeline(["DEBUG SLEEP 0.02", "DEBUG SLEEP 0.02"]);
    let line = client.info("cmdstat_debug|sleep");
    assert_eq!(figure(line.text(), "slowlog_count"), 2.0);
    assert!(figure(line.text(), "slowlog_time_ms_sum") >= 40.0);
    client.ok("CONFIG SET slowlog-log-slower-than -1");
    client.ok("CONFIG RESETSTAT");
    assert_eq!(client.info("slowlog_commands_count").text(), "0");
}

#[test]
fn evicted_scripts_are_counted_until_a_reset() {
    let server = start(&[]);
    let mut client = server.client();
    for_numbers(&mut client, 0..510, |n| format!("EVAL 'return {n}' 0"));
    assert_eq!(client.info("evicted_scripts").integer(), 10);
    client.ok("CONFIG RESETSTAT");
    assert_eq!(client.info("evicted_scripts").integer(), 0);
}
