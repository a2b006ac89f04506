use slotwise_config::{Budget, KeyspaceEvents, Settings};

use crate::{get, set};

/// What CONFIG GET gives after CONFIG SET, or the reason in the error.
fn echo(name: &str, value: &str) -> String {
    match set(&Settings::default(), &[name, value]) {
        Ok(accepted) => get(&accepted.settings, &[name])[0].split_once('=').unwrap().1.into(),
        Err(error) => error.split_once(" - ").unwrap().1.into(),
    }
}

#[test]
fn get_matches_names_and_aliases_once_each() {
    let settings = Settings::default();
    assert_eq!(get(&settings, &["TIMEOUT", "timeou?", "nothing"]), ["TIMEOUT=0"]);
    assert_eq!(
        get(&settings, &["HASH-max-*-entries"]),
        ["hash-max-listpack-entries=512", "hash-max-ziplist-entries=512"]
    );
    assert_eq!(get(&settings, &["time\\out"]), [""; 0]);
}

#[test]
fn set_applies_every_pair() {
    let args = ["Timeout", "5", "lua-time-limit", "7", "hz", "50"];
    let accepted = set(&Settings::default(), &args).unwrap();
    assert_eq!((accepted.settings.timeout, accepted.settings.busy_reply_threshold), (5, 7));
    assert_eq!(get(&accepted.settings, &["hz"]), ["hz=50"]);
    assert_eq!(accepted.notices[0].names, ["hz"]);
}

#[test]
fn set_reports_names_before_values() {
    let error =
        |args: &str| set(&Settings::default(), &args.split(' ').collect::<Vec<_>>()).unwrap_err();
    let failed =
        |name, why| format!("CONFIG SET failed (possibly related to argument '{name}') - {why}");
    assert_eq!(error("timeout 1 x"), "syntax error");
    assert_eq!(
        error("timeout x a b"),
        "Unknown option or number of arguments for CONFIG SET - 'a'"
    );
    assert_eq!(error("timeout x Databases 2"), failed("Databases", "can't set immutable config"));
    assert_eq!(error("dir /"), failed("dir", "can't set protected config"));
    assert_eq!(error("timeout 1 TIMEOUT 2"), failed("TIMEOUT", "duplicate parameter"));
    assert_eq!(
        error("timeout 1 LUA-time-limit x"),
        failed("lua-time-limit", "argument couldn't be parsed into an integer")
    );
}

#[test]
fn values_are_read_as_redis_reads_them() {
    for (name, value, expected) in [
        ("timeout", "+1", "argument couldn't be parsed into an integer"),
        ("timeout", "-1", "argument must be between 0 and 2147483647 inclusive"),
        ("list-max-ziplist-size", "-5", "-5"),
        ("protected-mode", "NO", "no"),
        ("protected-mode", "true", "argument must be 'yes' or 'no'"),
        ("loglevel", "Warning", "warning"),
        ("hll-sparse-max-bytes", "2k", "2000"),
        ("hll-sparse-max-bytes", "2KB", "2048"),
        ("hll-sparse-max-bytes", "1.5mb", "argument must be a memory value"),
        ("hll-sparse-max-bytes", "99999999999gb", "argument must be a memory value"),
        ("maxmemory-clients", "0%", "0"),
        ("maxmemory-clients", "101%", "percentage argument must be less or equal to 100"),
        ("notify-keyspace-events", "EKg$lshzxetda", "AKE"),
        ("notify-keyspace-events", "VmEKnl", "lnKEmV"),
        ("hz", "0", "1"),
        ("hz", "501", "500"),
        ("latency-tracking-info-percentiles", "50.0 99.99", "50 99.99"),
        ("save", "", ""),
        ("save", "1", "Invalid save parameters"),
        ("appendonly", "no", "no"),
        ("requirepass", "two words", "two words"),
    ] {
        assert_eq!(echo(name, value), expected, "{name} {value}");
    }
}

#[test]
fn an_output_limit_changes_only_the_classes_named() {
    let echo = |value| echo("client-output-buffer-limit", value);
    assert_eq!(
        echo("pubsub 1kb 2 3 NORMAL 4 5 6"),
        "normal 4 5 6 slave 268435456 67108864 60 pubsub 1024 2 3"
    );
    assert!(echo("").starts_with("Wrong number"));
    assert!(echo("master 0 0 0").starts_with("Invalid client class"));
    assert!(echo("normal 0 0 -1").starts_with("Error in hard"));
}

#[test]
fn classes_that_get_hides_stay_on() {
    let settings = set(&Settings::default(), &["notify-keyspace-events", "AnK"]).unwrap().settings;
    assert_eq!(get(&settings, &["notify-*"]), ["notify-keyspace-events=AK"]);
    assert!(settings.notify_keyspace_events.contains(KeyspaceEvents::NEW));
    assert!(settings.rewrite(b"").ends_with(b"notify-keyspace-events AnK\n"));
}

#[test]
fn a_percentage_is_a_share_of_the_whole() {
    assert_eq!(Budget::Percent(75).bytes(1 << 62), 3 << 60);
    assert_eq!(Budget::Bytes(7).bytes(100), 7);
}
