//! Small commands about the server: SLOWLOG, TIME, MODULE LIST and LOLWUT.

use slotwise_commands::prelude::*;

use super::ON_ALL_NODES;
use crate::exec::Local;
use crate::registry::{Declaration, Handler, declare};
use crate::{REDIS_VERSION, VERSION};

pub(super) const COMMANDS: &[Declaration] =
    &[SLOWLOG, SLOWLOG_GET, SLOWLOG_LEN, SLOWLOG_RESET, TIME, MODULES, MODULE_LIST, LOLWUT];

const SLOWLOG: Declaration =
    Declaration::container("slowlog").docs("2.2.12", "", "Shows the commands that ran longest.");

const SLOWLOG_GET: Declaration = declare("slowlog|get", -2, Handler::Settled(slowlog_get))
    .flags(ADMIN | LOADING | STALE)
    .tips(&["request_policy:all_nodes", "nondeterministic_output"])
    .docs("2.2.12", "[count]", "Lists the latest slow commands: 10, so many, or all for -1.");

fn slowlog_get(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let count = match args.len() {
        0 => 10,
        1 => args.integer_or(-1..=i64::MAX, "ERR count should be greater than or equal to -1")?,
        _ => return Err(Error::BadSubcommand),
    };
    let log = local.core.shared.slowlog.lock();
    let commands = log.commands.iter().take(count as usize);
    reply.array(commands.len());
    for command in commands {
        reply.array(6);
        reply.integer(command.id as i64);
        reply.integer(command.unix_seconds);
        reply.integer(command.micros as i64);
        reply.bulks(command.arguments.iter());
        reply.bulk(&command.address);
        reply.bulk(&command.client_name);
    }
    Ok(())
}

const SLOWLOG_LEN: Declaration = declare("slowlog|len", 2, Handler::Settled(slowlog_len))
    .flags(ADMIN | LOADING | STALE)
    .tips(&["request_policy:all_nodes", "response_policy:agg_sum", "nondeterministic_output"])
    .docs("2.2.12", "", "Counts the entries of the slow log.");

fn slowlog_len(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.count(local.core.shared.slowlog.lock().commands.len());
    Ok(())
}

const SLOWLOG_RESET: Declaration = declare("slowlog|reset", 2, Handler::Settled(slowlog_reset))
    .flags(ADMIN | LOADING | STALE)
    .tips(ON_ALL_NODES)
    .docs("2.2.12", "", "Empties the slow log.");

fn slowlog_reset(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.core.shared.slowlog.lock().commands.clear();
    reply.ok();
    Ok(())
}

const TIME: Declaration = declare("time", 1, Handler::Local(time))
    .flags(LOADING | STALE | FAST)
    .tips(&["nondeterministic_output"])
    .docs("2.6.0", "", "Gives the server's time, in seconds and microseconds.");

fn time(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let micros = local.core.shared.system.unix_micros();
    reply.array(2);
    reply.bulk_integer(micros / 1_000_000);
    reply.bulk_integer(micros % 1_000_000);
    Ok(())
}

const MODULES: Declaration = Declaration::container("module").docs("4.0.0", "", "Lists modules.");

const MODULE_LIST: Declaration = declare("module|list", 2, Handler::Local(module_list))
    .flags(ADMIN | NOSCRIPT)
    .tips(&["nondeterministic_output_order"])
    .docs("4.0.0", "", "Gives an empty list, since slotwise loads no modules.");

fn module_list(_: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.array(0);
    Ok(())
}

const LOLWUT: Declaration = declare("lolwut", -1, Handler::Local(lolwut))
    .flags(READONLY | FAST)
    .docs("5.0.0", "[VERSION version]", "Draws the hash slots, by shard, above the version.");

fn lolwut(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    const WIDTH: usize = 64;
    if args.len() >= 2 && args.accept("VERSION") {
        args.integer()?;
    }
    let shards = local.core.shared.map.shard_count();
    let strip: String = (0..WIDTH).map(|column| ['#', '='][column * shards / WIDTH % 2]).collect();
    reply.verbatim(format!(
        "{strip}\nslotwise {VERSION}, answering as Redis ver. {REDIS_VERSION}\n"
    ));
    Ok(())
}
