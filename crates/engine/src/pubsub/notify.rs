//! Keyspace notifications: events as messages, on the channels that Redis uses.

use slotwise_config::KeyspaceEvents as On;
use slotwise_store::{Event, KeyChange};

use super::Kind;
use crate::exec::Exec;

/// `3:foo`, which can be read back whatever the name holds.
fn counted(name: &[u8]) -> Vec<u8> {
    [format!("{}:", name.len()).as_bytes(), name].concat()
}

impl Exec<'_> {
    pub fn notify(&mut self, change: KeyChange<'_>, event: Event) {
        let (enabled, key, name) =
            (self.bench.keys.changes.events, change.key, event.name.as_bytes());
        let map = self.core.shared.map;
        let origin = map.is_clustered().then(|| map.shard_of(key));
        let mut send = |on: On, family: &str, subject: &[&[u8]], message: &[&[u8]]| {
            if enabled.contains(on) {
                let mut channel = format!("__{family}@{}__:", change.db).into_bytes();
                subject.iter().for_each(|part| channel.extend_from_slice(part));
                self.publish_from(origin, Kind::Channel, &channel, &message.concat());
            }
        };
        send(On::KEYSPACE, "keyspace", &[key], &[name]);
        send(On::KEYEVENT, "keyevent", &[name], &[key]);
        if change.subkeys.is_empty() {
            return;
        }
        let subkeys = change.subkeys.iter().map(counted).collect::<Vec<_>>().join(&b',');
        send(On::SUBKEYSPACE, "subkeyspace", &[key], &[name, b"|", &subkeys]);
        send(On::SUBKEYEVENT, "subkeyevent", &[name], &[&counted(key), b"|", &subkeys]);
        // A line break separates key and subkey here, so a key that holds one would be ambiguous.
        for subkey in change.subkeys.iter().filter(|_| !key.contains(&b'\n')) {
            send(On::SUBKEYSPACE_ITEM, "subkeyspaceitem", &[key, b"\n", subkey], &[name]);
        }
        send(On::SUBKEYSPACE_EVENT, "subkeyspaceevent", &[name, b"|", key], &[&subkeys]);
    }
}
