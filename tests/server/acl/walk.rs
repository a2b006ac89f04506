//! Every command that COMMAND lists is guarded: before AUTH, by its categories and on its keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use slotwise_testkit::{Client, Value, text_files, words};

use super::log_in;
use crate::start;

struct Command {
    name: String,
    /// The shortest request that its arity allows.
    request: String,
    needs_auth: bool,
    categories: Vec<String>,
    has_keys: bool,
}

/// All that can be run: a container counts only if it needs no subcommand.
fn commands(client: &mut Client) -> Vec<Command> {
    let names = client.call("COMMAND LIST").texts();
    let describe = |name: String| {
        let info = client.call(&format!("COMMAND INFO {name}"));
        let [_, arity, flags, _, _, _, categories, _, specs, subcommands] = info.items()[0].items()
        else {
            panic!("{name} is described as {info}");
        };
        let fillers = arity.integer().unsigned_abs() as usize - name.split('|').count();
        let is_key = |spec: &Value| !spec.field("flags").texts().contains(&"not_key".into());
        (subcommands.items().is_empty() || fillers == 0).then(|| Command {
            request: name.replace('|', " ") + &" 1".repeat(fillers),
            needs_auth: !flags.texts().contains(&"no_auth".into()),
            categories: categories.texts(),
            has_keys: specs.items().iter().any(is_key),
            name,
        })
    };
    let commands: Vec<_> = names.into_iter().filter_map(describe).collect();
    assert!(commands.len() > 300);
    commands
}

#[test]
fn only_the_handshake_is_allowed_before_auth() {
    let server = start(&["--requirepass", "secret", "--enable-debug-command", "yes"]);
    let (guarded, open): (Vec<_>, Vec<_>) =
        commands(&mut log_in(&server, "default")).into_iter().partition(|it| it.needs_auth);
    assert!(open.iter().map(|it| &it.name).eq(["auth", "hello", "quit", "reset"]));
    let replies = server.client().pipeline(guarded.iter().map(|it| &it.request));
    for (command, reply) in guarded.iter().zip(replies) {
        assert!(
            reply.to_string().contains("NOAUTH Authentication required."),
            "{}: {reply}",
            command.name
        );
    }
}

#[test]
fn each_category_of_a_command_grants_it_and_takes_it_away() {
    let server = start(&["--enable-debug-command", "yes"]);
    let mut admin = server.client();
    let commands = commands(&mut admin);
    for category in admin.call("ACL CAT").texts() {
        let rule = format!("@{category}");
        admin.ok(&format!("ACL SETUSER with reset ~* &* +{rule}"));
        admin.ok(&format!("ACL SETUSER without reset on nopass ~* &* +@all -{rule}"));
        let mut without = log_in(&server, "without");
        let members = commands.iter().filter(|it| it.needs_auth && it.categories.contains(&rule));
        for Command { name, request, .. } in members {
            admin.ok(&format!("ACL DRYRUN with {request}"));
            let reply = without.call(request).to_string();
            assert!(
                reply.contains("NOPERM User without has no permissions to run"),
                "{name}: {reply}"
            );
        }
    }
    assert!(commands.iter().all(|it| !it.categories.is_empty()));
}

/// Each key, with whether the request reads it and whether it writes it.
type Keys = BTreeMap<String, (bool, bool)>;

/// A request from the transcripts, in which every command appears, for each way in which a command
/// uses its keys. The keys are plain words, so each is a pattern for itself.
fn requests_with_keys(client: &mut Client) -> Vec<(String, Keys)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/transcripts");
    let text: String =
        text_files(&root).unwrap().iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let requests = text.lines().filter_map(|line| line.strip_prefix("> ")?.rsplit("] ").next());
    let requests: BTreeSet<_> =
        requests.filter(|it| !it.contains("${") && words::split(it).is_ok()).collect();
    let mut by_shape = BTreeMap::new();
    for request in requests {
        let found = client.call(&format!("COMMAND GETKEYSANDFLAGS {request}"));
        let mut keys = Keys::new();
        for key in found.as_items().unwrap_or_default() {
            let has = |flag: &str| key.items()[1].texts().contains(&flag.into());
            let rights = keys.entry(key.items()[0].as_text().unwrap_or("").into()).or_default();
            *rights = (
                rights.0 || has("access"),
                rights.1 || has("update") || has("insert") || has("delete"),
            );
        }
        let is_plain = |key: &String| {
            !key.is_empty()
                && key.bytes().all(|it| it.is_ascii_alphanumeric() || b":{}-_".contains(&it))
        };
        if (1..=4).contains(&keys.len()) && keys.keys().all(is_plain) {
            let name = request.split(' ').next().unwrap().to_lowercase();
            let subcommand = request
                .split(' ')
                .nth(1)
                .filter(|word| word.bytes().all(|it| it.is_ascii_uppercase()));
            let rights: Vec<_> = keys.values().copied().collect();
            by_shape.insert((name, subcommand, rights), (request.to_owned(), keys));
        }
    }
    by_shape.into_values().collect()
}

#[test]
fn each_key_of_a_command_is_checked_for_the_rights_that_it_needs() {
    let server = start(&["--shards", "2", "--enable-debug-command", "yes"]);
    let mut admin = server.client();
    admin.ok("ACL SETUSER ann on nopass +@all");
    let (mut ann, mut checked) = (log_in(&server, "ann"), BTreeSet::new());
    for (request, keys) in requests_with_keys(&mut admin) {
        for (key, (reads, writes)) in &keys {
            let others: String =
                keys.keys().filter(|it| *it != key).map(|it| format!(" ~{it}")).collect();
            for (sigil, is_allowed) in
                [("~", true), ("%R~", !writes), ("%W~", !reads), ("~not", false)]
            {
                admin.ok(&format!("ACL SETUSER ann resetkeys {sigil}{key}{others}"));
                let verdict = admin.call(&format!("ACL DRYRUN ann {request}"));
                let refusal = format!("User ann has no permissions to access the '{key}' key");
                assert_eq!(
                    verdict.text(),
                    if is_allowed { "OK" } else { &refusal },
                    "{sigil}{key}: {request}"
                );
            }
            assert_eq!(
                ann.call(&request).error(),
                "NOPERM No permissions to access a key",
                "{request}"
            );
        }
        let log = admin.call("ACL LOG 1");
        let client = log.items()[0].field("client-info").text();
        checked.extend(
            client.split(' ').find_map(|word| word.strip_prefix("cmd=")).map(str::to_owned),
        );
    }
    let keyed = commands(&mut admin).into_iter().filter(|it| it.has_keys).map(|it| it.name);
    let missed: Vec<_> = keyed.filter(|name| !checked.contains(name)).collect();
    assert!(missed.is_empty(), "no transcript gives plain keys to {missed:?}");
}
