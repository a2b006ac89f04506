//! SCRIPT: the cache behind EVALSHA.

use slotwise_commands::prelude::*;
use slotwise_script::Sha;

use super::{Kind, error_of, is_flush_mode};
use crate::commands::ON_ALL_NODES;
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, declare};

pub(super) const COMMANDS: &[Declaration] = &[
    Command::container("script").docs("2.6.0", "", "Manages the cache of Lua scripts."),
    LOAD,
    EXISTS,
    FLUSH,
    KILL,
];

pub(super) const ON_ANY_SHARD: &[&str] =
    &["request_policy:all_shards", "response_policy:one_succeeded"];

const LOAD: Declaration = declare("script|load", 3, Handler::Alone(load))
    .flags(NOSCRIPT | STALE)
    .tips(ON_ALL_NODES)
    .docs("2.6.0", "script", "Caches a script until SCRIPT FLUSH, and gives its SHA-1.");

fn load(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let source = args.bytes()?;
    reply.bulk(exec.with_vm(|_, vm| vm.load_script(source)).map_err(error_of)?.as_bytes());
    Ok(())
}

const EXISTS: Declaration = declare("script|exists", -3, Handler::Alone(exists))
    .flags(NOSCRIPT)
    .tips(&["request_policy:all_shards", "response_policy:agg_logical_and"])
    .docs("2.6.0", "sha1 [sha1 ...]", "Tells which of these scripts are cached.");

fn exists(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.array(args.rest().len());
    for digest in args.rest().iter() {
        let catalog = &exec.core.shared.catalog;
        reply.count(Sha::parse(digest).is_some_and(|sha| catalog.has_script(&sha)).into());
    }
    Ok(())
}

const FLUSH: Declaration = declare("script|flush", -2, Handler::Exclusive(flush))
    .flags(NOSCRIPT)
    .tips(ON_ALL_NODES)
    .docs("2.6.0", "[ASYNC | SYNC]", "Forgets all cached scripts.");

fn flush(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if !is_flush_mode(args) {
        return Err(Error::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    exec.core.shared.catalog.flush_scripts();
    exec.tidy_all_scripts();
    reply.ok();
    Ok(())
}

const KILL: Declaration = declare("script|kill", 2, Handler::Local(kill))
    .flags(NOSCRIPT | ALLOW_BUSY)
    .tips(ON_ANY_SHARD)
    .docs("2.6.0", "", "Ends a busy script that has not written.");

fn kill(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.core.shared.busy_scripts.kill(Kind::Script).map(|()| reply.ok())
}
