//! Tools read the server's descriptions of itself, so those must have Redis's form.

use slotwise_testkit::{Server, Value};

use crate::{redis_tool, start_peer, start_slotwise};

/// The key spec of each key among the arguments, at any depth.
fn key_specs(docs: &Value) -> Vec<i64> {
    let is_key = docs.get("type").is_some_and(|kind| kind.text() == "key");
    let own = docs.get("key_spec_index").filter(|_| is_key).map(Value::integer);
    let arguments = docs.get("arguments").map_or(&[][..], Value::items);
    own.into_iter().chain(arguments.iter().flat_map(key_specs)).collect()
}

#[test]
fn every_command_has_the_group_version_and_keys_that_redis_documents() {
    let (redis, slotwise) = (start_peer("REDIS_SERVER"), start_slotwise("1"));
    let facts = |server: &Server, name: &str| {
        let reply = server.client().call(&format!("COMMAND DOCS {name}"));
        let docs = reply.items().get(1)?;
        let since = docs.get("since").filter(|_| !name.ends_with("|help"));
        Some((docs.get("group").cloned(), since.cloned(), key_specs(docs)))
    };
    let mut differences = Vec::new();
    for name in slotwise.client().call("COMMAND LIST").items().iter().map(Value::text) {
        let (expected, got) = (facts(&redis, name), facts(&slotwise, name));
        if expected.is_some() && expected != got {
            differences.push(format!("{name}: {expected:?} in Redis, and here {got:?}"));
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn client_list_has_the_fields_of_redis_in_their_order() {
    let fields = |server: Server| -> Vec<String> {
        let line = server.client().call("CLIENT INFO");
        line.text().split(' ').map(|field| field.split('=').next().unwrap().to_owned()).collect()
    };
    assert_eq!(fields(start_slotwise("1")), fields(start_peer("REDIS_SERVER")));
}

/// What one of Redis's tools prints, which must be no complaint.
fn run_tool(name: &str, server: &Server, arguments: &[&str]) -> String {
    let output = redis_tool(name, server.address().port()).args(arguments).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn redis_cli_hints_at_what_is_left_to_type() {
    let (redis, slotwise) = (start_peer("REDIS_SERVER"), start_slotwise("1"));
    for typed in ["HSET k ", "SET k v NX EX ", "ZRANGE k 0 1 LIMIT 0 ", "SORT k ", "OBJECT FREQ "] {
        let hint = |server| run_tool("redis-cli", server, &["--test_hint", typed]);
        assert!(!hint(&redis).trim().is_empty());
        assert_eq!(hint(&slotwise), hint(&redis), "after {typed}");
    }
    // Redis has no hint for this, so it cannot come from those that redis-cli has built in.
    assert_eq!(
        run_tool("redis-cli", &slotwise, &["--test_hint", "DEBUG SLEEP "]).trim(),
        "seconds"
    );
}

#[test]
fn redis_benchmark_runs_with_no_warning() {
    let flags = "-q -n 2000 -t ping,set,get,incr,mset -r 1000000 -P 16";
    let report =
        run_tool("redis-benchmark", &start_slotwise("4"), &Vec::from_iter(flags.split(' ')));
    assert_eq!(report.matches("requests per second").count(), 6, "{report}");
}
