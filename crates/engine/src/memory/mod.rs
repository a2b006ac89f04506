//! MEMORY: what keys and the server take, and giving memory back.

mod defrag;
mod doctor;
mod figures;
mod object;

pub(crate) use defrag::{Defrag, DefragBoard};
pub(crate) use figures::Figures;
use slotwise_commands::prelude::*;
use slotwise_store::Shard;

use crate::Core;
use crate::exec::{Exec, Local};
use crate::message::Body;
use crate::registry::{Declaration, Handler, declare};

pub(crate) const COMMANDS: &[Declaration] =
    &[MEMORY, USAGE, STATS, DOCTOR, MALLOC_STATS, PURGE, object::DEBUG_OBJECT];

const REPORT_TIPS: &[&str] =
    &["nondeterministic_output", "request_policy:all_shards", "response_policy:special"];

const MEMORY: Declaration =
    Declaration::container("memory").docs("4.0.0", "", "Tells where memory goes.");

const USAGE: Declaration = declare("memory|usage", -3, Handler::Data(usage))
    .flags(READONLY)
    .keys(&[KeySpec::at(2, RO)])
    .docs("4.0.0", "key [SAMPLES count]", "Gives the bytes of a key and its value, exactly.");

fn usage(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    while args.peek().is_some() {
        if !args.accept("SAMPLES") || args.integer()? < 0 {
            return Err(Error::SYNTAX);
        }
    }
    match cx.keys.contains(key).then(|| cx.keys.peek(key)).flatten() {
        Some(item) => cx.reply.count(item.used_bytes()),
        None => cx.reply.null(),
    }
    Ok(())
}

const STATS: Declaration = declare("memory|stats", 2, Handler::Ordered(stats))
    .on_all_shards()
    .tips(REPORT_TIPS)
    .docs("4.0.0", "", "Breaks the server's memory down.");

fn stats(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (figures, keys) = (Figures::gather(exec), &exec.bench.keys);
    let scripts = exec.core.shared.catalog.usage();
    let mut indexes = vec![(0, 0); keys.dbs_in_use()];
    for (db, (dict, timers)) in keys.shards().flat_map(|shard| shard.index_bytes().enumerate()) {
        indexes[db] = (indexes[db].0 + dict, indexes[db].1 + timers);
    }
    let dbs: Vec<_> = indexes.into_iter().enumerate().filter(|(_, (dict, _))| *dict > 0).collect();
    let count: usize = dbs.iter().map(|(db, _)| keys.size(*db).keys).sum();
    let [allocated, active, held] = figures.allocator();
    let sizes = [
        ("peak.allocated", figures.peak),
        ("total.allocated", figures.used),
        ("startup.allocated", figures.startup),
        ("replication.backlog", figures.backlog),
        ("clients.slaves", figures.for_replicas),
        ("clients.normal", figures.clients),
        ("lua.caches", scripts.script_source_bytes),
        ("functions.caches", scripts.library_source_bytes),
        ("script.VMs", scripts.script_vm_bytes + scripts.function_vm_bytes),
        ("overhead.total", figures.overhead()),
        ("keys.count", count),
        ("keys.bytes-per-key", (figures.used - figures.startup).checked_div(count).unwrap_or(0)),
        ("dataset.bytes", figures.dataset),
        ("allocator.allocated", allocated),
        ("allocator.active", active),
        ("allocator.resident", held),
    ];
    let percents = [
        ("dataset.percentage", figures.dataset_percent()),
        ("peak.percentage", figures.peak_percent()),
    ];
    let excesses = [
        ("allocator-fragmentation.ratio", figures.allocator_fragmentation()),
        ("allocator-rss.ratio", figures.allocator_reserve()),
        ("rss-overhead.ratio", figures.outside_allocator()),
        ("fragmentation", figures.fragmentation()),
    ];
    let size = |reply: &mut Reply, (name, size): (&str, usize)| {
        reply.bulk(name);
        reply.count(size);
    };
    reply.map(sizes.len() + dbs.len() + percents.len() + 2 * excesses.len());
    sizes.into_iter().for_each(|field| size(reply, field));
    for (db, (dict, timers)) in dbs {
        reply.bulk(format!("db.{db}"));
        reply.map(2);
        size(reply, ("overhead.hashtable.main", dict));
        size(reply, ("overhead.hashtable.expires", timers));
    }
    for (name, percent) in percents {
        reply.bulk(name);
        reply.double(percent);
    }
    for (name, excess) in excesses {
        reply.bulk(name);
        reply.double(excess.ratio);
        reply.bulk(format!("{}.bytes", name.trim_end_matches(".ratio")));
        reply.integer(excess.bytes);
    }
    Ok(())
}

const DOCTOR: Declaration = declare("memory|doctor", 2, Handler::Ordered(doctor))
    .on_all_shards()
    .tips(REPORT_TIPS)
    .docs("4.0.0", "", "Names what wastes memory, and the cure.");

fn doctor(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let is_defragmenting = exec.core.policy.settings.activedefrag;
    reply.verbatim(doctor::diagnose(&Figures::gather(exec), is_defragmenting));
    Ok(())
}

const MALLOC_STATS: Declaration = declare("memory|malloc-stats", 2, Handler::Settled(malloc_stats))
    .tips(REPORT_TIPS)
    .docs("4.0.0", "", "Gives the allocator's own report.");

fn malloc_stats(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.verbatim(local.core.shared.system.allocator_report());
    Ok(())
}

const PURGE: Declaration = declare("memory|purge", 2, Handler::Ordered(purge))
    .on_all_shards()
    .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
    .docs("4.0.0", "", "Gives every free page back to the system now.");

fn purge(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.bench.keys.shards_mut().for_each(Shard::release_spare_pages);
    exec.core.purge();
    let (shared, own) = (&exec.core.shared, exec.core.id);
    shared.map.shards().filter(|core| *core != own).for_each(|core| shared.send(core, Body::Purge));
    reply.ok();
    Ok(())
}

impl Core {
    /// Frees the buffers that it keeps for reuse, which are as large as the load has ever made them.
    pub(crate) fn purge(&mut self) {
        self.rounds.drop_spares();
        self.spare_outputs.clear();
        self.spare_transaction = None;
        self.shared.system.purge_allocator();
    }
}
