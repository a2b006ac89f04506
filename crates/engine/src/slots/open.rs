//! The shard's side: in a slot that is on the move, which keys exist decides who serves a request.

use slotwise_commands::prelude::*;

use super::locate::Standing;
use super::{Placement, Refusal};
use crate::exec::Exec;
use crate::plan::Unit;
use crate::registry::{Entry, Handler, declare};
use crate::transaction::is_exec;

/// Queues its request in the caller's transaction. It has no name of its own in that request.
pub(super) static QUEUE: Entry = Entry::nameless(declare("queue", -1, Handler::Alone(queue)));

fn queue(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let entry = exec.core.policy.commands.resolve(args.rest())?;
    exec.session().transaction.iter_mut().for_each(|queued| queued.push(entry, args.rest()));
    reply.simple("QUEUED");
    Ok(())
}

impl Exec<'_> {
    /// Says whether a task may run. If not, it has been answered.
    #[inline]
    pub fn enter_slot(
        &mut self,
        placement: Placement,
        entry: &'static Entry,
        argv: Argv<'_>,
        reply: &mut Reply,
    ) -> bool {
        if let Some(index) = entry.only_key {
            self.bench.keys.expect(argv.at(index), placement.slot);
        }
        !placement.is_open() || self.enter_open_slot(placement, entry, argv, reply)
    }

    #[cold]
    fn enter_open_slot(
        &mut self,
        placement: Placement,
        entry: &'static Entry,
        argv: Argv<'_>,
        reply: &mut Reply,
    ) -> bool {
        let is_queueing = std::ptr::eq(entry, &QUEUE);
        let queued = is_queueing.then(|| self.core.policy.commands.resolve(argv).ok()).flatten();
        let entry = queued.unwrap_or(entry);
        // EXEC runs on its client's core, and any other command may run elsewhere.
        let unit = match self.core.connection_of(self.caller.client) {
            Some(connection) => self.core[connection].session.unit(entry, argv),
            None => Unit::Command(entry, argv),
        };
        let Err(refusal) = self.check_presence(placement, unit) else { return true };
        if is_exec(entry) {
            self.abandon_transaction();
        } else if is_queueing || entry.handler.is_some_and(|handler| !handler.is_portable()) {
            self.session().transaction.iter_mut().for_each(|queued| queued.doom());
        }
        if let Error::Reply(message) = self.core.refusal_for(&self.caller, refusal) {
            self.core.stats().count_refusal(Some(entry), &message);
            reply.error(message);
        }
        false
    }

    /// Judges a unit by which of its keys exist. Their shard is held.
    pub(super) fn check_presence(
        &self,
        Placement { slot, standing }: Placement,
        unit: Unit<'_>,
    ) -> std::result::Result<(), Refusal> {
        if standing == Standing::Settled {
            return Ok(());
        }
        let (mut has_some, mut lacks_some, mut first, mut are_several) =
            (false, false, None, false);
        unit.for_each_key(|key| {
            *if self.bench.keys.peek(key).is_some() { &mut has_some } else { &mut lacks_some } =
                true;
            are_several |= *first.get_or_insert(key) != key;
        });
        match standing {
            Standing::Migrating(_) if lacks_some && has_some => Err(Refusal::TryAgain),
            Standing::Migrating(target) if lacks_some => Err(Refusal::Ask(slot, target)),
            Standing::Importing if lacks_some && are_several => Err(Refusal::TryAgain),
            Standing::Settled | Standing::Migrating(_) | Standing::Importing => Ok(()),
        }
    }
}
