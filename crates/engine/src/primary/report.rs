//! What INFO and ROLE say of the history and the replicas.

use slotwise_replication::{Backlog, ReplicationId};
use slotwise_resp::Reply;

use super::replicas::Phase;
use crate::Shared;
use crate::client::ClientId;

type Fields = Vec<(String, String)>;

fn fields<const N: usize>(list: [(&str, &dyn ToString); N]) -> Fields {
    list.map(|(name, value)| (name.to_owned(), value.to_string())).into()
}

impl Shared {
    pub(crate) fn replica_fields(&self) -> Fields {
        let (mut state, now) = (self.primary.state.lock(), self.system.now());
        state.forget_gone(self);
        let mut list = fields([("connected_slaves", &state.replicas.len())]);
        if let Some(healthy) = state.healthy_replicas(now) {
            list.extend(fields([("min_slaves_good_slaves", &healthy)]));
        }
        list.extend(state.replicas.iter().enumerate().map(|(index, replica)| {
            let (phase, lag) = match replica.phase {
                Phase::Waiting(_) => ("wait_bgsave", 0),
                Phase::Receiving(_) => ("send_bulk", 0),
                Phase::Loading | Phase::Online => ("online", replica.lag(now)),
            };
            let (host, port, offset) =
                (replica.host(), replica.wishes.port, replica.applied.unwrap_or(0));
            let core = replica.card.handle.core.index();
            let line = format!(
                "ip={host},port={port},state={phase},offset={offset},lag={lag},io-thread={core}"
            );
            (format!("slave{index}"), line)
        }));
        list
    }

    /// The memory of the stream: the backlog's own, and what only slow replicas need.
    pub(crate) fn stream_memory(&self) -> (usize, usize) {
        let state = self.primary.state.lock();
        let all = state.history.backlog().map_or(0, Backlog::memory);
        (state.posted_bytes, all - state.posted_bytes)
    }

    /// What is held for this client, if it is a replica.
    pub(crate) fn held_for_replica(&self, id: ClientId) -> usize {
        let mut state = self.primary.state.lock();
        let offset = state.history.offset();
        state.replica(id).map_or(0, |replica| replica.buffered(offset))
    }

    pub(crate) fn history_fields(&self) -> Fields {
        let state = self.primary.state.lock();
        let (history, backlog) = (&state.history, state.history.backlog());
        let failover = match &state.failover {
            None => "no-failover",
            Some(failover) if failover.is_switching => "failover-in-progress",
            Some(_) => "waiting-for-sync",
        };
        let previous = history.previous();
        fields([
            ("master_failover_state", &failover),
            ("master_replid", &history.id()),
            ("master_replid2", &previous.map_or(ReplicationId::NONE, |(id, _)| id)),
            ("master_repl_offset", &history.offset()),
            ("second_repl_offset", &previous.map_or(-1, |(_, until)| i128::from(until) + 1)),
            ("repl_backlog_active", &u8::from(backlog.is_some())),
            ("repl_backlog_size", &state.settings.repl_backlog_size),
            ("repl_backlog_first_byte_offset", &backlog.map_or(0, |backlog| backlog.start() + 1)),
            ("repl_backlog_histlen", &backlog.map_or(0, Backlog::held)),
        ])
    }

    /// The reply of ROLE on a primary.
    pub(crate) fn write_primary_role(&self, reply: &mut Reply) {
        let mut state = self.primary.state.lock();
        state.forget_gone(self);
        let online = state.replicas.iter().filter(|replica| replica.is_online());
        reply.array(3);
        reply.bulk("master");
        reply.count(self.stream_offset() as usize);
        reply.array(online.clone().count());
        for replica in online {
            reply.array(3);
            reply.bulk(replica.host());
            reply.bulk_integer(replica.wishes.port);
            reply.bulk_integer(replica.applied.unwrap_or(0));
        }
    }
}
