//! Clients route and guard commands by what COMMAND says of them, so it must say what Redis says.

use std::collections::BTreeMap;

use slotwise_testkit::{Mask, Server, Value};

use crate::{start_peer, start_slotwise};

/// A command's arity, flags, key positions, ACL categories, tips and key specs.
fn declaration(server: &Server, name: &str) -> Option<Vec<Value>> {
    let reply = server.client().call(&format!("COMMAND INFO {name}"));
    let [fields @ .., specs, _subcommands] = reply.items()[0].as_items()? else { return None };
    let sorted = |field: &Value| Mask::apply_all(&[Mask::Unordered(1)], field.clone());
    Some(fields.iter().map(sorted).chain(specs.items().iter().map(without_notes)).collect())
}

/// The notes of a key spec are prose.
fn without_notes(spec: &Value) -> Value {
    let entries = spec.items().chunks(2).filter(|entry| entry[0].text() != "notes");
    Value::Array(entries.flatten().cloned().collect())
}

#[test]
fn every_command_is_declared_as_in_redis() {
    let (redis, slotwise) = (start_peer("REDIS_SERVER"), start_slotwise("1"));
    let mut differences = BTreeMap::new();
    for name in slotwise.client().call("COMMAND LIST").items() {
        // The packaged Redis lacks the commands of its modules.
        let Some(expected) = declaration(&redis, name.text()) else { continue };
        let got = declaration(&slotwise, name.text()).unwrap();
        if got != expected {
            let only_in = |one: &[Value], other: &[Value]| -> Vec<_> {
                one.iter().filter(|field| !other.contains(field)).cloned().collect()
            };
            let contrast = [only_in(&expected, &got), only_in(&got, &expected)];
            differences.insert(name.text().to_owned(), contrast);
        }
    }
    assert!(differences.is_empty(), "Redis's fields, then slotwise's: {differences:#?}");
}
