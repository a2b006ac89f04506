//! ACL LOG: the latest refusals, with repeats counted together.

use std::collections::VecDeque;

use slotwise_commands::prelude::*;
use slotwise_store::UnixMillis;

use crate::client::Caller;
use crate::commands::describe_client;
use crate::exec::Local;
use crate::registry::REGISTRY;
use crate::{Core, Shared};

/// A refusal is a repeat if it is like one of the latest few, and follows it this soon.
const REPEAT_ENTRIES: usize = 10;
const REPEAT_MILLIS: i64 = 60_000;
/// How much of a key, a channel or a user's name an entry keeps.
const MAX_LOGGED_LEN: usize = 4096;
const DEFAULT_COUNT: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    Auth,
    Command,
    Key,
    Channel,
    Certificate,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auth => "auth",
            Self::Command => "command",
            Self::Key => "key",
            Self::Channel => "channel",
            Self::Certificate => "tls-cert",
        }
    }
}

/// INFO's counters, in the order of [`Reason`].
const FIELDS: [&str; 5] = [
    "acl_access_denied_auth",
    "acl_access_denied_cmd",
    "acl_access_denied_key",
    "acl_access_denied_channel",
    "acl_access_denied_tls_cert",
];

/// Where a request is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scene {
    TopLevel,
    /// After MULTI.
    Queueing,
    Exec,
    /// In a script, which this command runs.
    Script(&'static str),
}

impl Scene {
    fn name(self) -> &'static str {
        match self {
            Self::TopLevel => "toplevel",
            Self::Queueing | Self::Exec => "multi",
            Self::Script(_) => "lua",
        }
    }
}

#[derive(PartialEq, Eq)]
struct Refusal {
    reason: Reason,
    context: &'static str,
    object: Box<[u8]>,
    user: Box<[u8]>,
}

struct Record {
    refusal: Refusal,
    id: u64,
    count: usize,
    created: UnixMillis,
    updated: UnixMillis,
    /// The latest client, as CLIENT LIST showed it then.
    client: String,
}

#[derive(Default)]
pub(crate) struct DenialLog {
    /// The latest first.
    records: VecDeque<Record>,
    next_id: u64,
    /// By [`Reason`]. As in Redis, CONFIG RESETSTAT leaves them.
    totals: [u64; FIELDS.len()],
}

impl DenialLog {
    fn add(&mut self, refusal: Refusal, client: String, now: UnixMillis, max_len: usize) {
        self.totals[refusal.reason as usize] += 1;
        let is_repeated =
            |old: &Record| old.refusal == refusal && now.since(old.updated).abs() <= REPEAT_MILLIS;
        let earlier = self.records.iter().take(REPEAT_ENTRIES).position(is_repeated);
        let record = match earlier.and_then(|index| self.records.remove(index)) {
            Some(old) => Record { count: old.count + 1, updated: now, client, ..old },
            None => {
                let id = self.next_id;
                self.next_id += u64::from(max_len > 0);
                Record { refusal, id, count: 1, created: now, updated: now, client }
            }
        };
        self.records.push_front(record);
        self.records.truncate(max_len);
    }
}

impl Shared {
    /// INFO's counters of refusals.
    pub(crate) fn denial_fields(&self) -> impl Iterator<Item = (&'static str, u64)> {
        FIELDS.into_iter().zip(self.denials.lock().totals)
    }
}

impl Core {
    pub(super) fn log_denial(
        &mut self,
        caller: &Caller,
        reason: Reason,
        scene: Scene,
        object: &[u8],
        user: &[u8],
    ) {
        let now = self.shared.system.now();
        if let Some(connection) = self.connection_of(caller.client) {
            self[connection].update_card(now);
        }
        let client = self.shared.card(caller.client.id).map(|card| {
            let mut status = *card.status.lock();
            // The card shows the latest command planned, which in a pipeline is a later one.
            if let Scene::Script(command) = scene {
                status.last_command = REGISTRY.find(command.as_bytes());
            }
            describe_client(&card, status, &self.shared)
        });
        let cut = |text: &[u8]| text[..text.len().min(MAX_LOGGED_LEN)].into();
        let refusal =
            Refusal { reason, context: scene.name(), object: cut(object), user: cut(user) };
        let max_len = self.policy.settings.acllog_max_len;
        self.shared.denials.lock().add(refusal, client.unwrap_or_default(), now, max_len);
    }
}

pub(super) fn log(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if args.len() > 1 {
        return Err(Error::BadSubcommand);
    }
    let (mut log, now) = (local.core.shared.denials.lock(), local.core.shared.system.now());
    if args.accept("RESET") {
        log.records.clear();
        reply.ok();
        return Ok(());
    }
    let count = args.peek().map_or(Ok(DEFAULT_COUNT), |_| args.integer())?;
    let shown = log.records.iter().take(count.try_into().unwrap_or(0));
    reply.array(shown.len());
    shown.for_each(|record| record.write(now, reply));
    Ok(())
}

impl Record {
    fn write(&self, now: UnixMillis, reply: &mut Reply) {
        let Refusal { reason, context, object, user } = &self.refusal;
        reply.map(10);
        reply.bulk("count");
        reply.count(self.count);
        ["reason", reason.name(), "context", context].iter().for_each(|text| reply.bulk(text));
        [b"object", &**object, b"username", user].iter().for_each(|text| reply.bulk(text));
        reply.bulk("age-seconds");
        reply.double(now.since(self.updated) as f64 / 1000.0);
        reply.bulk("client-info");
        reply.bulk(&self.client);
        for (name, number) in [
            ("entry-id", self.id as i64),
            ("timestamp-created", self.created.0),
            ("timestamp-last-updated", self.updated.0),
        ] {
            reply.bulk(name);
            reply.integer(number);
        }
    }
}
