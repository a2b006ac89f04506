//! HOTKEYS: which keys take the most time and traffic.
//!
//! A survey is part of the policy, so a part looks once to see whether there is one. Each core
//! counts in sketches of its own, and HOTKEYS GET adds them up.

mod commands;
mod sketch;

use std::sync::{Arc, OnceLock};

pub(crate) use commands::COMMANDS;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use sketch::Sketch;
use slotwise_resp::Argv;
use slotwise_store::UnixMillis;

use crate::exec::Exec;
use crate::registry::Entry;
use crate::{Shared, Usage};

/// What HOTKEYS START asks for.
struct Options {
    by_time: bool,
    by_traffic: bool,
    count: usize,
    /// One command in so many has its keys counted.
    sample_ratio: u32,
    ends_at: UnixMillis,
}

/// The server's running totals at one moment.
#[derive(Clone, Copy)]
struct Reading {
    at: UnixMillis,
    usage: Usage,
    net_bytes: u64,
}

impl Reading {
    fn take(shared: &Shared, at: UnixMillis) -> Self {
        let net_bytes = shared.total(|it| &it.input_bytes) + shared.total(|it| &it.output_bytes);
        Self { at, usage: shared.system.usage(), net_bytes }
    }
}

#[derive(Default)]
struct Tally {
    nanos: u64,
    bytes: u64,
    by_time: Sketch,
    by_traffic: Sketch,
}

pub(crate) struct Survey {
    options: Options,
    first: Reading,
    /// Set once it has stopped.
    last: OnceLock<Reading>,
    /// By core.
    tallies: Vec<CachePadded<Mutex<Tally>>>,
}

impl Survey {
    /// Whether it still counts. The first to ask after its time is up stops it.
    pub fn is_running(&self, shared: &Shared, now: UnixMillis) -> bool {
        if now >= self.options.ends_at {
            self.last.get_or_init(|| Reading::take(shared, self.options.ends_at));
        }
        self.last.get().is_none()
    }
}

impl Exec<'_> {
    /// The survey that counts commands now, if any.
    #[inline]
    pub fn survey(&self) -> Option<Arc<Survey>> {
        let survey = self.core.policy.hotkeys.as_ref()?;
        survey.is_running(&self.core.shared, self.bench.keys.now()).then(|| survey.clone())
    }

    /// Shares a command's time, and the bytes of its request and reply, among its keys.
    #[cold]
    pub fn count_keys(
        &mut self,
        survey: &Survey,
        (entry, argv): (&Entry, Argv<'_>),
        nanos: u64,
        reply_len: usize,
    ) {
        // Errands are not commands, and those that EXEC runs are counted one by one.
        if entry.index.is_none() || crate::transaction::is_exec(entry) {
            return;
        }
        let (options, bytes) = (&survey.options, (argv.encoded_len() + reply_len) as u64);
        let mut tally = survey.tallies[self.core.id.index()].lock();
        tally.nanos += nanos;
        tally.bytes += bytes;
        if self.bench.rng.u32(..options.sample_ratio) > 0 {
            return;
        }
        let mut keys = 0;
        entry.find_keys(argv, |_, _| keys += 1);
        entry.find_keys(argv, |index, _| {
            if options.by_time {
                tally.by_time.add(argv.at(index), nanos / keys);
            }
            if options.by_traffic {
                tally.by_traffic.add(argv.at(index), bytes / keys);
            }
        });
    }
}
