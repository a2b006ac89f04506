//! Random rules, given to slotwise and to Redis: their replies, descriptions and verdicts agree.

use std::fs;

use fastrand::Rng;
use slotwise_testkit::{Client, Server, Value};

use crate::{SLOTWISE, peer, start_peer, start_slotwise};

const SEEDS: u64 = 300;

const OF_USERS: &str = "on off ON nopass resetpass >a >b <a reset clearselectors sanitize-payload \
    skip-sanitize-payload #ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb \
    !ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb #00 ( )";
const OF_SELECTORS: &str = "~a* ~a* ~b ~?b ~[a-c] ~\\a ~ %R~a* %W~a* %R~b %w~b %WR~c* %R~* %W~? %R \
    %RR~a allkeys ~* resetkeys resetkeys &a* &b &? &* allchannels resetchannels resetchannels \
    +@all +@all allcommands -@all nocommands +GET -get +set -set +select|0 +select|1 -select \
    +select -select|0 +config -config +config|get -config|get +CONFIG|Set +config|no +client|id \
    +publish +psubscribe +subscribe +sort +mset +copy +eval +command -command|count +@no +no what";
const REQUESTS: &str = "GET a; GET b; GET ''; SET a v; SET b v GET; SET cb v NX; MSET a 1 b 2; \
    STRLEN b; COPY a b; COPY b a; LPUSH a 1; LPOP a; BLMOVE a b LEFT LEFT 0; SORT a STORE b; \
    ZUNIONSTORE c 2 a b; EVAL s 2 a b; EVAL_RO s 1 a; XREAD STREAMS a b 0 0; OBJECT ENCODING b; \
    BITFIELD a GET u1 0; GEORADIUS a 0 0 1 m STORE b; PFADD a; HGET ab f; SADD ab m; WATCH a c; \
    SELECT 0; SELECT 1; CONFIG GET x; CONFIG SET x y; CLIENT ID; CLIENT LIST; COMMAND; \
    COMMAND COUNT; ACL WHOAMI; FLUSHALL; PING; MULTI; AUTH x; DEBUG SLEEP 0; PUBLISH a m; \
    SPUBLISH ab m; SUBSCRIBE a b; SSUBSCRIBE cc; PSUBSCRIBE a*; PSUBSCRIBE ab*; UNSUBSCRIBE z";

/// The words of one rule.
fn rule(rng: &mut Rng, categories: &[String], may_nest: bool) -> Vec<String> {
    let pick =
        |rng: &mut Rng, list: &str| rng.choice(Vec::from_iter(list.split(' '))).unwrap().into();
    match rng.u8(if may_nest { 0..12 } else { 3..12 }) {
        0 => {
            let inner: Vec<_> =
                (0..rng.u8(..6)).flat_map(|_| rule(rng, categories, false)).collect();
            let selector = format!("({})", inner.join(" "));
            if rng.bool() { vec![selector] } else { selector.split(' ').map(Into::into).collect() }
        }
        1 | 2 => vec![pick(rng, OF_USERS)],
        3..6 => vec![format!(
            "{}@{}",
            rng.choice(['+', '+', '-']).unwrap(),
            rng.choice(categories).unwrap()
        )],
        _ => vec![pick(rng, OF_SELECTORS)],
    }
}

/// Gives the user `ann` random rules, and returns the commands that did so.
fn set_rules(clients: &mut [Client; 2], seed: u64, categories: &[String]) -> Vec<Vec<String>> {
    let mut rng = Rng::with_seed(seed);
    let rules =
        (0..8).map(|_| (0..rng.u8(1..4)).flat_map(|_| rule(&mut rng, categories, true)).collect());
    let head = ["ACL", "SETUSER", "ann"].map(String::from).to_vec();
    let commands: Vec<_> = [vec!["reset".into()]]
        .into_iter()
        .chain(rules)
        .map(|rules| [head.clone(), rules].concat())
        .collect();
    for command in &commands {
        let [expected, got] = clients.each_mut().map(|client| client.try_call(command).unwrap());
        assert_eq!(got, expected, "seed {seed}: {command:?}");
    }
    commands
}

#[test]
fn random_rules_are_described_and_applied_as_in_redis() {
    let servers = [start_peer("REDIS_SERVER"), start_slotwise("2")];
    let mut clients = servers.each_ref().map(Server::client);
    let categories = clients[0].call("ACL CAT").texts();
    let dry_runs = REQUESTS.split("; ").map(|request| format!("ACL DRYRUN ann {request}"));
    let questions: Vec<_> =
        ["ACL GETUSER ann".into(), "ACL LIST".into()].into_iter().chain(dry_runs).collect();
    for seed in 0..SEEDS {
        let rules = set_rules(&mut clients, seed, &categories);
        let [expected, got] = clients.each_mut().map(|client| client.pipeline(&questions));
        for (question, (expected, got)) in questions.iter().zip(expected.iter().zip(&got)) {
            assert_eq!(got, expected, "seed {seed}: {question}, after {rules:?}");
        }
    }
}

#[test]
fn a_rule_may_name_each_command_and_category_of_redis() {
    let (redis, slotwise) = (start_peer("REDIS_SERVER"), start_slotwise("1"));
    let categories =
        redis.client().call("ACL CAT").texts().into_iter().map(|name| format!("@{name}"));
    let mut names: Vec<_> =
        redis.client().call("COMMAND LIST").texts().into_iter().chain(categories).collect();
    let mut client = slotwise.client();
    names.retain(|name| client.call(&format!("ACL SETUSER ann +{name} -{name}")) != Value::ok());
    assert!(names.is_empty(), "{names:?}");
}

#[test]
fn each_loads_the_acl_file_that_the_other_saved() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("users.acl");
    fs::write(&file, include_str!("../../server/acl/saved.acl")).unwrap();
    let programs = [peer("REDIS_SERVER"), SLOTWISE.into()];
    let servers =
        programs.map(|it| Server::start(it, &["--aclfile", file.to_str().unwrap()]).unwrap());
    let mut clients = servers.each_ref().map(Server::client);
    clients.iter_mut().for_each(|client| client.ok("AUTH ops secret"));
    let categories = clients[0].call("ACL CAT").texts();
    for seed in 0..10 {
        set_rules(&mut clients, seed, &categories);
        let saved = clients.each_mut().map(|client| {
            client.ok("ACL SAVE");
            fs::read_to_string(&file).unwrap()
        });
        assert_eq!(saved[0], saved[1]);
        clients.iter_mut().for_each(|client| client.ok("ACL LOAD"));
        assert_eq!(clients[0].call("ACL LIST"), clients[1].call("ACL LIST"));
    }
}
