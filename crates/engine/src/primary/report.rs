//! What INFO and ROLE say of the history and the replicas.

use slotwise_replication::{Backlog, ReplicationId};
use slotwise_resp::Reply;

use crate::Shared;

type Fields = Vec<(String, String)>;

fn fields<const N: usize>(list: [(&str, &dyn ToString); N]) -> Fields {
    list.map(|(name, value)| (name.to_owned(), value.to_string())).into()
}

impl Shared {
    pub(crate) fn replica_fields(&self) -> Fields {
        fields([("connected_slaves", &0)])
    }

    pub(crate) fn history_fields(&self) -> Fields {
        let state = self.primary.state.lock();
        let (history, backlog) = (&state.history, state.history.backlog());
        let previous = history.previous();
        fields([
            ("master_failover_state", &"no-failover"),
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
        reply.array(3);
        reply.bulk("master");
        reply.count(self.stream_offset() as usize);
        reply.array(0);
    }
}
