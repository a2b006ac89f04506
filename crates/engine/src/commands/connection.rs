//! The handshake, and the commands that change how a connection's later ones are read.

use slotwise_commands::prelude::*;
use slotwise_resp::Protocol;

use crate::REDIS_VERSION;
use crate::acl::DEFAULT_NAME;
use crate::client::Ending;
use crate::exec::Local;
use crate::registry::{Declaration, Handler, declare};

pub(super) const COMMANDS: &[Declaration] = &[PING, ECHO, SELECT, AUTH, HELLO, RESET, QUIT];

const HANDSHAKE: u32 = NOSCRIPT | LOADING | STALE | FAST | NO_AUTH | ALLOW_BUSY;

const PING: Declaration = declare("ping", -1, Handler::Local(ping))
    .flags(FAST)
    .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
    .docs("1.0.0", "[message]", "Answers PONG, or the message.");

fn ping(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let is_subscriber = !local.core.scripts.is_running() && local.session().is_confined();
    match (args.next(), args.len()) {
        (message, 0) if is_subscriber => reply.bulks([b"pong", message.unwrap_or_default()].iter()),
        (None, _) => reply.raw(b"+PONG\r\n"),
        (Some(message), 0) => reply.bulk(message),
        (Some(_), _) => return Err(Error::arity("ping")),
    }
    Ok(())
}

const ECHO: Declaration = declare("echo", 2, Handler::Local(echo))
    .flags(LOADING | STALE | FAST)
    .docs("1.0.0", "message", "Answers with the message.");

fn echo(_: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    args.string()?.reply(reply);
    Ok(())
}

const SELECT: Declaration = declare("select", 2, Handler::Local(select))
    .flags(LOADING | STALE | FAST)
    .docs("1.0.0", "index", "Chooses the database for the commands that follow.");

fn select(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let db = usize::try_from(args.integer_in(i32::MIN.into()..=i32::MAX.into())?).ok();
    if db != Some(0) && local.core.policy.view.is_some() {
        return Err(Error::new("ERR SELECT is not allowed in cluster mode"));
    }
    let db = db.filter(|db| *db < local.settings().databases);
    local.caller.db = db.ok_or(Error::DB_OUT_OF_RANGE)?;
    reply.ok();
    Ok(())
}

const AUTH: Declaration = declare("auth", -2, Handler::Local(auth)).flags(HANDSHAKE).docs(
    "1.0.0",
    "[username] password",
    "Logs in as a user, or as the default one.",
);

fn auth(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (first, second) = (args.bytes()?, args.next());
    args.end()?;
    match second {
        Some(password) => local.log_in(first, password)?,
        None if !local.core.policy.users.has_no_password => local.log_in(DEFAULT_NAME, first)?,
        None => {
            return Err(Error::new(
                "ERR AUTH <password> called without any password configured for the default user. \
                 Are you sure your configuration is correct?",
            ));
        }
    }
    reply.ok();
    Ok(())
}

/// Whether a name or label can stand in CLIENT LIST, whose fields are separated by spaces.
pub(super) fn is_printable(label: &[u8]) -> bool {
    label.iter().all(u8::is_ascii_graphic)
}

pub(super) fn client_name(name: &[u8]) -> Result<&[u8]> {
    let error =
        Error::new("ERR Client names cannot contain spaces, newlines or special characters.");
    if is_printable(name) { Ok(name) } else { Err(error) }
}

const HELLO: Declaration = declare("hello", -1, Handler::Settled(hello)).flags(HANDSHAKE).docs(
    "6.0.0",
    "[protover [AUTH username password] [SETNAME clientname]]",
    "Chooses RESP2 or RESP3, and describes the server.",
);

fn hello(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    const NOT_A_VERSION: &str = "ERR Protocol version is not an integer or out of range";
    let version = args.peek().map(|_| args.integer_or(i64::MIN..=i64::MAX, NOT_A_VERSION));
    let protocol = match version.transpose()? {
        None => local.caller.protocol,
        Some(2) => Protocol::Resp2,
        Some(3) => Protocol::Resp3,
        Some(_) => return Err(Error::new("NOPROTO unsupported protocol version")),
    };
    let (mut credentials, mut name) = (None, None);
    while let Some(word) = args.keyword() {
        match (word.as_str(), args.len()) {
            ("AUTH", 2..) => credentials = Some((args.bytes()?, args.bytes()?)),
            ("SETNAME", 1..) => name = Some(client_name(args.bytes()?)?),
            _ => {
                return Err(Error::concat(&[
                    b"ERR Syntax error in HELLO option '",
                    word.given,
                    b"'",
                ]));
            }
        }
    }
    if let Some((user, password)) = credentials {
        local.log_in(user, password)?;
    }
    if local.core[local.connection()].session.needs_auth(&local.core.policy.users) {
        return Err(Error::new(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        local.client().card.labels.lock().name = name.to_vec();
    }
    (local.caller.protocol, reply.protocol) = (protocol, protocol);
    reply.map(7);
    ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|text| reply.bulk(text));
    reply.integer(if reply.is_resp3() { 3 } else { 2 });
    reply.bulk("id");
    reply.integer(local.caller.client.id.0 as i64);
    [
        "mode",
        crate::cluster::mode(local.settings()),
        "role",
        if local.core.policy.is_replica() { "replica" } else { "master" },
        "modules",
    ]
    .iter()
    .for_each(|text| reply.bulk(text));
    reply.array(0);
    Ok(())
}

const RESET: Declaration = declare("reset", 1, Handler::Settled(reset)).flags(HANDSHAKE).docs(
    "6.2.0",
    "",
    "Puts the connection back in the state of a new one.",
);

fn reset(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.core.reset_session(local.connection());
    *local.caller = local.session().caller;
    local.client().card.labels.lock().name.clear();
    reply.simple("RESET");
    Ok(())
}

const QUIT: Declaration = declare("quit", -1, Handler::Local(quit)).flags(HANDSHAKE).docs(
    "1.0.0",
    "",
    "Closes the connection, after its replies are sent.",
);

fn quit(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    // No message follows the reply, and whoever has seen the reply counts one listener less.
    local.core.unsubscribe_all(local.connection());
    local.core.end(local.connection(), Ending::AfterOutput);
    reply.ok();
    Ok(())
}
