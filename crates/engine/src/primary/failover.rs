//! FAILOVER: a primary and one of its replicas change places, and no write is lost.
//!
//! Writers wait from the start. Once the replica has every write, the primary becomes its replica,
//! and asks it in PSYNC to take over. If it refuses, the primary takes its role back.

use slotwise_commands::prelude::*;
use slotwise_replication::ReplicationId;
use slotwise_store::UnixMillis;

use super::State;
use super::replicas::Replica;
use crate::exec::Exec;
use crate::registry::{Declaration, Handler, declare};
use crate::restrictions::Restriction;
use crate::{Shared, cluster};

const IN_CLUSTER: Error =
    Error::new("ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.");

#[derive(Default)]
pub(super) struct Failover {
    /// Absent if any replica will do.
    target: Option<(String, i64)>,
    deadline: Option<UnixMillis>,
    /// Whether it goes ahead at the deadline, and loses what the target lacks.
    is_forced: bool,
    /// Whether the server has become the target's replica, and awaits its answer.
    pub is_switching: bool,
}

impl Failover {
    fn parse(args: &mut Args<'_>, now: UnixMillis) -> Result<Self> {
        let mut failover = Self::default();
        while let Some(word) = args.keyword() {
            match (word.as_str(), args.len()) {
                ("TIMEOUT", 1..) if failover.deadline.is_none() => match args.integer()? {
                    ..=0 => return Err(Error::new("ERR FAILOVER timeout must be greater than 0")),
                    millis => failover.deadline = Some(now.plus(millis)),
                },
                ("TO", 2..) if failover.target.is_none() => {
                    let host = String::from_utf8_lossy(args.bytes()?).into_owned();
                    failover.target = Some((host, args.integer()?));
                }
                ("FORCE", _) if !failover.is_forced => failover.is_forced = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(failover)
    }

    fn may_choose(&self, replica: &Replica) -> bool {
        let is_it = |(host, port): &(String, i64)| {
            host.eq_ignore_ascii_case(replica.host()) && *port == replica.wishes.port
        };
        matches!(replica.wishes.port, 1..=0xffff) && self.target.as_ref().is_none_or(is_it)
    }

    fn is_late(&self, now: UnixMillis) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }
}

pub(super) const FAILOVER: Declaration =
    declare("failover", -1, Handler::Exclusive(failover)).flags(ADMIN | NOSCRIPT | STALE).docs(
        "6.2.0",
        "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
        "Changes places with a replica, once that has every write.",
    );

fn failover(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let shared = exec.core.shared.clone();
    if cluster::is_node(&exec.core.policy.settings) {
        return Err(IN_CLUSTER);
    }
    if args.len() == 1 && args.accept("ABORT") {
        if !shared.is_failing_over() {
            return Err(Error::new("ERR No failover in progress."));
        }
        exec.give_up_failover("it was aborted");
    } else {
        let failover = Failover::parse(args, exec.bench.keys.now())?;
        exec.settle_journal();
        shared.primary.state.lock().begin_failover(&shared, failover)?;
    }
    reply.ok();
    Ok(())
}

impl Shared {
    #[inline]
    pub(crate) fn is_failing_over(&self) -> bool {
        self.restrictions.has(Restriction::FailingOver)
    }
}

impl State {
    fn begin_failover(&mut self, shared: &Shared, failover: Failover) -> Result<()> {
        self.forget_gone(shared);
        let target = self.replicas.iter().find(|replica| failover.may_choose(replica));
        let fault = match (&failover.target, target) {
            _ if self.failover.is_some() => "already in progress.",
            _ if self.settings.replicaof.is_some() => "is not valid when server is a replica.",
            _ if self.replicas.is_empty() => "requires connected replicas.",
            (named, _)
                if failover.is_forced && (named.is_none() || failover.deadline.is_none()) =>
            {
                "with force option requires both a timeout and target HOST and IP."
            }
            (Some(_), None) => "target HOST and PORT is not a replica.",
            (Some(_), Some(target)) if !target.is_online() => "target replica is not online.",
            _ => {
                log::info!("Failing over: writes wait until a replica has caught up");
                self.failover = Some(failover);
                self.hold_or_release_writers(shared);
                self.ask_for_acknowledgements(shared);
                return Ok(());
            }
        };
        Err(Error::text(format_args!("ERR FAILOVER {fault}")))
    }

    /// The failover that waits for its target, and that if it has caught up.
    fn waiting_failover(&self) -> Option<(&Failover, Option<&Replica>)> {
        let failover = self.failover.as_ref().filter(|failover| !failover.is_switching)?;
        Some((
            failover,
            self.replicas.iter().find(|it| failover.may_choose(it) && self.has_all(it)),
        ))
    }

    pub(super) fn is_failover_due(&self, now: UnixMillis) -> bool {
        self.waiting_failover()
            .is_some_and(|(failover, ready)| ready.is_some() || failover.is_late(now))
    }

    fn end_failover(&mut self, shared: &Shared) -> Option<Failover> {
        let failover = self.failover.take();
        self.hold_or_release_writers(shared);
        failover
    }
}

/// All of these are for commands that hold the gate.
impl Exec<'_> {
    pub(super) fn fail_over_if_due(&mut self) {
        let shared = self.core.shared.clone();
        let mut state = shared.primary.state.lock();
        let Some((failover, ready)) = state.waiting_failover() else { return };
        let target = match ready {
            Some(replica) => Some((replica.host().to_owned(), replica.wishes.port)),
            None if !failover.is_late(shared.system.now()) => {
                return state.ask_for_acknowledgements(&shared);
            }
            None => failover.target.clone().filter(|_| failover.is_forced),
        };
        state.failover.iter_mut().for_each(|failover| failover.is_switching = target.is_some());
        drop(state);
        match target {
            Some((host, port)) => _ = self.follow(host.as_bytes(), port as u16, Some(answered)),
            None => self.give_up_failover("no replica caught up in time"),
        }
    }

    fn give_up_failover(&mut self, reason: &str) {
        log::warn!("Not failing over, since {reason}");
        let shared = self.core.shared.clone();
        let failover = shared.primary.state.lock().end_failover(&shared);
        if failover.is_some_and(|failover| failover.is_switching) {
            self.promote();
        }
    }

    /// The other side: the primary, whose history is `id`, asks this replica to take over.
    pub(super) fn take_over(&mut self, id: Option<ReplicationId>) -> Result<()> {
        if !self.core.policy.is_replica() {
            return Err(Error::new("ERR PSYNC FAILOVER can't be sent to a master."));
        }
        if cluster::is_node(&self.core.policy.settings) {
            return Err(IN_CLUSTER);
        }
        if self.core.shared.stream_point().is_none_or(|point| Some(point.id) != id) {
            return Err(Error::new("ERR PSYNC FAILOVER replid must match my replid."));
        }
        if self.has_diverged() {
            log::warn!("Refusing to take over, since commands from the primary have failed here");
            return Err(Error::new(
                "ERR PSYNC FAILOVER would lose writes; see replica_failed_commands in INFO.",
            ));
        }
        self.promote();
        Ok(())
    }
}

fn answered(exec: &mut Exec<'_>, accepted: bool) {
    if accepted {
        log::info!("The failover is complete");
        exec.core.shared.primary.state.lock().end_failover(&exec.core.shared);
    } else {
        exec.give_up_failover("the replica has refused to take over");
    }
}
