//! REPLCONF, PSYNC and SYNC: how a client becomes a replica.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::prelude::*;
use slotwise_rdb::Reader;
use slotwise_replication::{History, ReplicationId, StreamPoint};
use slotwise_resp::parse_i64;

use super::history::random_id;
use super::replicas::{Phase, Replica};
use super::{Mode, State};
use crate::Shared;
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, declare};

const MAX_HOST_LEN: usize = 255;

/// What a replica has said of itself.
#[derive(Clone, Debug, Default)]
pub(super) struct Wishes {
    pub host: Option<String>,
    pub port: i64,
    /// Whether it takes a snapshot whose length is not known beforehand.
    pub takes_marks: bool,
    /// Whether it takes a new id when it resumes.
    takes_new_ids: bool,
    /// It said SYNC, and so knows no offsets.
    pub is_old: bool,
    pub is_snapshot_only: bool,
    pub contents: Contents,
    pub reader: Reader,
    pub wants_no_compression: bool,
    pub wants_no_checksum: bool,
}

/// What a snapshot is to hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Contents {
    #[default]
    All,
    Functions,
    Nothing,
}

pub(super) const REPLCONF: Declaration = declare("replconf", -1, Handler::Local(replconf))
    .flags(ADMIN | NOSCRIPT | LOADING | STALE | ALLOW_BUSY)
    .docs("3.0.0", "", "Lets a replica describe itself, and say how far it has got.");

fn replconf(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    let card = local.client().card.clone();
    while let Some(option) = args.next() {
        match &*option.to_ascii_lowercase() {
            // These two are never answered, since they pass on a link that carries the stream.
            b"ack" => {
                let offset = |word: Option<&[u8]>| u64::try_from(parse_i64(word?)?).ok();
                let applied = offset(args.next());
                let synced = if args.accept("FACK") { offset(args.next()) } else { None };
                if let Some(applied) = applied.filter(|_| card.standing.is_replica()) {
                    let shared = &local.core.shared;
                    shared.primary.state.lock().acknowledged(
                        shared,
                        card.handle.id,
                        applied,
                        synced,
                    );
                }
                return Ok(());
            }
            b"getack" => return Ok(()),
            name => {
                let mut wishes = card.standing.wishes.lock();
                if !wishes.get_or_insert_default().take_option(name, args)? {
                    return Err(Error::concat(&[b"ERR Unrecognized REPLCONF option: ", option]));
                }
            }
        }
    }
    reply.ok();
    Ok(())
}

impl Wishes {
    /// Returns whether there is such an option.
    fn take_option(&mut self, name: &[u8], args: &mut Args<'_>) -> Result<bool> {
        match name {
            b"listening-port" => self.port = args.integer()?,
            b"ip-address" => self.host = Some(parse_host(args.bytes()?)?),
            b"capa" => match &*args.bytes()?.to_ascii_lowercase() {
                b"eof" => self.takes_marks = true,
                b"psync2" => self.takes_new_ids = true,
                b"slotwise" | b"rdb-channel-repl" => self.reader = Reader::Newest,
                _ => {}
            },
            // Only Valkey says this.
            b"version" => {
                let major = args.bytes()?.split(|byte| *byte == b'.').next().and_then(parse_i64);
                let major = major.ok_or(Error::new("ERR Unrecognized version format"))?;
                self.reader = if major >= 9 { Reader::Valkey9 } else { Reader::Newest };
            }
            b"rdb-only" => self.is_snapshot_only = args.integer_in(0..=1)? == 1,
            b"rdb-no-compress" => self.wants_no_compression = args.integer_in(0..=1)? == 1,
            b"rdb-no-checksum" => self.wants_no_checksum = args.integer_in(0..=1)? == 1,
            b"rdb-filter-only" => self.contents = parse_filter(args.bytes()?)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// INFO lists the host among other fields, which it must not be able to forge.
fn parse_host(host: &[u8]) -> Result<String> {
    if host.len() > MAX_HOST_LEN {
        return Err(Error::text(format_args!(
            "ERR REPLCONF ip-address provided by replica instance is too long: {} bytes",
            host.len()
        )));
    }
    let is_plain = host.iter().all(|byte| byte.is_ascii_graphic() && !b",=".contains(byte));
    let host = is_plain.then(|| String::from_utf8_lossy(host).into_owned());
    host.ok_or(Error::new("ERR REPLCONF ip-address is neither a host name nor an address"))
}

fn parse_filter(words: &[u8]) -> Result<Contents> {
    let mut words = words.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.try_fold(Contents::Nothing, |_, word| match word.eq_ignore_ascii_case(b"functions") {
        true => Ok(Contents::Functions),
        false => Err(Error::concat(&[b"ERR Unsupported rdb-filter-only option: ", word])),
    })
}

const LINKING: u32 = ADMIN | NOSCRIPT | NO_ASYNC_LOADING | NO_MULTI;

pub(super) const PSYNC: Declaration = declare("psync", -3, Handler::Exclusive(psync))
    .flags(LINKING)
    .docs("2.8.0", "replicationid offset", "Makes the client a replica, from there on if it can.");

pub(super) const SYNC: Declaration =
    declare("sync", 1, Handler::Exclusive(|exec, _, _| attach(exec, Request::Old)))
        .flags(LINKING)
        .docs("1.0.0", "", "Sends the client a snapshot, and then every write.");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Request {
    Old,
    FromScratch,
    /// With what it has, unless that is no place in any history.
    Resume(Option<(ReplicationId, u64)>),
}

fn psync(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (name, next_byte) = (args.bytes()?, args.integer()?);
    let id = ReplicationId::parse(name);
    if args.accept("FAILOVER") {
        exec.take_over(id)?;
    }
    let offset = u64::try_from(next_byte).ok().and_then(|next| next.checked_sub(1));
    attach(exec, if name == b"?" { Request::FromScratch } else { Request::Resume(id.zip(offset)) })
}

/// All that the replica hears from now on comes from its feed.
fn attach(exec: &mut Exec<'_>, request: Request) -> Result<()> {
    let (shared, connection) = (exec.core.shared.clone(), exec.core.own_connection(exec.caller));
    let client = &mut exec.core[connection];
    if client.card.standing.is_replica() {
        return Ok(());
    }
    let mut state = shared.primary.state.lock();
    let mut wishes = client.card.standing.wishes.lock().as_deref().cloned().unwrap_or_default();
    if state.failover.is_some() {
        return Err(Error::new("NOMASTERLINK Can't SYNC while failing over"));
    }
    if shared.primary.mode() == Mode::Relaying && !state.is_upstream_up {
        return Err(Error::new("NOMASTERLINK Can't SYNC while not connected with my master"));
    }
    if client.session.is_subscribed() || client.session.tracking.is_some() {
        return Err(Error::new("ERR SYNC and PSYNC are invalid with pending output"));
    }
    if wishes.contents != Contents::All && !wishes.takes_marks {
        return Err(Error::new("ERR Filtered replica requires EOF capability"));
    }
    wishes.is_old = request == Request::Old;
    if wishes.is_old {
        // No server says SYNC any more, and a backup must lose nothing.
        wishes.reader = Reader::Newest;
    }
    client.session.replies_off = true;
    client.card.standing.is_replica.store(true, Relaxed);
    state.admit(&shared, Replica::new(client.card.clone(), wishes, shared.system.now()), request);
    exec.core.feeds.add(exec.caller.client);
    Ok(())
}

impl State {
    fn admit(&mut self, shared: &Shared, mut replica: Replica, request: Request) {
        let resumption = match request {
            Request::Old | Request::FromScratch => Err("it has no data to go on from"),
            Request::Resume(None) => Err("it has another history"),
            Request::Resume(Some((id, offset))) => {
                self.history.check_resumption(id, offset).map(|()| offset)
            }
        };
        match resumption {
            Ok(offset) => {
                log::info!(
                    "The replica {replica} resumes, {} bytes behind",
                    self.history.offset() - offset
                );
                self.counts.resumptions += 1;
                replica.outbox = match replica.wishes.takes_new_ids {
                    true => format!("+CONTINUE {}\r\n", self.history.id()).into(),
                    false => b"+CONTINUE\r\n".into(),
                };
                (replica.phase, replica.given, replica.applied) =
                    (Phase::Online, Some(offset), Some(offset));
            }
            Err(reason) => {
                log::info!("The replica {replica} needs a full sync: {reason}");
                self.counts.full_syncs += 1;
                self.counts.refused_resumptions += u64::from(matches!(request, Request::Resume(_)));
            }
        }
        if shared.primary.mode() == Mode::Off && !replica.wishes.is_snapshot_only {
            let start = StreamPoint { id: random_id(), offset: self.history.offset(), db: 0 };
            self.replace_history(shared, History::from_point(start));
            shared.primary.set_mode(Mode::Recording);
        }
        if self.replicas.is_empty() {
            self.pinged_at = replica.heard_at;
        }
        self.replicas.push(replica);
        self.judge_health(shared);
        shared.watch_replicas();
    }
}
