//! The commands that ask about slots, and those by which a client follows a redirection.

use slotwise_commands::prelude::*;
use slotwise_commands::{Route, Scope};
use slotwise_config::Settings;
use slotwise_resp::parse_i64;
use slotwise_store::Slot;

use super::stats::SLOT_STATS;
use crate::client::Caller;
use crate::cluster::{self, DISABLED};
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, LocalFn, declare};

pub(crate) const COMMANDS: &[Declaration] =
    &[ASKING, READONLY, READWRITE, KEYSLOT, COUNTKEYSINSLOT, GETKEYSINSLOT, SLOT_STATS];

pub(super) fn require_cluster(settings: &Settings) -> Result<()> {
    cluster::is_enabled(settings).then_some(()).ok_or(DISABLED)
}

const fn switch(name: &'static str, summary: &'static str, handler: LocalFn) -> Declaration {
    declare(name, 1, Handler::Local(handler))
        .flags(FAST)
        .categories(&[Category::CONNECTION])
        .docs("3.0.0", "", summary)
}

fn set(local: &mut Local<'_>, reply: &mut Reply, change: fn(&mut Caller)) -> Result<()> {
    require_cluster(local.settings())?;
    change(local.caller);
    reply.ok();
    Ok(())
}

const ASKING: Declaration = switch(
    "asking",
    "Lets the next command or transaction use a slot that is being imported.",
    |local, _, reply| set(local, reply, |caller| caller.is_asking = true),
);

const READONLY: Declaration = switch(
    "readonly",
    "Lets this connection read from a replica in a cluster.",
    |local, _, reply| set(local, reply, |caller| caller.reads_replica = true),
)
.flags(LOADING | STALE);

const READWRITE: Declaration = switch("readwrite", "Undoes READONLY.", |local, _, reply| {
    set(local, reply, |caller| caller.reads_replica = false)
})
.flags(LOADING | STALE);

const KEYSLOT: Declaration = declare("cluster|keyslot", 3, Handler::Local(key_slot))
    .flags(LOADING | STALE)
    .docs("3.0.0", "key", "Gives a key's hash slot.");

fn key_slot(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    require_cluster(local.settings())?;
    reply.count(Slot::of(args.key()?).index());
    Ok(())
}

fn slot_numbered(number: i64) -> Option<Slot> {
    Slot::new(number.try_into().ok()?)
}

const IN_ITS_SLOT: Route = Route::By(|argv| {
    parse_i64(argv.at(2)).and_then(slot_numbered).map_or(Scope::Keys, Scope::Slot)
});

const COUNTKEYSINSLOT: Declaration =
    declare("cluster|countkeysinslot", 3, Handler::Ordered(count_keys))
        .flags(STALE)
        .route(IN_ITS_SLOT)
        .docs("3.0.0", "slot", "Counts the keys that this node has in a slot.");

fn count_keys(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    require_cluster(&exec.core.policy.settings)?;
    let slot = slot_numbered(args.integer()?).ok_or(Error::new("ERR Invalid slot"))?;
    reply.count(exec.keys_in_slot(slot));
    Ok(())
}

const GETKEYSINSLOT: Declaration = declare("cluster|getkeysinslot", 4, Handler::Ordered(get_keys))
    .flags(STALE)
    .route(IN_ITS_SLOT)
    .tips(&["nondeterministic_output"])
    .docs("3.0.0", "slot count", "Lists some of the keys that this node has in a slot.");

fn get_keys(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    require_cluster(&exec.core.policy.settings)?;
    let (slot, wanted) = (slot_numbered(args.integer()?), usize::try_from(args.integer()?).ok());
    let (slot, wanted) =
        slot.zip(wanted).ok_or(Error::new("ERR Invalid slot or number of keys"))?;
    reply.array(wanted.min(exec.keys_in_slot(slot)));
    exec.bench.keys.in_slot(slot).take(wanted).for_each(|item| reply.bulk(item.key()));
    Ok(())
}
