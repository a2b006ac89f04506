//! The HELP subcommand that every container gets, made from its declarations.

use slotwise_commands::prelude::*;

use crate::cluster;
use crate::exec::Local;
use crate::registry::{Declaration, Entry, Handler, REGISTRY, declare};

pub(crate) fn help_for(container: &Entry) -> Declaration {
    let name = format!("{}|help", container.name).leak();
    let flags = LOADING | STALE | (container.flags.bits() & PROTECTED);
    let help = declare(name, 2, Handler::Local(help)).flags(flags);
    // A container that is also a command, as COMMAND is, passes on its categories.
    let categories = container.handler.and(container.categories);
    Declaration { categories, ..help }.docs(container.since, "", "Lists the subcommands.")
}

fn help(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let name = local.entry.name.trim_end_matches("|help");
    if name == "cluster" && !cluster::is_enabled(local.settings()) {
        return Err(cluster::DISABLED);
    }
    let subcommands = REGISTRY.find(name.as_bytes()).map_or(&[][..], |entry| &entry.subcommands);
    reply.array(1 + 2 * subcommands.len());
    reply.simple(name.to_uppercase() + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
    for subcommand in subcommands {
        let usage = format!("{} {}", subcommand.own_name().to_uppercase(), subcommand.syntax);
        reply.simple(usage.trim_end());
        reply.simple(format!("    {}", subcommand.summary));
    }
    Ok(())
}
