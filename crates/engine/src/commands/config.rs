//! CONFIG.

use std::sync::Arc;

use slotwise_commands::prelude::*;
use slotwise_config::{Accepted, SetError, Setting};
use slotwise_store::ShardStats;

use super::ON_ALL_NODES;
use crate::exec::{Exec, Local};
use crate::journal::Milestone;
use crate::registry::{Declaration, Handler, declare};

pub(super) const COMMANDS: &[Declaration] = &[CONFIG, GET, SET, RESETSTAT, REWRITE];

const OPERATOR: u32 = ADMIN | NOSCRIPT | LOADING | STALE;

const CONFIG: Declaration =
    Declaration::container("config").docs("2.0.0", "", "Reads and changes settings.");

const GET: Declaration = declare("config|get", -3, Handler::Local(get)).flags(OPERATOR).docs(
    "2.0.0",
    "parameter [parameter ...]",
    "Reads the settings whose names match the patterns.",
);

fn get(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let found = local.settings().get(args);
    reply.map(found.len());
    for (name, value) in found {
        reply.bulk(name);
        reply.bulk(value);
    }
    Ok(())
}

const SET: Declaration =
    declare("config|set", -4, Handler::Exclusive(set)).flags(OPERATOR).tips(ON_ALL_NODES).docs(
        "2.0.0",
        "parameter value [parameter value ...]",
        "Changes settings: all of those given, or none.",
    );

fn set(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let refusal = |error: SetError| Error::text(format_args!("ERR {error}"));
    let named: Vec<_> =
        args.clone().step_by(2).filter_map(Setting::find).map(|row| row.name).collect();
    let old = &exec.core.policy.settings;
    let is_local = exec.core[exec.core.own_connection(exec.caller)].card.peer.is_local;
    let Accepted { mut settings, notices } = old.set_for(is_local, args).map_err(refusal)?;
    if settings.dir != old.dir {
        let failure = |reason| refusal(SetError::Failed { name: "dir".into(), reason });
        settings.dir = exec.core.shared.system.find_directory(&settings.dir).map_err(failure)?;
    }
    let has_new_password = settings.requirepass != old.requirepass;
    crate::slots::Metrics::check_change(old, &settings).map_err(|reason| {
        refusal(SetError::Failed { name: "cluster-slot-stats-enabled".into(), reason })
    })?;
    crate::cluster::check_announcements(&settings)
        .map_err(|(name, reason)| refusal(SetError::Failed { name: name.into(), reason }))?;
    if settings.appendonly != old.appendonly && exec.core.shared.is_loading() {
        let reason = "it can't be changed while the data is loading".into();
        return Err(refusal(SetError::Failed { name: "appendonly".into(), reason }));
    }
    (exec.core.shared.system.reconfigure(old, &settings, &named))
        .map_err(|(name, reason)| refusal(SetError::Failed { name: name.into(), reason }))?;
    notices.iter().for_each(|notice| log::info!("{notice}"));
    if settings.appendonly != old.appendonly {
        let milestone = if settings.appendonly { Milestone::Start } else { Milestone::Stop };
        exec.journal_milestone(milestone);
    }
    exec.change_policy(|policy| policy.settings = Arc::new(settings));
    if has_new_password {
        exec.adopt_requirepass();
    }
    exec.core.shared.slowlog.lock().commands.truncate(exec.core.policy.settings.slowlog_max_len);
    exec.apply_memory_limits();
    exec.trim_readers();
    exec.reconfigure_cluster();
    reply.ok();
    Ok(())
}

const RESETSTAT: Declaration = declare("config|resetstat", 2, Handler::Alone(reset_stats))
    .flags(OPERATOR)
    .on_all_shards()
    .tips(ON_ALL_NODES)
    .docs("2.0.0", "", "Sets the counters of INFO back to zero.");

fn reset_stats(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.core.shared.stats.iter().for_each(|stats| stats.reset());
    exec.core.shared.reset_bus_statistics();
    exec.core.shared.reset_loads();
    exec.core.shared.slowlog.lock().totals.clear();
    exec.core.shared.eviction.reset_statistics();
    exec.core.shared.catalog.reset_statistics();
    exec.bench.observers.iter_mut().for_each(|shard| shard.slot_loads = Default::default());
    exec.core.shared.change_aof_status(|it| (it.rewrites, it.rewrite_failures) = (0, 0));
    exec.core.shared.reset_failed_stream_commands();
    exec.core.shared.saving.reset_statistics();
    exec.core.shared.primary.state.lock().counts = Default::default();
    exec.bench.keys.shards_mut().for_each(|shard| shard.stats = ShardStats::default());
    reply.ok();
    Ok(())
}

const REWRITE: Declaration = declare("config|rewrite", 2, Handler::Local(rewrite))
    .flags(OPERATOR)
    .tips(ON_ALL_NODES)
    .docs("2.8.0", "", "Writes the current settings into the settings file.");

fn rewrite(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let mut settings = local.core.policy.users.written_into(local.settings());
    // A node's role is in nodes.conf, and it would not start with one here.
    settings.replicaof.take_if(|_| crate::cluster::is_node(local.settings()));
    (local.core.shared.system.rewrite_settings(&settings))
        .ok_or(Error::new("ERR The server is running without a config file"))?
        .map_err(|error| Error::text(format_args!("ERR Rewriting config file: {error}")))?;
    reply.ok();
    Ok(())
}
