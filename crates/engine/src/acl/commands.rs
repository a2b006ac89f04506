//! ACL.

use std::collections::BTreeSet;
use std::path::Path;

use slotwise_commands::prelude::*;
use slotwise_config::Settings;

use super::command_rules::category;
use super::rule::{BadRule, Fault};
use super::selector::Selector;
use super::user::User;
use super::users::check_name;
use super::{DEFAULT_NAME, Users, absent};
use crate::commands::{ON_ALL_NODES, OWN};
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, REGISTRY, declare};

pub(crate) const COMMANDS: &[Declaration] =
    &[ACL, CAT, DELUSER, DRYRUN, GENPASS, GETUSER, LIST, LOAD, LOG, SAVE, SETUSER, USERS, WHOAMI];

const DEFAULT_PASSWORD_BITS: i64 = 256;
const MAX_PASSWORD_BITS: i64 = 4096;
/// How much of an unknown category's name an error quotes.
const MAX_QUOTED_LEN: usize = 128;

const fn administer(name: &'static str, arity: i32, handler: Handler) -> Declaration {
    declare(name, arity, handler).flags(ADMIN | OWN)
}

fn refusal(why: impl std::fmt::Display) -> Error {
    Error::text(format_args!("ERR {why}"))
}

const ACL: Declaration =
    Declaration::container("acl").docs("6.0.0", "", "Manages users and their rights.");

const SETUSER: Declaration =
    administer("acl|setuser", -3, Handler::Exclusive(set_user)).tips(ON_ALL_NODES).docs(
        "6.0.0",
        "username [rule [rule ...]]",
        "Makes or changes a user: by all the rules, or none.",
    );

fn set_user(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (name, policy) = (args.bytes()?, &exec.core.policy);
    check_name(name).map_err(refusal)?;
    let old = policy.users.find(name).map(|(_, user)| user);
    let start = old.cloned().unwrap_or_else(|| User::new(name, &policy.settings));
    let user =
        start.with_rules(args, &policy.settings).map_err(|BadRule { rule, fault, .. }| {
            let (lead, tail) = match fault {
                Fault::Unmatched => {
                    ("ERR Unmatched parenthesis in acl selector starting at '", "'.".into())
                }
                _ => ("ERR Error in ACL SETUSER modifier '", format!("': {fault}")),
            };
            Error::concat(&[lead.as_bytes(), &rule, tail.as_bytes()])
        })?;
    let has_other_channels = old.is_some_and(|old| {
        old.all_selectors().map(|it| &it.channels).ne(user.all_selectors().map(|it| &it.channels))
    });
    let mut users = Users::clone(&policy.users);
    users.put(user).map_err(refusal)?;
    exec.adopt_users(users);
    if has_other_channels {
        exec.close_eavesdroppers(|user| *user.name == *name);
    }
    reply.ok();
    Ok(())
}

const DELUSER: Declaration = administer("acl|deluser", -3, Handler::Exclusive(delete_users))
    .tips(ON_ALL_NODES)
    .docs("6.0.0", "username [username ...]", "Deletes users, and closes their connections.");

fn delete_users(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let names: BTreeSet<&[u8]> = args.collect();
    if names.contains(DEFAULT_NAME) {
        return Err(Error::new("ERR The 'default' user cannot be removed"));
    }
    let mut users = Users::clone(&exec.core.policy.users);
    reply.count(users.remove(|user| names.contains(&*user.name)));
    exec.adopt_users(users);
    exec.close_orphans();
    Ok(())
}

const GETUSER: Declaration = administer("acl|getuser", 3, Handler::Local(get_user)).docs(
    "6.0.0",
    "username",
    "Gives a user's flags, password hashes and rights.",
);

fn get_user(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let Some((_, user)) = local.core.policy.users.find(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    reply.map(6);
    reply.bulk("flags");
    reply.set(user.flags().len());
    user.flags().iter().for_each(|flag| reply.bulk(flag));
    reply.bulk("passwords");
    reply.bulks(user.passwords.iter());
    write_rights(&user.root, reply);
    reply.bulk("selectors");
    reply.array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        write_rights(selector, reply);
    }
    Ok(())
}

fn write_rights(selector: &Selector, reply: &mut Reply) {
    for (name, rules) in [
        ("commands", selector.commands.describe()),
        ("keys", selector.describe_keys()),
        ("channels", selector.describe_channels()),
    ] {
        reply.bulk(name);
        reply.bulk(rules.join(&b' '));
    }
}

const LIST: Declaration = administer("acl|list", 2, Handler::Local(list)).docs(
    "6.0.0",
    "",
    "Gives each user as a line of an ACL file.",
);

fn list(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.bulks(local.core.policy.users.iter().map(User::line));
    Ok(())
}

const USERS: Declaration =
    administer("acl|users", 2, Handler::Local(users)).docs("6.0.0", "", "Lists the users' names.");

fn users(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.bulks(local.core.policy.users.iter().map(|user| &user.name));
    Ok(())
}

const WHOAMI: Declaration = declare("acl|whoami", 2, Handler::Local(who_am_i)).flags(OWN).docs(
    "6.0.0",
    "",
    "Names this connection's user.",
);

fn who_am_i(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.bulk_or_null(local.core.policy.users.get(local.caller.user).map(|user| &user.name));
    Ok(())
}

const CAT: Declaration = declare("acl|cat", -2, Handler::Local(categories)).flags(OWN).docs(
    "6.0.0",
    "[category]",
    "Lists the categories, or the commands in one.",
);

fn categories(_: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let names: Vec<String> = match (args.next(), args.len()) {
        (None, _) => Category::all().iter_names().map(|(name, _)| name.to_lowercase()).collect(),
        (Some(name), 0) if absent::is_category(&name.to_ascii_lowercase()) => Vec::new(),
        (Some(name), 0) => {
            let shown = &name[..name.len().min(MAX_QUOTED_LEN)];
            let category = category(name)
                .ok_or_else(|| Error::concat(&[b"ERR Unknown category '", shown, b"'"]))?;
            let members =
                REGISTRY.with_subcommands().filter(|it| it.acl_categories().contains(category));
            members.map(|entry| entry.name.into()).collect()
        }
        (Some(_), _) => return Err(Error::BadSubcommand),
    };
    reply.bulks(names.iter());
    Ok(())
}

const DRYRUN: Declaration = administer("acl|dryrun", -4, Handler::Local(dry_run)).docs(
    "7.0.0",
    "username command [arg [arg ...]]",
    "Tells whether a user may run a command, without running it.",
);

fn dry_run(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (policy, name, argv) = (&local.core.policy, args.bytes()?, args.rest());
    let missing = |kind: &[u8], name| Error::concat(&[b"ERR ", kind, b" '", name, b"' not found"]);
    let (_, user) = policy.users.find(name).ok_or_else(|| missing(b"User", name))?;
    let entry = policy.commands.resolve(argv).map_err(|_| missing(b"Command", argv.at(0)))?;
    if !entry.accepts(argv.len()) {
        return Err(Error::arity(entry.name));
    }
    match user.check(entry, argv) {
        Ok(()) => reply.ok(),
        Err(denial) => reply.bulk(denial.explain(name, entry, argv)),
    }
    Ok(())
}

const GENPASS: Declaration = declare("acl|genpass", -2, Handler::Local(generate_password))
    .flags(OWN)
    .docs("6.0.0", "[bits]", "Makes a random password, of 256 bits unless told otherwise.");

fn generate_password(_: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let bits = match args.len() {
        0 => DEFAULT_PASSWORD_BITS,
        1 => args.integer()?,
        _ => return Err(Error::BadSubcommand),
    };
    if !(1..=MAX_PASSWORD_BITS).contains(&bits) {
        return Err(refusal(format_args!(
            "ACL GENPASS argument must be the number of bits for the output password, a positive \
             number up to {MAX_PASSWORD_BITS}"
        )));
    }
    let mut digits = vec![0; (bits as usize).div_ceil(4)];
    getrandom::getrandom(&mut digits)
        .map_err(|error| refusal(format_args!("No randomness: {error}")))?;
    digits.iter_mut().for_each(|digit| *digit = b"0123456789abcdef"[usize::from(*digit % 16)]);
    reply.bulk(digits);
    Ok(())
}

/// It is settled, since its client's earlier scripts may yet be refused something.
const LOG: Declaration = administer("acl|log", -2, Handler::Settled(super::log::log)).docs(
    "6.0.0",
    "[count | RESET]",
    "Gives the latest refusals, or forgets them.",
);

fn acl_file(settings: &Settings) -> Result<&Path> {
    settings.aclfile.as_deref().ok_or(Error::new(
        "ERR This Redis instance is not configured to use an ACL file. You may want to specify \
         users via the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a \
         Redis configuration file set) in order to store users in the Redis configuration.",
    ))
}

const LOAD: Declaration = administer("acl|load", 2, Handler::Exclusive(load)).docs(
    "6.0.0",
    "",
    "Replaces the users with those of the ACL file, unless it has an error.",
);

fn load(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (settings, users) = (&exec.core.policy.settings, &exec.core.policy.users);
    let path = acl_file(settings)?;
    let file = exec.core.shared.system.open(&settings.dir.join(path));
    exec.adopt_users(users.reloaded(path, file, settings).map_err(refusal)?);
    exec.close_orphans();
    exec.close_eavesdroppers(|_| true);
    reply.ok();
    Ok(())
}

const SAVE: Declaration = administer("acl|save", 2, Handler::Local(save)).tips(ON_ALL_NODES).docs(
    "6.0.0",
    "",
    "Replaces the ACL file, in one step, with the present users.",
);

fn save(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let path = local.settings().dir.join(acl_file(local.settings())?);
    let text = local.core.policy.users.to_file();
    text.and_then(|text| local.core.shared.system.replace_file(&path, &text)).map_err(|error| {
        log::warn!("Cannot save the users in {}: {error}", path.display());
        Error::new(
            "ERR There was an error trying to save the ACLs. Please check the server logs for more \
             information",
        )
    })?;
    reply.ok();
    Ok(())
}
