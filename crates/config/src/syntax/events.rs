//! The letters of `notify-keyspace-events`.

use super::{Parsed, Shown, Syntax, single};

bitflags::bitflags! {
    /// Which classes of event are published, and on which kinds of channel.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct KeyspaceEvents: u32 {
        const GENERIC = 1 << 0;
        const STRING = 1 << 1;
        const LIST = 1 << 2;
        const SET = 1 << 3;
        const HASH = 1 << 4;
        const ZSET = 1 << 5;
        const EXPIRED = 1 << 6;
        const EVICTED = 1 << 7;
        const STREAM = 1 << 8;
        const MODULE = 1 << 9;
        const ARRAY = 1 << 10;
        /// What the letter `A` stands for: every class above.
        const ALL = (1 << 11) - 1;
        const NEW = 1 << 11;
        const OVERWRITTEN = 1 << 12;
        const TYPE_CHANGED = 1 << 13;
        const KEY_MISS = 1 << 14;
        /// Publish on `__keyspace@<db>__:<key>`.
        const KEYSPACE = 1 << 15;
        /// Publish on `__keyevent@<db>__:<event>`.
        const KEYEVENT = 1 << 16;
        /// Publish on `__subkeyspace@<db>__:<key>`.
        const SUBKEYSPACE = 1 << 17;
        /// Publish on `__subkeyevent@<db>__:<event>`.
        const SUBKEYEVENT = 1 << 18;
        /// Publish on `__subkeyspaceitem@<db>__:<key>\n<subkey>`.
        const SUBKEYSPACE_ITEM = 1 << 19;
        /// Publish on `__subkeyspaceevent@<db>__:<event>|<key>`.
        const SUBKEYSPACE_EVENT = 1 << 20;
    }
}

/// In the order that CONFIG GET writes them.
const LETTERS: [(u8, KeyspaceEvents); 22] = [
    (b'A', KeyspaceEvents::ALL),
    (b'g', KeyspaceEvents::GENERIC),
    (b'$', KeyspaceEvents::STRING),
    (b'l', KeyspaceEvents::LIST),
    (b's', KeyspaceEvents::SET),
    (b'h', KeyspaceEvents::HASH),
    (b'z', KeyspaceEvents::ZSET),
    (b'x', KeyspaceEvents::EXPIRED),
    (b'e', KeyspaceEvents::EVICTED),
    (b't', KeyspaceEvents::STREAM),
    (b'd', KeyspaceEvents::MODULE),
    (b'a', KeyspaceEvents::ARRAY),
    (b'n', KeyspaceEvents::NEW),
    (b'o', KeyspaceEvents::OVERWRITTEN),
    (b'c', KeyspaceEvents::TYPE_CHANGED),
    (b'K', KeyspaceEvents::KEYSPACE),
    (b'E', KeyspaceEvents::KEYEVENT),
    (b'm', KeyspaceEvents::KEY_MISS),
    (b'S', KeyspaceEvents::SUBKEYSPACE),
    (b'T', KeyspaceEvents::SUBKEYEVENT),
    (b'I', KeyspaceEvents::SUBKEYSPACE_ITEM),
    (b'V', KeyspaceEvents::SUBKEYSPACE_EVENT),
];

const ALPHABET: &str = "Ag$lshzxeKEtmdnocaSTIV";

fn letters(mut events: KeyspaceEvents) -> Vec<u8> {
    let mut letters = Vec::new();
    for (letter, class) in LETTERS {
        if events.contains(class) {
            letters.push(letter);
            events -= class;
        }
    }
    letters
}

pub struct EventLetters;

impl Syntax for EventLetters {
    type Value = KeyspaceEvents;

    fn parse(&self, words: &[&[u8]]) -> Parsed<KeyspaceEvents> {
        let class = |given| LETTERS.iter().find(|(letter, _)| letter == given).map(|row| row.1);
        let events: Option<_> = single(words)?.iter().map(class).collect();
        events.ok_or_else(|| format!("Invalid event class character. Use '{ALPHABET}'."))
    }

    fn show(&self, value: &KeyspaceEvents) -> Shown {
        // Beside `A`, Redis doesn't report these three although they are on. A file must keep them.
        let mut reported = *value;
        if value.contains(KeyspaceEvents::ALL) {
            reported -=
                KeyspaceEvents::NEW | KeyspaceEvents::OVERWRITTEN | KeyspaceEvents::TYPE_CHANGED;
        }
        Shown { text: letters(reported), ..Shown::word(letters(*value)) }
    }

    fn describe(&self) -> String {
        format!("letters of {ALPHABET}")
    }
}
