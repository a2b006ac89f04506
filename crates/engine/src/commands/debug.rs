//! DEBUG: aids for tests. `enable-debug-command` says who may run it and its subcommands.

use std::time::Duration;

use slotwise_commands::prelude::*;

use super::digest::{DIGEST, DIGEST_VALUE};
use crate::exec::Exec;
use crate::loading::RELOAD;
use crate::registry::{Declaration, Handler, declare};

pub(super) const COMMANDS: &[Declaration] =
    &[DEBUG, DIGEST, DIGEST_VALUE, RELOAD, PANIC, SEGFAULT, SLEEP, SET_ACTIVE_EXPIRE];

/// The flags of DEBUG and of each of its subcommands.
pub(crate) const DEBUGGING: u32 = ADMIN | NOSCRIPT | LOADING | STALE | PROTECTED;

const DEBUG: Declaration = Declaration::container("debug").flags(DEBUGGING).docs(
    "1.0.0",
    "",
    "Aids for tests, which `enable-debug-command` allows.",
);

const SLEEP: Declaration = declare("debug|sleep", 3, Handler::Exclusive(sleep))
    .flags(DEBUGGING)
    .docs("2.4.0", "seconds", "Stops the whole server for so long; a fraction is allowed.");

fn sleep(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.core.shared.system.freeze(Duration::try_from_secs_f64(args.float()?).unwrap_or_default());
    reply.ok();
    Ok(())
}

const PANIC: Declaration = declare("debug|panic", 2, Handler::Alone(panic)).flags(DEBUGGING).docs(
    "2.2.0",
    "",
    "Crashes the server, as a broken invariant would.",
);

fn panic(_: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    panic!("DEBUG PANIC was called")
}

const SEGFAULT: Declaration = declare("debug|segfault", 2, Handler::Alone(segfault))
    .flags(DEBUGGING)
    .docs("1.0.0", "", "Crashes the server with SIGSEGV.");

fn segfault(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.core.shared.system.segfault();
    Err(Error::new("ERR the process has outlived the signal"))
}

const SET_ACTIVE_EXPIRE: Declaration =
    declare("debug|set-active-expire", 3, Handler::Exclusive(set_active_expire))
        .flags(DEBUGGING)
        .docs("2.6.0", "<0 | 1>", "With 0, an expired key stays until a command meets it.");

fn set_active_expire(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let is_on = args.integer()? != 0;
    exec.change_policy(|policy| policy.expires_actively = is_on);
    reply.ok();
    Ok(())
}
