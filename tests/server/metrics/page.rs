//! What `/metrics` says.

use slotwise_testkit::SHARD_COUNTS;

use super::Watched;
use crate::for_numbers;

#[track_caller]
fn value(page: &str, series: &str) -> f64 {
    let text = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    text.unwrap_or_else(|| panic!("no {series} in:\n{page}")).parse().unwrap()
}

#[test]
fn the_page_counts_what_clients_did_and_not_the_scrapes() {
    for shards in SHARD_COUNTS {
        let watched = Watched::start(&["--shards", shards, "--maxmemory", "100mb"]);
        let mut client = watched.server.client();
        client.ok("CONFIG RESETSTAT");
        for_numbers(&mut client, 0..30, |n| format!("SET {n} v"));
        for_numbers(&mut client, 0..40, |n| format!("GET {n}"));
        client.pipeline(["LPUSH 0 a", "GET", "SELECT 3", "SET brief v EX 1000"]);
        client.ok("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 2");
        client.pipeline(["PING"; 3]);
        let page = watched.scrape();
        for (series, expected) in [
            ("redis_memory_max_bytes", 100 << 20),
            ("redis_keyspace_hits_total", 30),
            ("redis_keyspace_misses_total", 10),
            ("redis_evicted_keys_total", 0),
            ("redis_slowlog_length", 2),
            ("redis_rdb_last_bgsave_status", 1),
            (r#"redis_commands_total{cmd="set"}"#, 31),
            (r#"redis_commands_latencies_usec_bucket{cmd="get",le="+Inf"}"#, 40),
            (r#"redis_latency_percentiles_usec_count{cmd="set"}"#, 31),
            (r#"redis_commands_failed_calls_total{cmd="lpush"}"#, 1),
            (r#"redis_commands_rejected_calls_total{cmd="get"}"#, 1),
            (r#"redis_errors_total{err="WRONGTYPE"}"#, 1),
            (r#"redis_db_keys{db="db0"}"#, 30),
            (r#"redis_db_keys{db="db1"}"#, 0),
            (r#"redis_db_keys_expiring{db="db3"}"#, 1),
            ("slotwise_shards", shards.parse().unwrap()),
        ] {
            assert_eq!(value(&page, series), f64::from(expected), "{series}");
        }
        let on_shards = |name: &str| -> f64 {
            let series = |shard| format!("slotwise_shard_{name}{{shard=\"{shard}\"}}");
            (0..shards.parse().unwrap()).map(|shard: usize| value(&page, &series(shard))).sum()
        };
        assert_eq!(on_shards("keys"), 31.0);
        assert!(on_shards("commands_total") >= 72.0 && on_shards("busy_seconds_total") > 0.0);
        let commands = "redis_commands_processed_total";
        assert_eq!(value(&watched.scrape(), commands), value(&page, commands));
        assert_eq!(
            value(&page, commands),
            client.info("total_commands_processed").integer() as f64
        );
    }
}

#[test]
fn a_clients_text_stays_inside_its_label() {
    let watched = Watched::start(&["--requirepass", "hush"]);
    let mut client = watched.server.client();
    client.ok("AUTH hush");
    let fail = "return redis.error_reply(ARGV[1])";
    for message in [&b"A\"}\\ 1"[..], b"B\xff x", b"B\xfe x"] {
        client.try_call(&[b"EVAL", fail.as_bytes(), b"0", message]).unwrap().error();
    }
    let page = watched.scrape();
    assert_eq!(value(&page, r#"redis_errors_total{err="A\"}\\"}"#), 1.0);
    assert_eq!(value(&page, "redis_errors_total{err=\"B\u{fffd}\"}"), 2.0);
    assert!(!page.contains("hush"));
}
