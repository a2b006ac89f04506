//! `rename-command`.

use std::fs;

use slotwise_testkit::Value;

use super::{code, log_in};
use crate::home::Home;
use crate::{PROGRAM, start};

/// Longer than any command's own name.
const HIDDEN: &str = "b840fc02d524045429941cc15f59e41cb7be6c52";

fn renames<'a>(pairs: &[[&'a str; 2]]) -> Vec<&'a str> {
    pairs.iter().flat_map(|[from, to]| ["--rename-command", from, to]).collect()
}

#[test]
fn a_command_answers_only_to_its_new_name() {
    let server =
        start(&renames(&[["GET", "Fetch"], ["flushall", ""], ["CONFIG", HIDDEN], ["pfdebug", ""]]));
    let mut client = server.client();
    let replies =
        client.pipeline(["SET k v", "FETCH k", "GET k", "FLUSHALL", "\"\"", "CONFIG GET hz"]);
    assert_eq!(replies[1], Value::bulk("v"));
    assert!(replies[2..].iter().all(|reply| reply.error().starts_with("ERR unknown command")));
    assert_eq!(client.call(&format!("{} GET hz", HIDDEN.to_uppercase())).texts(), ["hz", "10"]);

    let script = |name: &str| format!("EVAL \"return redis.pcall('{name}', KEYS[1])\" 1 k");
    assert_eq!(client.call(&script("fetch")), Value::bulk("v"));
    assert!(client.call(&script("get")).error().contains("Unknown Redis command"));

    // COMMAND gives away no new name, and rules use the old ones.
    let names = client.call("COMMAND LIST").texts();
    assert!(
        names.contains(&"get".into())
            && !names.iter().any(|it| ["flushall", "fetch", HIDDEN].contains(&&**it))
    );
    let info = client.call("COMMAND INFO get fetch");
    assert!(info.items()[0].is_nil() && info.items()[1].items()[0].text() == "get");
    assert_eq!(
        client.call("COMMAND COUNT").integer() as usize,
        client.call("COMMAND").items().len()
    );
    client.ok("ACL SETUSER ann on nopass +get ~k");
    assert!(
        log_in(&server, "ann")
            .pipeline(["FETCH k", "FETCH other"])
            .iter()
            .map(code)
            .eq(["", "NOPERM"])
    );
}

#[test]
fn a_script_reaches_its_keys_through_a_name_that_was_reused() {
    let server = start(&renames(&[["set", ""], ["copy", "set"]]));
    let replies = server.client().pipeline([
        "MSET a 1",
        "EVAL \"return redis.call('SET', KEYS[1], 'b')\" 1 a",
        "GET b",
    ]);
    assert_eq!(replies[2], Value::bulk("1"), "{replies:?}");
}

#[test]
fn the_journal_has_the_commands_own_names() {
    let (home, aof) = (Home::new(), ["--appendonly", "yes"]);
    let flags =
        [&aof[..], &renames(&[["mset", "many"], ["incr", "x"], ["decr", "incr"], ["del", ""]])]
            .concat();
    let (server, mut client) = home.start(&flags);
    client.pipeline([
        "MANY a 1 b 5 c 9",
        "X a",
        "INCR b",
        "EVAL \"redis.call('X', 'a')\" 0",
        "EXPIRE c -1",
    ]);
    drop(server);
    for flags in [&flags[..], &aof] {
        let values = home.start(flags).1.call("MGET a b c");
        assert_eq!(values.items(), [Value::bulk("3"), Value::bulk("4"), Value::NilBulk]);
    }
}

#[test]
fn a_journal_that_redis_wrote_under_new_names_loads() {
    let home = Home::new();
    fs::write(home.path().join("appendonly.aof"), slotwise_testkit::encode(&["PUT", "k", "v"]))
        .unwrap();
    let (_server, mut client) =
        home.start(&["--appendonly", "yes", "--rename-command", "set", "put"]);
    assert_eq!(client.call("GET k"), Value::bulk("v"));
}

#[test]
fn config_rewrite_keeps_the_lines() {
    let home = Home::new();
    let (file, lines) =
        (home.path().join("a.conf"), "rename-command CONFIG setup\nrename-command KEYS \"\"\n");
    fs::write(&file, lines).unwrap();
    slotwise_testkit::Server::start(PROGRAM, &[file.to_str().unwrap()])
        .unwrap()
        .client()
        .ok("SETUP REWRITE");
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.starts_with(lines) && text.matches("rename-command").count() == 2);
}

#[test]
fn a_rename_that_cannot_hold_stops_the_start() {
    for (pair, expected) in [
        (["flushal", ""], "No such command in rename-command"),
        (["get", "SET"], "Target command name already exists"),
        (["config|set", ""], "A subcommand can't be renamed"),
    ] {
        assert!(Home::new().refusal(&renames(&[pair])).contains(expected));
    }
}
