//! SLOWLOG: the commands that took longest to run.

use std::collections::{BTreeMap, VecDeque};

use slotwise_commands::Flags;
use slotwise_commands::prelude::*;

use crate::Core;
use crate::acl::redacted;
use crate::client::ClientId;
use crate::commands::ON_ALL_NODES;
use crate::exec::Local;
use crate::registry::{Declaration, Entry, Handler, declare};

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
    pub(super) fn log_slow(&self, entry: &Entry, argv: Argv<'_>, client: ClientId, micros: u64) {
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

pub(super) const SLOWLOG: Declaration =
    Declaration::container("slowlog").docs("2.2.12", "", "Shows the commands that ran longest.");

pub(super) const GET: Declaration = declare("slowlog|get", -2, Handler::Settled(get))
    .flags(ADMIN | LOADING | STALE)
    .tips(&["request_policy:all_nodes", "nondeterministic_output"])
    .docs("2.2.12", "[count]", "Lists the latest slow commands: 10, so many, or all for -1.");

fn get(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let count = match args.len() {
        0 => 10,
        1 => args.integer_or(-1..=i64::MAX, "ERR count should be greater than or equal to -1")?,
        _ => return Err(Error::BadSubcommand),
    };
    let log = local.core.shared.slowlog.lock();
    let commands = log.commands.iter().take(count as usize);
    reply.array(commands.len());
    for command in commands {
        reply.array(6);
        reply.integer(command.id as i64);
        reply.integer(command.unix_seconds);
        reply.integer(command.micros as i64);
        reply.bulks(command.arguments.iter());
        reply.bulk(&command.address);
        reply.bulk(&command.client_name);
    }
    Ok(())
}

pub(super) const LEN: Declaration = declare("slowlog|len", 2, Handler::Settled(len))
    .flags(ADMIN | LOADING | STALE)
    .tips(&["request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"])
    .docs("2.2.12", "", "Counts the entries of the slow log.");

fn len(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.count(local.core.shared.slowlog.lock().commands.len());
    Ok(())
}

pub(super) const RESET: Declaration = declare("slowlog|reset", 2, Handler::Settled(reset))
    .flags(ADMIN | LOADING | STALE)
    .tips(ON_ALL_NODES)
    .docs("2.2.12", "", "Empties the slow log.");

fn reset(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.core.shared.slowlog.lock().commands.clear();
    reply.ok();
    Ok(())
}
