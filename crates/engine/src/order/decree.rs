//! Decrees: changes of policy that no client asks for, such as those that the cluster bus learns.
//!
//! A decree takes its turn at the gate as a command would, and then runs as an errand of the first
//! core, with all shards.

use std::collections::VecDeque;

use slotwise_commands::prelude::*;
use slotwise_store::ShardId;

use super::gate::Holder;
use crate::client::Caller;
use crate::exec::Exec;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

type Decree = Box<dyn FnOnce(&mut Exec<'_>) + Send>;

/// The decrees that have yet to run. While there are any, they have one place in the gate's queue.
pub(crate) type Decrees = VecDeque<Decree>;

static ENACT: Entry = Entry::errand(
    declare("enact", 1, Handler::Ordered(enact)).flags(MAY_REPLICATE).on_all_shards(),
);

impl Shared {
    /// Has `decree` run with all shards while no core plans, after those asked for earlier. Any
    /// thread may call it.
    pub(crate) fn decree(&self, decree: impl FnOnce(&mut Exec<'_>) + Send + 'static) {
        let mut decrees = self.decrees.lock();
        decrees.push_back(Box::new(decree));
        if decrees.len() == 1 {
            self.queue_at_gate(Holder { core: ShardId::FIRST, connection: None });
        }
    }
}

impl Core {
    /// A core has stopped planning for the decrees' sake. After the last, they are planned.
    pub(super) fn holding_for_decrees(&mut self) {
        self.gate.answers_for_decrees += 1;
        if self.gate.answers_for_decrees == self.shared.map.shard_count() {
            self.gate.answers_for_decrees = 0;
            self.refresh_policy();
            self.run_errand(&ENACT, Caller::default(), []);
        }
    }
}

fn enact(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let decrees = std::mem::take(&mut *exec.core.shared.decrees.lock());
    decrees.into_iter().for_each(|decree| decree(exec));
    if !exec.core.pass_gate_to_stream() {
        exec.core.shared.open_gate();
    }
    Ok(())
}
