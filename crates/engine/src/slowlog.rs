//! The commands that took longest to run.

use std::collections::{BTreeMap, VecDeque};

use slotwise_commands::Flags;
use slotwise_resp::Argv;

use crate::Core;
use crate::acl::redacted;
use crate::client::ClientId;
use crate::registry::Entry;

pub(crate) struct SlowCommand {
    pub id: u64,
    pub unix_seconds: i64,
    pub micros: u64,
    pub arguments: Vec<Vec<u8>>,
    pub address: String,
    pub client_name: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct SlowLog {
    /// The newest first.
    pub commands: VecDeque<SlowCommand>,
    next_id: u64,
    /// Of all that were logged since CONFIG RESETSTAT, by the command's name.
    pub totals: BTreeMap<&'static str, SlowTotals>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct SlowTotals {
    pub count: u64,
    pub micros: u64,
    pub most_micros: u64,
}

impl SlowTotals {
    pub fn plus(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            micros: self.micros + other.micros,
            most_micros: self.most_micros.max(other.most_micros),
        }
    }
}

impl Core {
    #[cold]
    pub(crate) fn log_slow(&self, entry: &Entry, argv: Argv<'_>, client: ClientId, micros: u64) {
        if entry.flags.contains(Flags::SKIP_SLOWLOG) {
            return;
        }
        let settings = &self.policy.settings;
        let (max_count, max_len) =
            (settings.slowlog_entry_max_argc, settings.slowlog_entry_max_string_len);
        let shown = if argv.len() > max_count { max_count - 1 } else { argv.len() };
        let mut arguments: Vec<Vec<u8>> = redacted(entry, argv)
            .take(shown)
            .map(|argument| match argument {
                long if long.len() > max_len => {
                    let more = format!("... ({} more bytes)", long.len() - max_len);
                    [&long[..max_len], more.as_bytes()].concat()
                }
                short => short.to_vec(),
            })
            .collect();
        if shown < argv.len() {
            arguments.push(format!("... ({} more arguments)", argv.len() - shown).into_bytes());
        }
        let card = self.shared.card(client);
        let address = card.as_ref().map(|card| card.peer.address.clone()).unwrap_or_default();
        let client_name = card.map(|card| card.labels.lock().name.clone()).unwrap_or_default();
        let unix_seconds = self.shared.system.now().0 / 1000;
        let mut log = self.shared.slowlog.lock();
        let totals = log.totals.entry(entry.name).or_default();
        *totals = totals.plus(SlowTotals { count: 1, micros, most_micros: micros });
        let id = log.next_id;
        log.next_id += 1;
        log.commands.push_front(SlowCommand {
            id,
            unix_seconds,
            micros,
            arguments,
            address,
            client_name,
        });
        log.commands.truncate(settings.slowlog_max_len);
    }
}
