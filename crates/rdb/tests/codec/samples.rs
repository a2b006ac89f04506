//! A keyspace with a value of every form, and a way to compare values.

use std::fmt::Write;
use std::sync::Arc;

use slotwise_config::Settings;
use slotwise_store::hash::Hash;
use slotwise_store::list::{End, List};
use slotwise_store::set::Set;
use slotwise_store::sketch::{Bloom, BloomShape, CountMin};
use slotwise_store::sorted_set::SortedSet;
use slotwise_store::stream::{NodeLimits, Progress, Stream, StreamId};
use slotwise_store::{Expiry, Item, Keyspace, Shard, SlotMap, UnixMillis, Value};

pub const NOW: UnixMillis = UnixMillis(1_800_000_000_000);

/// Limits so low that a dozen members pass them.
pub fn tight() -> Settings {
    Settings {
        hash_max_listpack_entries: 8,
        set_max_intset_entries: 8,
        set_max_listpack_entries: 8,
        zset_max_listpack_entries: 8,
        list_max_listpack_size: 4,
        list_compress_depth: 1,
        ..Settings::default()
    }
}

pub fn keyspace() -> Keyspace {
    let map = SlotMap::new(1);
    let mut keys = Keyspace::new(map, Arc::default());
    map.shards().for_each(|id| keys.attach(Box::new(Shard::new(id))));
    keys.set_now(NOW);
    keys
}

fn words(count: usize) -> impl Iterator<Item = (usize, Vec<u8>)> {
    let word = |n: usize| match n % 3 {
        0 => (n as i64).pow(9).to_string(),
        1 => format!("word{n}"),
        _ => n.to_string().repeat(24),
    };
    (0..count).map(move |n| (n, word(n).into_bytes()))
}

/// `stage` 0 needs version 10, 1 has a consumer that never got an entry, and 2 released entries.
fn stream(stage: u8) -> Stream {
    let (mut stream, id) =
        (Stream::default(), |n: usize| StreamId::new(5 + n as u64 / 2, n as u64 % 2));
    for (n, word) in words(7) {
        let fields = [(if n % 3 == 2 { &b"other"[..] } else { b"name" }, &word[..])];
        let limits = NodeLimits { max_bytes: 0, max_entries: 3 };
        stream.log_mut().append(id(n), fields.into_iter(), limits);
    }
    stream.log_mut().delete(id(3));
    stream.add_group(b"idle", Progress::default());
    stream.add_group(b"busy", Progress { last_delivered: id(4), entries_read: Some(5) });
    let mut group = stream.group_mut(b"busy").unwrap();
    for (n, name) in [b"ann", b"bob", b"ann", b"bob"].into_iter().enumerate() {
        group.add_consumer(name, NOW);
        let consumer = group.attend(name, NOW);
        group.mark_active(&consumer, NOW);
        group.assign(id(n), &consumer, NOW.plus(-(n as i64)), 1 + n as i64);
    }
    if stage > 0 {
        group.add_consumer(b"new", NOW);
    }
    if stage > 1 {
        [2, 0].into_iter().for_each(|n| group.release(id(n), 7));
    }
    drop(group);
    stream
}

pub fn samples() -> Keyspace {
    let (mut keys, settings) = (keyspace(), &tight());
    let strings = ["", "-128", "70000", "9999999999", "007", &"long ".repeat(9), &"x".repeat(5000)];
    for (n, string) in strings.into_iter().enumerate() {
        let expiry = if n % 2 == 0 { Expiry::Never } else { Expiry::At(NOW.plus(n as i64)) };
        keys.open(string.as_bytes()).set_string(string.as_bytes().into(), expiry);
    }
    let mut put = |name: &str, value: Value| keys.open(name.as_bytes()).put(value);
    for (size, count) in [("small", 4), ("large", 14)] {
        let (mut list, mut sorted) = (List::default(), SortedSet::default());
        let [mut set, mut ints] = [(); 2].map(|()| Set::default());
        let [mut hash, mut timed] = [(); 2].map(|()| Hash::default());
        for (n, word) in words(count) {
            list.push(End::Tail, &word, settings.into());
            set.insert(&word, settings.into());
            ints.insert((40_000 * n).to_string().as_bytes(), settings.into());
            let score = [1.0, -0.1, f64::INFINITY, 1e300, 1.0][n % 5];
            sorted.insert(&word, score, settings.into());
            hash.set(&word, &word, Expiry::Never, settings.into());
            let expiry =
                if n == 1 { Expiry::Never } else { Expiry::At(NOW.plus(9 + n as i64 % 2)) };
            timed.set(&word, b"1", expiry, settings.into());
        }
        if size == "large" {
            list.push(End::Head, &[b'p'; 9000], settings.into());
        }
        put(&format!("{size} list"), list.into());
        put(&format!("{size} set"), set.into());
        put(&format!("{size} ints"), ints.into());
        put(&format!("{size} sorted"), sorted.into());
        put(&format!("{size} hash"), hash.into());
        put(&format!("{size} timed"), timed.into());
    }
    put("empty stream", Stream::default().into());
    (0..3).for_each(|stage| put(&format!("stream {stage}"), stream(stage).into()));
    let (capacity, expansion) = (3.try_into().unwrap(), 2.try_into().ok());
    let mut bloom = Bloom::new(BloomShape { capacity, error_rate: 0.01, expansion }).unwrap();
    let mut sketch = CountMin::with_error(0.2, 0.2).unwrap();
    for (n, word) in words(5) {
        bloom.insert(&word).unwrap();
        sketch.add(&word, n as u64);
    }
    put("bloom", bloom.into());
    put("count-min", sketch.into());
    keys
}

/// All that a key holds, as text in a fixed order. It also checks the value's accounts.
pub fn describe(item: Item) -> String {
    if let Ok(string) = item.string() {
        return string.bytes().escape_ascii().to_string();
    }
    let value = item.value().unwrap();
    assert_eq!(value.heap_bytes(), value.recount());
    let show = |bytes: &[u8]| bytes.escape_ascii().to_string();
    let distinct = |mut parts: Vec<String>| {
        parts.sort();
        assert!(parts.is_sorted_by(|a, b| a < b) && !parts.is_empty(), "{parts:?}");
        parts
    };
    let parts = match value {
        Value::String(_) => unreachable!(),
        Value::Bloom(bloom) => vec![format!("{bloom:?}")],
        Value::CountMin(sketch) => vec![format!("{sketch:?}")],
        Value::Stream(stream) => vec![describe_stream(stream)],
        Value::List(list) => {
            let mut parts = Vec::new();
            list.for_each(End::Tail, 0, usize::MAX, |element| parts.push(show(&element.text())));
            assert_eq!(parts.len(), list.len());
            parts.into_iter().rev().collect()
        }
        Value::Set(set) => {
            assert!(set.iter().all(|member| set.contains(&member)));
            distinct(set.iter().map(|member| show(&member)).collect())
        }
        Value::Hash(hash) => {
            distinct(hash.iter().map(|field| show(&field.name)).collect());
            let fields = hash.iter().map(|field| {
                let deadline = field.deadline.map_or(String::new(), |time| format!("@{}", time.0));
                format!("{}={}{deadline}", show(&field.name), show(&field.value))
            });
            distinct(fields.collect())
        }
        Value::SortedSet(set) => {
            assert!(set.iter().is_sorted_by(|a, b| a.order(b).is_lt()));
            distinct(set.iter().map(|member| show(&member.name)).collect());
            // Adding zero takes the sign off a zero, as a listpack does.
            set.iter().map(|one| format!("{}={:?}", show(&one.name), one.score() + 0.0)).collect()
        }
    };
    parts.join(" ")
}

fn describe_stream(stream: &Stream) -> String {
    let (log, all) = (stream.log(), StreamId::ALL);
    let mut text = format!("{:?}", (log.last_id(), log.max_deleted_id(), log.entries_added()));
    assert_eq!(log.range_rev(all.clone()).count(), log.len());
    for entry in log.range(all.clone()) {
        assert!(log.get(entry.id).is_some());
        write!(text, " {:?}", entry.id).unwrap();
        for (name, value) in entry.fields() {
            write!(text, " {}={}", name.text().escape_ascii(), value.text().escape_ascii())
                .unwrap();
        }
    }
    for (name, group) in stream.groups() {
        let Progress { last_delivered, entries_read } = group.progress;
        write!(text, "; {} {last_delivered:?} {entries_read:?}", name.escape_ascii()).unwrap();
        for (name, consumer) in group.consumers() {
            let times = (consumer.seen_at.0, consumer.active_at.map(|time| time.0));
            write!(text, " {}{times:?}", name.escape_ascii()).unwrap();
        }
        for (id, pending) in group.pending_by_idleness() {
            let owner = pending.owner.as_deref().unwrap_or(b"nobody").escape_ascii();
            write!(text, " {id:?}:{owner}:{}:{}", pending.delivered_at.0, pending.deliveries)
                .unwrap();
        }
    }
    text
}
