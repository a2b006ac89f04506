//! CLIENT TRACKING and its kin. The session changes at once, and an errand tells the shards.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::prelude::*;
use slotwise_resp::parse_i64;

use super::{Mode, Tracker, Tracking};
use crate::Core;
use crate::client::{ClientId, Connection};
use crate::commands::{OWN, on_or_off};
use crate::exec::{Exec, Local};
use crate::pubsub::Kind;
use crate::registry::{Declaration, Entry, Handler, declare};

pub(crate) const COMMANDS: &[Declaration] = &[TRACKING, CACHING, GETREDIR, TRACKINGINFO];

/// Each new prefix is compared with all of a client's others.
const MAX_PREFIXES: usize = 10_000;

/// `redirect broadcast no-loop prefix...`
static START: Entry =
    Entry::errand(declare("start-tracking", -4, Handler::Ordered(start)).on_all_shards());

fn start(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (shared, client) = (&exec.core.shared, exec.caller.client);
    let redirect = parse_i64(args.bytes()?).filter(|id| *id != 0).map(|id| ClientId(id as u64));
    let redirect = redirect.map(|id| (id, shared.card(id)));
    let (broadcast, no_loop) = (args.bytes()? == [1], args.bytes()? == [1]);
    let mut audience = shared.audience.write();
    audience.trackers.insert(client.id, Tracker { client, redirect, broadcast, no_loop });
    args.for_each(|prefix| audience.join(Kind::Prefix, prefix, client));
    exec.bench.keys.changes.observed = true;
    Ok(())
}

/// `prefix...`
static STOP: Entry =
    Entry::errand(declare("stop-tracking", -1, Handler::Ordered(stop)).on_all_shards());

fn stop(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (mut audience, client) = (exec.core.shared.audience.write(), exec.caller.client);
    audience.trackers.remove(&client.id);
    args.for_each(|prefix| audience.leave(Kind::Prefix, prefix, client));
    exec.core.shared.tracking.clients.fetch_sub(1, Relaxed);
    Ok(())
}

impl Core {
    pub(crate) fn stop_tracking(&mut self, connection: Connection) {
        if let Some(tracking) = self[connection].session.tracking.take() {
            let caller = self[connection].session.caller;
            self.run_errand(&STOP, caller, tracking.prefixes.iter().map(|prefix| &**prefix));
        }
    }
}

const TRACKING: Declaration = declare("client|tracking", -3, Handler::Settled(tracking)).flags(OWN).docs(
    "6.0.0",
    "<ON | OFF> [REDIRECT client-id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]",
    "Has this connection told when keys that it may have cached change.",
);

fn tracking(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let mut switch = Args::new(args.several(1)?);
    let (mut mode, mut prefixes) = (Mode::default(), Vec::new());
    while let Some(word) = args.keyword() {
        match (word.as_str(), args.len()) {
            ("REDIRECT", 1..) if mode.redirect.0 != 0 => {
                return Err(Error::new("ERR A client can only redirect to a single other client"));
            }
            ("REDIRECT", 1..) => {
                mode.redirect = ClientId(args.integer()? as u64);
                let missing = Error::new("ERR The client ID you want redirect to does not exist");
                local.core.shared.card(mode.redirect).ok_or(missing)?;
            }
            ("PREFIX", 1..) => prefixes.push(args.bytes()?),
            ("BCAST", _) => mode.broadcast = true,
            ("OPTIN", _) => mode.opt_in = true,
            ("OPTOUT", _) => mode.opt_out = true,
            ("NOLOOP", _) => mode.no_loop = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    if on_or_off(&mut switch)? {
        check(mode, &prefixes, local.session().tracking.as_deref())?;
        turn_on(local, mode, prefixes);
    } else {
        local.core.stop_tracking(local.connection());
    }
    local.caller.notes_reads = local.session().notes_reads();
    reply.ok();
    Ok(())
}

fn check(mode: Mode, prefixes: &[&[u8]], current: Option<&Tracking>) -> Result<()> {
    let was = current.map_or(mode, |tracking| tracking.mode);
    let existing: Vec<&[u8]> =
        current.iter().flat_map(|now| &now.prefixes).map(|prefix| &**prefix).collect();
    let fault = match () {
        () if !mode.broadcast && !prefixes.is_empty() => {
            "ERR PREFIX option requires BCAST mode to be enabled"
        }
        () if was.broadcast != mode.broadcast => {
            "ERR You can't switch BCAST mode on/off before disabling tracking for this client, and \
             then re-enabling it with a different mode."
        }
        () if mode.broadcast && (mode.opt_in || mode.opt_out) => {
            "ERR OPTIN and OPTOUT are not compatible with BCAST"
        }
        () if mode.opt_in && mode.opt_out => {
            "ERR You can't specify both OPTIN mode and OPTOUT mode"
        }
        () if (mode.opt_in && was.opt_out) || (mode.opt_out && was.opt_in) => {
            "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for this client, and \
             then re-enabling it with a different mode."
        }
        () if existing.len() + prefixes.len() > MAX_PREFIXES => {
            "ERR A client can track at most 10000 prefixes"
        }
        () => return check_overlaps(prefixes, &existing),
    };
    Err(Error::new(fault))
}

fn check_overlaps(prefixes: &[&[u8]], existing: &[&[u8]]) -> Result<()> {
    for (index, prefix) in prefixes.iter().enumerate() {
        for (whose, others) in
            [("an existing", existing), ("another provided", &prefixes[index + 1..])]
        {
            if let Some(other) =
                others.iter().find(|other| other.starts_with(prefix) || prefix.starts_with(other))
            {
                return Err(Error::concat(&[
                    b"ERR Prefix '",
                    prefix,
                    format!("' overlaps with {whose} prefix '").as_bytes(),
                    other,
                    b"'. Prefixes for a single client must not overlap.",
                ]));
            }
        }
    }
    Ok(())
}

fn turn_on(local: &mut Local<'_>, mode: Mode, mut prefixes: Vec<&[u8]>) {
    if local.session().tracking.is_none() {
        local.core.shared.tracking.clients.fetch_add(1, Relaxed);
    }
    if mode.broadcast && prefixes.is_empty() {
        prefixes.push(b"");
    }
    let tracking = local.session().tracking.get_or_insert_default();
    tracking.mode = mode;
    tracking.prefixes.extend(prefixes.iter().map(|prefix| Box::from(*prefix)));
    let redirect = mode.redirect.0.to_string();
    let header: [&[u8]; 3] =
        [redirect.as_bytes(), &[mode.broadcast.into()], &[mode.no_loop.into()]];
    local.core.run_errand(&START, *local.caller, header.into_iter().chain(prefixes));
}

const CACHING: Declaration = declare("client|caching", 3, Handler::Local(caching)).flags(OWN).docs(
    "6.0.0",
    "<YES | NO>",
    "Says whether the next command's keys are tracked, under OPTIN or OPTOUT.",
);

fn caching(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let tracking = local.session().tracking.as_mut().ok_or(Error::new(
        "ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or \
         OPTOUT mode enabled",
    ))?;
    let (answer, needed, is_allowed) = match args.keyword().as_ref().map(|word| word.as_str()) {
        Some("YES") => ("YES", "OPTIN", tracking.mode.opt_in),
        Some("NO") => ("NO", "OPTOUT", tracking.mode.opt_out),
        _ => return Err(Error::SYNTAX),
    };
    if !is_allowed {
        return Err(Error::text(format_args!(
            "ERR CLIENT CACHING {answer} is only valid when tracking is enabled in {needed} mode."
        )));
    }
    tracking.is_excepted = true;
    local.caller.notes_reads = tracking.notes_reads();
    reply.ok();
    Ok(())
}

const GETREDIR: Declaration = declare("client|getredir", 2, Handler::Local(get_redirect))
    .flags(OWN)
    .docs("6.0.0", "", "Gives the id of the client that gets this one's invalidations.");

fn get_redirect(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.integer(
        local.session().tracking.as_ref().map_or(-1, |tracking| tracking.mode.redirect.0 as i64),
    );
    Ok(())
}

const TRACKINGINFO: Declaration =
    declare("client|trackinginfo", 2, Handler::Settled(tracking_info)).flags(OWN).docs(
        "6.2.0",
        "",
        "Describes this connection's tracking.",
    );

fn tracking_info(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (current, off) = (local.session().tracking.as_deref(), Tracking::default());
    let Tracking { mode, prefixes, is_excepted } = current.unwrap_or(&off);
    let flags = [
        (true, if current.is_some() { "on" } else { "off" }),
        (mode.broadcast, "bcast"),
        (mode.opt_in, "optin"),
        (mode.opt_in && *is_excepted, "caching-yes"),
        (mode.opt_out, "optout"),
        (mode.opt_out && *is_excepted, "caching-no"),
        (mode.no_loop, "noloop"),
        (mode.redirect_broken, "broken_redirect"),
    ];
    let (flags, prefixes) = (flags.iter().filter(|(is_set, _)| *is_set), prefixes.clone());
    reply.map(3);
    reply.bulk("flags");
    reply.set(flags.clone().count());
    flags.for_each(|(_, flag)| reply.bulk(flag));
    reply.bulk("redirect");
    get_redirect(local, args, reply)?;
    reply.bulk("prefixes");
    reply.bulks(prefixes.iter());
    Ok(())
}
