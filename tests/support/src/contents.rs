//! All the data of a server, in a form that is the same on every server that holds it.

use std::collections::BTreeMap;

use crate::words::{self, Word};
use crate::{Client, Mask, Value};

/// What differs between two streams with the same entries and groups.
const STREAM_MASK: &str = "hide radix-tree-keys radix-tree-nodes seen-time active-time";

/// A key that is due within this time, or has such a field, may change while it is compared.
const BRIEF_MILLIS: i64 = 30_000;

/// By database and quoted key, the replies that describe it, or `None` if it is about to expire.
/// The libraries are under no key.
#[derive(Debug, Default)]
pub struct Contents(BTreeMap<(usize, String), Option<Vec<Value>>>);

fn request(line: &str, key: &[u8]) -> Vec<Word> {
    line.split(' ').map(|word| if word == "?" { key } else { word.as_bytes() }.into()).collect()
}

fn masked(marker: &str, value: Value) -> Value {
    Mask::apply_all(&[Mask::parse(marker).expect("it is a mask")], value)
}

impl Contents {
    /// Reads the server of a RESP2 client, and leaves that on database 0.
    pub fn of(client: &mut Client) -> Self {
        Self::read(|words| client.try_call(words).expect("the server answers"))
    }

    /// `call` runs a command, always on the same RESP2 connection.
    pub fn read(mut call: impl FnMut(&[Word]) -> Value) -> Self {
        let mut contents = Self::default();
        let libraries = call(&request("FUNCTION LIST WITHCODE", b""));
        contents.0.insert((0, String::new()), Some(vec![masked("unordered deep", libraries)]));
        let seconds: i64 = call(&request("TIME", b"")).items()[0].text().parse().expect("a time");
        let soon = seconds * 1000 + BRIEF_MILLIS;
        for db in (0..16).rev() {
            call(&request("SELECT ?", db.to_string().as_bytes()));
            for key in call(&request("KEYS *", b"")).items().iter().filter_map(Value::as_bytes) {
                contents.0.insert((db, words::quote(key)), describe(key, soon, &mut call));
            }
        }
        contents
    }

    pub fn keys(&self) -> usize {
        self.0.len() - 1
    }

    /// Shows the first key that differs.
    #[track_caller]
    pub fn assert_same(&self, expected: &Self, what: &str) {
        let show = |replies: Option<&Option<Vec<Value>>>| {
            replies
                .into_iter()
                .flatten()
                .flatten()
                .map(|reply| format!("{reply}\n"))
                .collect::<String>()
        };
        for place @ (db, key) in self.0.keys().chain(expected.0.keys()) {
            let (found, wanted) = (self.0.get(place), expected.0.get(place));
            assert!(
                found == wanted || wanted == Some(&None),
                "{what}: {key} in database {db} is\n{}but should be\n{}",
                show(found),
                show(wanted)
            );
        }
    }
}

/// As in Redis, a packed set drops the sign of a zero, and a load may pack a set that was not.
fn unsign_zeros(pairs: &Value) -> Value {
    let mut items = pairs.items().to_vec();
    let zeros = items.iter_mut().skip(1).step_by(2).filter(|score| score.as_text() == Some("-0"));
    zeros.for_each(|score| *score = Value::bulk("0"));
    Value::Array(items)
}

fn describe(key: &[u8], soon: i64, call: &mut impl FnMut(&[Word]) -> Value) -> Option<Vec<Value>> {
    let mut replies = vec![call(&request("TYPE ?", key)), call(&request("PEXPIRETIME ?", key))];
    let value = match replies[0].text() {
        "string" => call(&request("GET ?", key)),
        "list" => call(&request("LRANGE ? 0 -1", key)),
        "set" => masked("unordered", call(&request("SMEMBERS ?", key))),
        "zset" => unsign_zeros(&call(&request("ZRANGE ? 0 -1 WITHSCORES", key))),
        "stream" => masked(STREAM_MASK, call(&request("XINFO STREAM ? FULL COUNT 0", key))),
        "hash" => {
            let pairs = masked("unordered 2", call(&request("HGETALL ?", key)));
            let fields = pairs.items().iter().step_by(2).filter_map(Value::as_bytes);
            let mut words =
                request(&format!("HPEXPIRETIME ? FIELDS {}", pairs.items().len() / 2), key);
            words.extend(fields.map(Word::from));
            replies.push(call(&words));
            pairs
        }
        _ => call(&request("DUMP ?", key)),
    };
    let of_fields = replies.iter().skip(2).filter_map(Value::as_items).flatten();
    let is_brief = of_fields
        .chain(&replies[1..2])
        .any(|deadline| deadline.integer() != -1 && deadline.integer() < soon);
    replies.push(value);
    (!is_brief).then_some(replies)
}
