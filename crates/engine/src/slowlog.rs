//! The commands that took longest to run.

use std::collections::VecDeque;

use slotwise_commands::Flags;
use slotwise_resp::Argv;

use crate::Core;
use crate::acl::redacted;
use crate::client::ClientId;
use crate::registry::Entry;
use crate::round::{Batch, Part, Task};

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
}

impl Core {
    /// Counts a call that took `nanos`, and logs it if that was slow.
    #[inline]
    pub(crate) fn count_call(&self, entry: &Entry, argv: Argv<'_>, client: ClientId, nanos: u64) {
        let Some(counters) = self.stats().of(entry) else { return };
        counters.calls.add(1);
        counters.nanos.add(nanos);
        if self.is_slow(nanos) {
            self.log_slow(entry, argv, client, nanos / 1000);
        }
    }

    /// Counts a piece of a call. Whether the call was slow shows once its round has run.
    #[inline]
    pub(crate) fn count_piece(&self, task: &Task, nanos: u64) {
        let Some(counters) = self.stats().of(task.entry) else { return };
        counters.calls.add((!task.request.is_empty()).into());
        counters.nanos.add(nanos);
    }

    /// Logs each command of a round whose pieces, in these parts, were slow together.
    #[inline]
    pub(crate) fn log_slow_pieces<'a>(
        &self,
        batch: &Batch,
        parts: impl Iterator<Item = &'a Part> + Clone,
    ) {
        if !self.is_slow(parts.clone().flat_map(|part| &part.piece_nanos).sum()) {
            return;
        }
        let timed = |part: &'a Part| {
            part.tasks.iter().filter(|task| task.is_piece()).zip(&part.piece_nanos)
        };
        let mut pieces: Vec<_> = parts.flat_map(timed).collect();
        pieces.sort_by_key(|(task, _)| task.order);
        for command in pieces.chunk_by(|_, (next, _)| next.request.is_empty()) {
            let (first, nanos) = (command[0].0, command.iter().map(|(_, nanos)| *nanos).sum());
            if self.is_slow(nanos) && !first.request.is_empty() {
                let argv = batch.arguments.argv(first.request.clone());
                let client = batch.callers[first.caller as usize].client.id;
                self.log_slow(first.entry, argv, client, nanos / 1000);
            }
        }
    }

    #[inline]
    fn is_slow(&self, nanos: u64) -> bool {
        // A negative threshold becomes one that is never reached.
        nanos / 1000 >= self.policy.settings.slowlog_log_slower_than as u64
    }

    #[cold]
    fn log_slow(&self, entry: &Entry, argv: Argv<'_>, client: ClientId, micros: u64) {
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
