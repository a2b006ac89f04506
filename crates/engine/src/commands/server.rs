//! Small commands about the server: TIME, MODULE LIST and LOLWUT.

use slotwise_commands::prelude::*;

use crate::exec::Local;
use crate::registry::{Declaration, Handler, declare};
use crate::{REDIS_VERSION, VERSION};

pub(super) const COMMANDS: &[Declaration] = &[TIME, MODULES, MODULE_LIST, LOLWUT];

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
