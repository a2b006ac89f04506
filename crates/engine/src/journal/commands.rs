//! BGREWRITEAOF and WAITAOF.

use slotwise_commands::Block;
use slotwise_commands::prelude::*;

use crate::exec::{Exec, Local};
use crate::primary::{Mode, parse_deadline};
use crate::registry::{Declaration, Handler, declare};

pub(crate) const COMMANDS: &[Declaration] = &[BGREWRITEAOF, WAITAOF];

pub(crate) const AOF_IS_OFF: &str =
    "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.";

const BGREWRITEAOF: Declaration = declare("bgrewriteaof", 1, Handler::Settled(bgrewriteaof))
    .flags(ADMIN | NOSCRIPT | NO_ASYNC_LOADING)
    .docs("1.0.0", "", "Replaces the AOF with a snapshot, while clients go on.");

fn bgrewriteaof(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (shared, client) = (local.core.shared.clone(), local.client());
    if shared.rewrite_state().0 {
        return Err(Error::new("ERR Background append only file rewriting already in progress"));
    }
    let waits = client.is_running_exec() || shared.is_snapshotting();
    let verb = if waits { "scheduled" } else { "started" };
    shared.change_aof_status(|status| status.is_rewrite_asked |= status.rewrite_began.is_none());
    shared.system.wake_keeper();
    reply.simple(format!("Background append only file rewriting {verb}"));
    Ok(())
}

const WAITAOF: Declaration = declare("waitaof", 4, Handler::Ordered(waitaof))
    .flags(BLOCKING)
    .on_all_shards()
    .group(Group::GENERIC)
    .categories(&[Category::CONNECTION])
    .tips(&["request_policy:all_shards", "response_policy:agg_min"])
    .docs(
        "7.2.0",
        "numlocal numreplicas timeout",
        "Waits until all earlier writes are synced to the AOF, here and on replicas.",
    );

/// Its wait is on no key. The ordered stage takes it on.
fn waitaof(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let wants_local = args.integer_in(0..=1)? == 1;
    let replicas = args.amount()?;
    let deadline = parse_deadline(args, exec.bench.keys.now())?;
    if exec.core.policy.is_replica() {
        return Err(Error::new(
            "ERR WAITAOF cannot be used with replica instances. Please also note that writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let is_on = exec.core.policy.settings.appendonly;
    if wants_local && !is_on {
        return Err(Error::new(AOF_IS_OFF));
    }
    if exec.can_block
        && (wants_local || replicas > 0 || exec.core.shared.primary.mode() != Mode::Off)
    {
        return Err(Error::Blocked(Box::new(Block::until(deadline))));
    }
    let is_synced = is_on
        && exec.bench.scribe.records.is_empty()
        && exec.core.shared.stage.lock().journal.is_synced();
    write_acknowledgements(reply, is_synced, exec.replicas_with_writes(true));
    Ok(())
}

/// The reply of WAITAOF.
pub(crate) fn write_acknowledgements(reply: &mut Reply, is_synced: bool, replicas: usize) {
    reply.array(2);
    reply.integer(is_synced.into());
    reply.count(replicas);
}
