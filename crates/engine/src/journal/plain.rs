//! A snapshot as commands, for an AOF whose base is not RDB.

use slotwise_rdb::{Compression, payload};
use slotwise_resp::{Arguments, format_double, write_command};
use slotwise_store::hash::Hash;
use slotwise_store::list::End;
use slotwise_store::stream::{Log, StreamId};
use slotwise_store::{Item, Value};

use super::records::write_select;
use crate::exec::Exec;
use crate::snapshot::{Encoder, Format};

/// A command adds no more members of a collection than this.
const MEMBERS_PER_COMMAND: usize = 64;

struct Plain {
    head: Vec<u8>,
}

impl Exec<'_> {
    pub fn plain_format(&self) -> Box<dyn Format> {
        let mut head = Vec::new();
        if self.core.policy.settings.aof_timestamp_enabled {
            head.extend(format!("#TS:{}\r\n", self.bench.keys.now().0 / 1000).bytes());
        }
        let mut load = |source: &[u8]| command(&mut head, &[b"FUNCTION", b"LOAD", source]);
        self.core.shared.catalog.for_each_library(|library| load(library.source()));
        Box::new(Plain { head })
    }
}

impl Format for Plain {
    fn encoder(&self) -> Encoder {
        Box::new(write_item)
    }

    fn head(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.head)
    }

    fn select(&mut self, db: usize, out: &mut Vec<u8>) {
        write_select(out, db);
    }
}

fn command(out: &mut Vec<u8>, words: &[&[u8]]) {
    write_command(out, words.len(), words.iter().copied());
}

fn write_item(item: Item<'_>, out: &mut Vec<u8>) {
    let key = item.key();
    match (item.string(), item.value()) {
        (Ok(string), _) => command(out, &[b"SET", key, string.bytes()]),
        (_, Some(Value::List(list))) => {
            let mut batches = Batches::new(out, b"RPUSH", key);
            list.for_each(End::Head, 0, list.len(), |element| batches.add(&[&element.text()]));
        }
        (_, Some(Value::Set(set))) => {
            let mut batches = Batches::new(out, b"SADD", key);
            set.iter().for_each(|member| batches.add(&[&member]));
        }
        (_, Some(Value::SortedSet(set))) => {
            let mut batches = Batches::new(out, b"ZADD", key);
            set.iter().for_each(|it| batches.add(&[format_double(it.score()).as_ref(), &it.name]));
        }
        (_, Some(Value::Hash(hash))) => write_hash(out, key, hash),
        (_, Some(Value::Stream(stream)))
            if stream.groups().len() == 0 && !stream.log().is_empty() =>
        {
            write_log(out, key, stream.log());
        }
        // No other commands rebuild a sketch, or a pending entry that its stream has lost.
        _ => command(out, &[b"RESTORE", key, b"0", &payload::dump(item, Compression::Lzf)]),
    }
    if let Some(deadline) = item.deadline() {
        command(out, &[b"PEXPIREAT", key, deadline.0.to_string().as_bytes()]);
    }
}

fn write_hash(out: &mut Vec<u8>, key: &[u8], hash: &Hash) {
    let mut batches = Batches::new(out, b"HSET", key);
    hash.iter().for_each(|field| batches.add(&[&field.name, &field.value]));
    drop(batches);
    for (name, deadline) in hash.iter().filter_map(|field| Some((field.name, field.deadline?))) {
        let deadline = deadline.0.to_string();
        command(out, &[b"HPEXPIREAT", key, deadline.as_bytes(), b"FIELDS", b"1", &name]);
    }
}

fn write_log(out: &mut Vec<u8>, key: &[u8], log: &Log) {
    let mut words = Arguments::default();
    for entry in log.range(StreamId::ALL) {
        words.clear(usize::MAX);
        [b"XADD", key, &entry.id.text()].into_iter().for_each(|word| words.push(word));
        for (name, value) in entry.fields() {
            words.push(&name.text());
            words.push(&value.text());
        }
        write_command(out, words.len(), words.all().iter());
    }
    let (last, deleted) = (log.last_id().text(), log.max_deleted_id().text());
    let added = log.entries_added().min(i64::MAX as u64).to_string();
    let counters = [b"ENTRIESADDED", added.as_bytes(), b"MAXDELETEDID", &deleted];
    command(out, &[&[b"XSETID", key, &last][..], &counters].concat());
}

/// Commands that each add some members to a key. The last is written when this is dropped.
struct Batches<'a> {
    out: &'a mut Vec<u8>,
    start: [&'a [u8]; 2],
    words: Arguments,
    members: usize,
}

impl<'a> Batches<'a> {
    fn new(out: &'a mut Vec<u8>, name: &'a [u8], key: &'a [u8]) -> Self {
        Self { out, start: [name, key], words: Arguments::default(), members: 0 }
    }

    fn add(&mut self, member: &[&[u8]]) {
        if self.members == MEMBERS_PER_COMMAND {
            self.flush();
        }
        member.iter().for_each(|word| self.words.push(word));
        self.members += 1;
    }

    fn flush(&mut self) {
        let words = self.start.into_iter().chain(self.words.all().iter());
        write_command(self.out, self.start.len() + self.words.len(), words);
        self.words.clear(usize::MAX);
        self.members = 0;
    }
}

impl Drop for Batches<'_> {
    fn drop(&mut self) {
        self.flush();
    }
}
