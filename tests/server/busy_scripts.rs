//! Scripts that never end: what other clients get meanwhile, and the ways out.

use slotwise_testkit::{Client, SHARD_COUNTS, Server, Value, wait_until};

use crate::{assert_serves, start};

const LIBRARY: &str =
    "#!lua name=lib\nredis.register_function('spin', function() while true do end end)";

/// Sends `spin`, and gives its client and then one on each core, once they are told BUSY.
fn busy(shards: &str, spin: &str) -> (Server, Client, Vec<Client>) {
    let server = start(&["--shards", shards, "--busy-reply-threshold", "10"]);
    let mut spinner = server.client();
    spinner.require(&["FUNCTION", "LOAD", LIBRARY]).unwrap();
    spinner.send(spin);
    server.wait_for_log("busy-reply-threshold");
    let mut others: Vec<_> = (0..4).map(|_| server.client()).collect();
    for other in &mut others {
        wait_until("BUSY is the answer", || matches!(other.call("PING"), Value::Error(_)));
        assert!(other.call("GET a").error().starts_with("BUSY"));
    }
    (server, spinner, others)
}

#[test]
fn each_kind_of_script_is_ended_by_its_own_kill() {
    let stubborn = r#"EVAL "while true do pcall(function() while true do end end) end" 0"#;
    for shards in SHARD_COUNTS {
        for (spin, right, wrong) in [
            (stubborn, "SCRIPT KILL", "FUNCTION KILL"),
            ("FCALL spin 1 a", "FUNCTION KILL", "SCRIPT KILL"),
        ] {
            let (_server, mut spinner, mut others) = busy(shards, spin);
            assert!(others[0].call(wrong).error().contains(right));
            others[3].ok(right);
            assert!(spinner.read().error().contains("killed"));
            others.iter_mut().for_each(assert_serves);
            assert!(spinner.call(right).error().starts_with("NOTBUSY"));
            assert_eq!(spinner.call("INCR a").integer(), 1);
        }
    }
}

#[test]
fn a_block_that_meets_a_busy_script_is_discarded() {
    for shards in SHARD_COUNTS {
        let (_server, mut spinner, mut others) = busy(shards, "FCALL spin 0");
        others[0].ok("MULTI");
        assert!(others[0].call("INCR a").error().starts_with("BUSY"));
        others[1].ok("FUNCTION KILL");
        spinner.read();
        assert!(others[0].pipeline(["INCR a", "EXEC"])[1].error().starts_with("EXECABORT"));
        assert!(spinner.call("GET a").is_nil());
    }
}

#[test]
fn only_shutdown_nosave_ends_a_script_that_has_written() {
    for shards in SHARD_COUNTS {
        let spin = r#"EVAL "redis.call('SET', KEYS[1], 1) while true do end" 1 a"#;
        let (mut server, _spinner, mut others) = busy(shards, spin);
        assert!(others[0].call("SCRIPT KILL").error().starts_with("UNKILLABLE"));
        assert!(others[1].call("SHUTDOWN").error().starts_with("BUSY"));
        others[2].send("SHUTDOWN NOSAVE");
        assert!(server.wait_for_exit().success());
    }
}
