//! COMMAND: the registry, as clients read it.

use slotwise_commands::prelude::*;
use slotwise_commands::{FindKeys, Flags, FromArg, KeyFlags};
use slotwise_resp::glob;

use super::docs::DOCS;
use crate::exec::Local;
use crate::registry::{Declaration, Entry, Handler, Registry, declare};

pub(super) const COMMANDS: &[Declaration] =
    &[COMMAND, COUNT, LIST, INFO, DOCS, GETKEYS, GETKEYSANDFLAGS];

/// A description is far longer than the name that asks for it, which may be repeated.
const MAX_DESCRIBED: usize = 10_000;

pub(super) fn check_described(names: &Args<'_>) -> Result<()> {
    if names.len() > MAX_DESCRIBED {
        return Err(Error::text(format_args!(
            "ERR at most {MAX_DESCRIBED} can be described at once"
        )));
    }
    Ok(())
}

pub(super) const fn introspection(
    name: &'static str,
    arity: i32,
    handler: crate::registry::LocalFn,
) -> Declaration {
    declare(name, arity, Handler::Local(handler))
        .flags(LOADING | STALE)
        .categories(&[Category::CONNECTION])
}

pub(super) const IN_ANY_ORDER: &[&str] = &["nondeterministic_output_order"];

const COMMAND: Declaration = introspection("command", -1, info).tips(IN_ANY_ORDER).docs(
    "2.8.13",
    "",
    "Describes every command.",
);

const COUNT: Declaration =
    introspection("command|count", 2, count).docs("2.8.13", "", "Counts the commands.");

fn count(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.count(local.core.policy.commands.offered().len());
    Ok(())
}

const LIST: Declaration = introspection("command|list", -2, list).tips(IN_ANY_ORDER).docs(
    "7.0.0",
    "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]",
    "Lists the names of commands and subcommands.",
);

fn list(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let offered = local.core.policy.commands.offered();
    let mut entries: Vec<_> = offered.into_iter().flat_map(Entry::with_subcommands).collect();
    if args.len() == 3 && args.accept("FILTERBY") {
        let (filter, value) = (args.bytes()?.to_ascii_uppercase(), args.bytes()?);
        let category = Category::from_name(&String::from_utf8_lossy(value).to_uppercase());
        match &*filter {
            b"MODULE" => entries.clear(),
            b"ACLCAT" => entries
                .retain(|entry| category.is_some_and(|one| entry.acl_categories().contains(one))),
            b"PATTERN" => {
                entries.retain(|entry| glob::matches_ignoring_case(value, entry.name.as_bytes()))
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    args.end()?;
    reply.bulks(entries.iter().map(|entry| entry.name));
    Ok(())
}

const INFO: Declaration = introspection("command|info", -2, info).tips(IN_ANY_ORDER).docs(
    "2.8.13",
    "[command-name [command-name ...]]",
    "Gives the arity, flags and key positions of these commands, or of all.",
);

fn info(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if args.peek().is_none() {
        let offered = local.core.policy.commands.offered();
        reply.array(offered.len());
        offered.iter().for_each(|entry| describe(entry, reply));
        return Ok(());
    }
    check_described(args)?;
    reply.array(args.len());
    for name in args {
        match local.core.policy.commands.find_full_name(name) {
            Some(entry) => describe(entry, reply),
            None => reply.null(),
        }
    }
    Ok(())
}

fn write_words(words: impl Iterator<Item = String>, reply: &mut Reply) {
    let words: Vec<_> = words.collect();
    reply.set(words.len());
    words.iter().for_each(|word| reply.simple(word));
}

fn write_key_flags(flags: KeyFlags, reply: &mut Reply) {
    // The four that say how a key is opened keep their capitals.
    let name =
        |(name, _): (&str, _)| if name.len() == 2 { name.into() } else { name.to_lowercase() };
    write_words(flags.iter_names().map(name), reply);
}

fn describe(entry: &Entry, reply: &mut Reply) {
    reply.array(10);
    reply.bulk(entry.name);
    reply.integer(entry.arity.into());
    let shown =
        entry.flags - Flags::MAY_REPLICATE - Flags::PROTECTED - Flags::MAY_WAIT - Flags::PER_NODE;
    write_words(shown.iter_names().map(|(name, _)| name.to_lowercase()), reply);
    key_range(entry.key_specs).into_iter().for_each(|number| reply.integer(number));
    let categories = entry.acl_categories();
    write_words(
        categories.iter_names().map(|(name, _)| format!("@{}", name.to_lowercase())),
        reply,
    );
    reply.set(entry.tips.len());
    entry.tips.iter().for_each(|tip| reply.bulk(tip));
    reply.set(entry.key_specs.len());
    entry.key_specs.iter().for_each(|spec| describe_key_spec(spec, reply));
    if entry.subcommands.is_empty() {
        reply.set(0);
    } else {
        reply.array(entry.subcommands.len());
        entry.subcommands.iter().for_each(|subcommand| describe(subcommand, reply));
    }
}

/// The first key, the last and the step, as far as fixed specs that follow each other give them.
fn key_range(specs: &[KeySpec]) -> [i64; 3] {
    let mut range = [0; 3];
    for spec in specs {
        let (FromArg::Index(first), FindKeys::Range { last, step, .. }) = (spec.from, spec.find)
        else {
            continue;
        };
        let (first, last) =
            (first as i64, if last < 0 { last as i64 } else { (first as isize + last) as i64 });
        match range {
            [0, ..] => range = [first, last, step as i64],
            [_, previous, 1] if step == 1 && previous + 1 == first => range[1] = last,
            _ => {}
        }
    }
    range
}

fn describe_key_spec(spec: &KeySpec, reply: &mut Reply) {
    let step = |reply: &mut Reply, name: &str, kind: &str, fields: usize| {
        reply.bulk(name);
        reply.map(2);
        ["type", kind, "spec"].iter().for_each(|text| reply.bulk(text));
        reply.map(fields);
    };
    let numbers = |reply: &mut Reply, fields: &[(&str, i64)]| {
        for (name, number) in fields {
            reply.bulk(name);
            reply.integer(*number);
        }
    };
    reply.map(3);
    reply.bulk("flags");
    write_key_flags(spec.flags, reply);
    match spec.from {
        FromArg::Index(index) => {
            step(reply, "begin_search", "index", 1);
            numbers(reply, &[("index", index as i64)]);
        }
        FromArg::Keyword(word, _) | FromArg::LateKeyword(word) => {
            let from = if let FromArg::Keyword(_, from) = spec.from { from as i64 } else { -2 };
            step(reply, "begin_search", "keyword", 2);
            ["keyword", word].iter().for_each(|text| reply.bulk(text));
            numbers(reply, &[("startfrom", from)]);
        }
        FromArg::Unknown => step(reply, "begin_search", "unknown", 0),
    }
    match spec.find {
        FindKeys::Range { last, step: by, limit } => {
            step(reply, "find_keys", "range", 3);
            numbers(
                reply,
                &[("lastkey", last as i64), ("keystep", by as i64), ("limit", limit as i64)],
            );
        }
        FindKeys::Counted { step: by } => {
            step(reply, "find_keys", "keynum", 3);
            numbers(reply, &[("keynumidx", 0), ("firstkey", 1), ("keystep", by as i64)]);
        }
        FindKeys::Unknown => step(reply, "find_keys", "unknown", 0),
    }
}

const GETKEYS: Declaration = introspection("command|getkeys", -3, get_keys).docs(
    "2.8.13",
    "command [arg [arg ...]]",
    "Picks the keys out of a command.",
);

fn get_keys(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.bulks(keys_of(local.core.policy.commands, args.rest())?.into_iter().map(|(key, _)| key));
    Ok(())
}

const GETKEYSANDFLAGS: Declaration =
    introspection("command|getkeysandflags", -3, get_keys_and_flags).docs(
        "7.0.0",
        "command [arg [arg ...]]",
        "Picks the keys out of a command, with how each is used.",
    );

fn get_keys_and_flags(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let keys = keys_of(local.core.policy.commands, args.rest())?;
    reply.array(keys.len());
    for (key, flags) in keys {
        reply.array(2);
        reply.bulk(key);
        write_key_flags(flags, reply);
    }
    Ok(())
}

fn keys_of<'a>(commands: &Registry, argv: Argv<'a>) -> Result<Vec<(&'a [u8], KeyFlags)>> {
    let entry = commands.resolve(argv).map_err(|_| Error::new("ERR Invalid command specified"))?;
    if entry.key_specs.iter().all(|spec| spec.flags.contains(KeyFlags::NOT_KEY)) {
        return Err(Error::new("ERR The command has no key arguments"));
    }
    if !entry.accepts(argv.len()) {
        return Err(Error::new("ERR Invalid number of arguments specified for command"));
    }
    let mut keys = Vec::new();
    if !entry.find_keys(argv, |index, flags| keys.push((argv.at(index), flags))) {
        keys.clear();
    }
    if keys.is_empty() && !entry.flags.contains(Flags::NO_MANDATORY_KEYS) {
        return Err(Error::new("ERR Invalid arguments specified for command"));
    }
    Ok(keys)
}
