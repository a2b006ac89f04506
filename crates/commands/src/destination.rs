//! The end of a command that stores its result at a key.

use slotwise_store::{Keyspace, Record};

use crate::prelude::*;

/// Replaces what `key` holds with `result`. Without one, as when it is empty, the key is deleted.
pub(crate) fn replace(
    keys: &mut Keyspace,
    key: &[u8],
    result: Option<impl Into<Record>>,
    event: Event,
) {
    let mut key = keys.open(key);
    if let Some(result) = result {
        key.put(result);
        key.changed(event);
    } else if key.delete() {
        key.changed(Event::DEL);
    }
}
