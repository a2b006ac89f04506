//! DEBUG DIGEST and DIGEST-VALUE: fingerprints of the data that equal Redis's, so that a copy can
//! be checked against its original. They cover whether there is a deadline, but not its time.

use sha1_smol::Sha1;
use slotwise_commands::prelude::*;
use slotwise_resp::format_shortest;
use slotwise_store::list::End;
use slotwise_store::sorted_set::Direction;
use slotwise_store::stream::StreamId;
use slotwise_store::{Item, Value};

use super::DEBUGGING;
use crate::registry::{Declaration, Handler, declare};

pub(super) const DIGEST: Declaration = declare("debug|digest", 2, Handler::Data(digest))
    .flags(DEBUGGING)
    .on_all_shards()
    .docs("2.0.0", "", "Fingerprints all the data, as Redis does. Every client waits meanwhile.");

fn digest(cx: &mut Context, _: &mut Args) -> Result<()> {
    let mut all = Print::default();
    for db in 0..cx.keys.dbs_in_use() {
        cx.keys.in_db(db, |keys| {
            for (index, item) in keys.iter().enumerate() {
                if index == 0 {
                    all.then(&(db as u32).to_be_bytes());
                }
                all.include(&Print::of([item.key()]).with_value(item).0);
            }
        });
    }
    cx.reply.simple(all.hex());
    Ok(())
}

pub(super) const DIGEST_VALUE: Declaration =
    declare("debug|digest-value", -2, Handler::Data(digest_value))
        .flags(DEBUGGING)
        .on_all_shards()
        .docs("5.0.2", "[key [key ...]]", "Fingerprints each key's value, as Redis does.");

fn digest_value(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.array(args.rest().len());
    for key in args.rest().iter() {
        let print = cx.keys.peek(key).map(|item| Print::default().with_value(item));
        cx.reply.simple(print.unwrap_or_default().hex());
    }
    Ok(())
}

#[derive(Default)]
struct Print([u8; 20]);

impl Print {
    /// That of a sequence.
    fn of<const N: usize>(parts: [&[u8]; N]) -> Self {
        let mut print = Self::default();
        parts.into_iter().for_each(|part| print.then(part));
        print
    }

    /// Adds a part whose order among the others does not matter.
    fn include(&mut self, part: &[u8]) {
        let hash = Sha1::from(part).digest().bytes();
        self.0.iter_mut().zip(hash).for_each(|(byte, other)| *byte ^= other);
    }

    /// Adds a part that comes after all so far.
    fn then(&mut self, part: &[u8]) {
        self.include(part);
        self.0 = Sha1::from(self.0).digest().bytes();
    }

    fn with_value(mut self, item: Item) -> Self {
        self.then(&item.value().map_or(0, type_number).to_be_bytes());
        match item.value() {
            None | Some(Value::String(_)) => {
                item.string().into_iter().for_each(|string| self.then(string.bytes()));
            }
            Some(Value::List(list)) => {
                list.for_each(End::Head, 0, list.len(), |one| self.then(&one.text()))
            }
            Some(Value::Set(set)) => set.iter().for_each(|member| self.include(&member)),
            Some(Value::SortedSet(set)) => {
                for member in set.range(0..set.len(), Direction::Ascending) {
                    self.include(&Self::of([&member.name, &format_shortest(member.score())]).0);
                }
            }
            Some(Value::Hash(hash)) => {
                for field in hash.iter() {
                    let mut print = Self::of([&field.name, &field.value]);
                    field.deadline.inspect(|_| print.include(b"!!hexpire!!"));
                    self.include(&print.0);
                }
            }
            Some(Value::Stream(stream)) => {
                for entry in stream.log().range(StreamId::ALL) {
                    self.then(format!("{}.{}", entry.id.ms, entry.id.seq).as_bytes());
                    entry
                        .fields()
                        .flat_map(<[_; 2]>::from)
                        .for_each(|part| self.then(&part.text()));
                }
            }
            // They are a module's types in Redis, where the type's number stands for the value.
            Some(Value::Bloom(_) | Value::CountMin(_)) => {}
        }
        item.deadline().inspect(|_| self.include(b"!!expire!!"));
        self
    }

    fn hex(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

fn type_number(value: &Value) -> u32 {
    match value {
        Value::String(_) => 0,
        Value::List(_) => 1,
        Value::Set(_) => 2,
        Value::SortedSet(_) => 3,
        Value::Hash(_) => 4,
        Value::Bloom(_) | Value::CountMin(_) => 5,
        Value::Stream(_) => 6,
    }
}
