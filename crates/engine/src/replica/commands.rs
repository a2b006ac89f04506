//! REPLICAOF and ROLE.

use slotwise_commands::prelude::*;

use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, declare};

pub(crate) const COMMANDS: &[Declaration] = &[
    change("replicaof", "5.0.0", "Follows a primary, or becomes one."),
    change("slaveof", "1.0.0", "The older name of REPLICAOF."),
    ROLE,
];

const fn change(name: &'static str, since: &'static str, summary: &'static str) -> Declaration {
    declare(name, 3, Handler::Exclusive(replicaof))
        .flags(ADMIN | NOSCRIPT | STALE | NO_ASYNC_LOADING)
        .docs(since, "<host port | NO ONE>", summary)
}

fn replicaof(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if crate::cluster::is_node(&exec.core.policy.settings) {
        return Err(Error::new("ERR REPLICAOF not allowed in cluster mode."));
    }
    if exec.core.shared.is_failing_over() {
        return Err(Error::new("ERR REPLICAOF not allowed while failing over."));
    }
    let host = args.bytes()?;
    if host.eq_ignore_ascii_case(b"no") && args.accept("ONE") {
        exec.promote();
        reply.ok();
        return Ok(());
    }
    let port = args.integer_or(0..=u16::MAX.into(), "ERR Invalid master port")?;
    match exec.follow(host, port as u16, None) {
        true => reply.ok(),
        false => reply.simple("OK Already connected to specified master"),
    }
    Ok(())
}

const ROLE: Declaration = declare("role", 1, Handler::Settled(role))
    .flags(NOSCRIPT | LOADING | STALE | FAST)
    .categories(&[Category::ADMIN, Category::DANGEROUS])
    .docs("2.8.12", "", "Tells whether this is a primary or a replica, and how far the stream is.");

fn role(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let shared = &local.core.shared;
    let Some((host, port)) = &local.settings().replicaof else {
        shared.write_primary_role(reply);
        return Ok(());
    };
    let link = shared.link_status();
    reply.array(5);
    reply.bulk("slave");
    reply.bulk(host);
    reply.integer((*port).into());
    reply.bulk(link.state.name());
    reply.integer(if link.is_up() { shared.stream_offset() as i64 } else { -1 });
    Ok(())
}
