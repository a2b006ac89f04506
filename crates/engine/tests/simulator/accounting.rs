//! After any commands the accounted memory equals a recount, and an emptied server is as it began.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_engine::{Loader, Source};
use slotwise_rdb::{Format, Version, write, write_string};
use slotwise_testkit::generator::Templates;
use slotwise_testkit::{Value, encode};

use crate::calm::Calm;
use crate::host::MILLISECOND;
use crate::{command, for_seeds};

fn ask(server: &mut Calm, words: &[impl AsRef<[u8]>]) -> Value {
    server.outputs[0].clear();
    server.send(0, &encode(words));
    if server.outputs[0].is_empty() {
        server.time_out(0);
    }
    Value::read(&mut &server.outputs[0][..]).unwrap()
}

/// `used_memory`, without what the connection takes.
fn used_by_data(server: &mut Calm) -> i64 {
    let stats = ask(server, &["MEMORY", "STATS"]);
    let stat = |name| stats.items().chunks(2).find(|pair| pair[0].text() == name).unwrap();
    stat("total.allocated")[1].integer() - stat("clients.normal")[1].integer()
}

#[test]
fn accounted_memory_equals_a_recount_and_returns_to_its_start() {
    let templates = Templates::all().unwrap();
    for_seeds(6, |seed| {
        let mut server = Calm::new(1 + seed as usize % 3, 1);
        let start = used_by_data(&mut server);
        for (name, value) in templates.settings() {
            ask(&mut server, &["CONFIG", "SET", name, value]);
        }
        if seed % 2 == 1 {
            let always = "CONFIG SET activedefrag yes active-defrag-ignore-bytes 1";
            assert_eq!(ask(&mut server, &command(always).words), Value::ok());
        }
        for (step, unit) in templates.generate(seed).take(1500).enumerate() {
            unit.iter().for_each(|command| _ = ask(&mut server, &command.words));
            server.host.advance_to(server.host.moment() + 20 * MILLISECOND);
            assert!(!server.miscounts_memory(), "at step {step}, after {}", unit[0]);
        }
        for db in 0..16 {
            ask(&mut server, &["SELECT", &db.to_string()]);
            for key in ask(&mut server, &["KEYS", "*"]).items() {
                ask(&mut server, &[b"DEL", key.as_bytes().unwrap()]);
            }
        }
        // What has expired is not listed, and goes when its timer rings.
        server.host.advance_to(server.host.moment() + 1000 * MILLISECOND);
        ask(&mut server, &["PING"]);
        assert_eq!(used_by_data(&mut server), start);
    });
}

#[test]
fn a_database_that_is_full_on_one_shard_lets_no_data_in_until_keys_go() {
    let mut server = Calm::new(3, 1);
    server.host.database_ceiling.store(256 << 10, Relaxed);
    let mut call = |line: &str| ask(&mut server, &command(line).words).to_string();
    let set = |n: usize| format!("SET {{tag}}{n} {}", "x".repeat(40));
    let stored = (0..10_000).find(|&n| call(&set(n)) != "OK").expect("the database fills");
    assert!(stored > 3000, "{stored}");
    for line in ["MSET a 1 b 2", "RPUSH list x", "EVAL \"redis.call('SET', 'a', 1)\" 0"] {
        assert!(call(line).contains("OOM command not allowed when a database"), "{line}");
    }
    assert_eq!(call("DBSIZE"), format!("(integer) {stored}"));
    assert_eq!(call(&format!("DEL {{tag}}{}", stored - 1)), "(integer) 1");
    assert_eq!(call("MSET a 1 b 2"), "OK");
    (0..10_000).find(|&n| call(&set(n)) != "OK").expect("it fills again");
    assert_eq!(call("FLUSHALL"), "OK");
    assert_eq!(call(&set(0)), "OK");
}

#[test]
fn a_file_that_overfills_a_database_is_refused_and_loads_on_more_shards() {
    let mut file = Vec::new();
    write::header(&mut file, Version::BASE);
    for number in 0..10_000 {
        file.push(Format::String as u8);
        write_string(&mut file, format!("key:{number}").as_bytes());
        write_string(&mut file, &[b'x'; 40]);
    }
    write::end(&mut file, None);
    let load = |shards| {
        let mut server = Calm::new(shards, 1);
        server.host.database_ceiling.store(256 << 10, Relaxed);
        server.host.shared().begin_loading(0);
        let mut loader = Loader::new(server.host.shared(), Source::Snapshot);
        assert!(loader.feed(&file).unwrap());
        server.send(0, b"");
        loader.is_busy().map_err(|error| error.to_string())
    };
    assert!(load(1).unwrap_err().ends_with("too much data for one shard; raise `shards`"));
    assert_eq!(load(4), Ok(false));
}
