//! CLIENT: a connection's own switches, and control over other connections.

mod kill;
mod list;

pub(crate) use list::describe as describe_client;
use slotwise_commands::prelude::*;
use slotwise_store::UnixMillis;

use super::ON_ALL_NODES;
use super::connection::{client_name, is_printable};
use crate::client::ClientId;
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, declare};

pub(super) const COMMANDS: &[Declaration] = &[
    CLIENT,
    ID,
    GETNAME,
    SETNAME,
    SETINFO,
    REPLY,
    NO_TOUCH,
    crate::eviction::NO_EVICT,
    PAUSE,
    UNPAUSE,
    UNBLOCK,
    list::INFO,
    list::LIST,
    kill::KILL,
];

/// The flags of a subcommand about the caller's own connection, and of one about others.
pub(crate) const OWN: u32 = NOSCRIPT | LOADING | STALE;
const OTHERS: u32 = ADMIN | OWN;

const CLIENT: Declaration =
    Declaration::container("client").docs("2.4.0", "", "Manages connections.");

const ID: Declaration = declare("client|id", 2, Handler::Local(id)).flags(OWN).docs(
    "5.0.0",
    "",
    "Gives this connection's id.",
);

fn id(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.integer(local.caller.client.id.0 as i64);
    Ok(())
}

const GETNAME: Declaration = declare("client|getname", 2, Handler::Local(get_name))
    .flags(OWN)
    .docs("2.6.9", "", "Gives this connection's name.");

fn get_name(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let labels = local.client().card.labels.lock();
    reply.bulk_or_null(Some(&labels.name).filter(|name| !name.is_empty()));
    Ok(())
}

const SETNAME: Declaration = declare("client|setname", 3, Handler::Local(set_name))
    .flags(OWN)
    .tips(ON_ALL_NODES)
    .docs("2.6.9", "connection-name", "Names this connection; an empty name removes it.");

fn set_name(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.client().card.labels.lock().name = client_name(args.bytes()?)?.to_vec();
    reply.ok();
    Ok(())
}

const SETINFO: Declaration =
    declare("client|setinfo", 4, Handler::Local(set_info)).flags(OWN).tips(ON_ALL_NODES).docs(
        "7.2.0",
        "<LIB-NAME libname | LIB-VER libver>",
        "Notes which client library this connection uses.",
    );

fn set_info(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (attribute, value) = (args.bytes()?, args.bytes()?);
    let mut labels = local.client().card.labels.lock();
    let label = match &*attribute.to_ascii_lowercase() {
        b"lib-name" => &mut labels.library_name,
        b"lib-ver" => &mut labels.library_version,
        _ => return Err(Error::concat(&[b"ERR Unrecognized option '", attribute, b"'"])),
    };
    if !is_printable(value) {
        let fault = b" cannot contain spaces, newlines or special characters.";
        return Err(Error::concat(&[b"ERR ", attribute, fault]));
    }
    *label = value.to_vec();
    reply.ok();
    Ok(())
}

const REPLY: Declaration = declare("client|reply", 3, Handler::Local(set_replies)).flags(OWN).docs(
    "3.2.0",
    "<ON | OFF | SKIP>",
    "Turns this connection's replies on or off, or drops the next one.",
);

fn set_replies(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let session = local.session();
    match args.keyword().as_ref().map(|word| word.as_str()) {
        Some("ON") => (session.replies_off, session.replies_skipped) = (false, 0),
        Some("OFF") => session.replies_off = true,
        // This command and the next.
        Some("SKIP") => session.replies_skipped = 2,
        _ => return Err(Error::SYNTAX),
    }
    reply.ok();
    Ok(())
}

pub(crate) fn on_or_off(args: &mut Args<'_>) -> Result<bool> {
    let on = args.accept("ON");
    if on || args.accept("OFF") { Ok(on) } else { Err(Error::SYNTAX) }
}

const NO_TOUCH: Declaration =
    declare("client|no-touch", 3, Handler::Local(no_touch)).flags(OWN).docs(
        "7.2.0",
        "<ON | OFF>",
        "Keeps this connection's commands from counting as uses of their keys.",
    );

fn no_touch(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.caller.no_touch = on_or_off(args)?;
    reply.ok();
    Ok(())
}

const PAUSE: Declaration =
    declare("client|pause", -3, Handler::Exclusive(pause)).flags(OTHERS).docs(
        "3.0.0",
        "timeout [WRITE | ALL]",
        "Holds back all commands, or all writes, for so many milliseconds.",
    );

fn pause(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if args.len() > 2 {
        return Err(Error::BadSubcommand);
    }
    let timeout =
        args.integer_or(i64::MIN..=i64::MAX, "ERR timeout is not an integer or out of range");
    let pauses_all = match args.keyword().as_ref().map(|word| word.as_str()) {
        None | Some("ALL") => true,
        Some("WRITE") => false,
        Some(_) => return Err(Error::new("ERR CLIENT PAUSE mode must be WRITE or ALL")),
    };
    let until = match (timeout?, exec.bench.keys.now()) {
        (..0, _) => return Err(Error::new("ERR timeout is negative")),
        (millis, now) => {
            now.0.checked_add(millis).ok_or(Error::new("ERR timeout is out of range"))?
        }
    };
    let (until, now) = (UnixMillis(until), exec.bench.keys.now());
    exec.change_policy(|policy| {
        // A new pause never shortens or weakens the one in force.
        policy.writes_paused_until = policy.writes_paused_until.max(until);
        if pauses_all || policy.all_paused_until > now {
            policy.all_paused_until = policy.writes_paused_until;
        }
    });
    reply.ok();
    Ok(())
}

const UNPAUSE: Declaration = declare("client|unpause", 2, Handler::Exclusive(unpause))
    .flags(OTHERS)
    .docs("6.2.0", "", "Ends a pause.");

fn unpause(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.change_policy(|policy| {
        (policy.writes_paused_until, policy.all_paused_until) = Default::default()
    });
    reply.ok();
    Ok(())
}

const UNBLOCK: Declaration = declare("client|unblock", -3, Handler::Alone(unblock))
    .flags(OTHERS)
    .on_all_shards()
    .docs("5.0.0", "client-id [TIMEOUT | ERROR]", "Ends another client's blocking command.");

fn unblock(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if args.len() > 2 {
        return Err(Error::BadSubcommand);
    }
    let id = args.integer();
    let with_error = match args.keyword().as_ref().map(|word| word.as_str()) {
        None | Some("TIMEOUT") => false,
        Some("ERROR") => true,
        Some(_) => return Err(Error::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")),
    };
    let error = "UNBLOCKED client unblocked via CLIENT UNBLOCK";
    reply.count(exec.unblock(ClientId(id? as u64), with_error.then_some(error)).into());
    Ok(())
}
