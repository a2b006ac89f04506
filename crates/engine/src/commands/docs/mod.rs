//! COMMAND DOCS, from which redis-cli takes its help and hints, and the manual's page of commands.

mod page;
mod syntax;

pub use page::command_page;
use slotwise_commands::prelude::*;

use self::syntax::{Argument, Body};
use super::command::{IN_ANY_ORDER, check_described, introspection};
use crate::exec::Local;
use crate::registry::{Declaration, Entry};

pub(super) const DOCS: Declaration =
    introspection("command|docs", -2, docs).tips(IN_ANY_ORDER).docs(
        "7.0.0",
        "[command-name [command-name ...]]",
        "Gives the summary and arguments of these commands, or of all.",
    );

fn docs(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    check_described(args)?;
    let commands = local.core.policy.commands;
    let entries: Vec<_> = match args.peek() {
        None => commands.offered(),
        Some(_) => args.filter_map(|name| commands.find_full_name(name)).collect(),
    };
    write_entries(entries.into_iter(), reply);
    Ok(())
}

fn write_entries<'a>(entries: impl ExactSizeIterator<Item = &'a Entry>, reply: &mut Reply) {
    reply.map(entries.len());
    for entry in entries {
        let arguments = syntax::parse(entry.syntax).unwrap_or_default();
        let (has_arguments, is_container) = (!arguments.is_empty(), !entry.subcommands.is_empty());
        reply.bulk(entry.name);
        reply.map(3 + usize::from(has_arguments) + usize::from(is_container));
        let texts = ["summary", entry.summary, "since", entry.since, "group", entry.group.name];
        texts.iter().for_each(|text| reply.bulk(text));
        if has_arguments {
            write_arguments(&arguments, &mut key_spec_indices(entry, &arguments), reply);
        }
        if is_container {
            reply.bulk("subcommands");
            write_entries(entry.subcommands.iter(), reply);
        }
    }
}

/// Whether a syntax that uses this name means a key by it.
fn is_key(name: &str) -> bool {
    name.trim_end_matches(char::is_numeric).ends_with("key")
        || ["source", "destination", "src", "dst"].contains(&name)
}

fn count_keys(arguments: &[Argument]) -> usize {
    let count = |argument: &Argument| match argument.body {
        Body::Value(name) => usize::from(is_key(name)),
        _ => count_keys(argument.parts()),
    };
    arguments.iter().map(count).sum()
}

/// The key spec of each key in the syntax. The first key has the first spec, and the others have
/// the last ones, since the specs between stand for patterns.
fn key_spec_indices(entry: &Entry, arguments: &[Argument]) -> impl Iterator<Item = usize> + use<> {
    let specs = entry.key_specs.len();
    let keys = if specs == 0 { 0 } else { count_keys(arguments) };
    (0..keys).map(move |key| if key == 0 { 0 } else { (specs + key).saturating_sub(keys) })
}

/// A name for an argument: that of its value or token, or else those of its parts.
fn name_of(argument: &Argument) -> String {
    match (&argument.body, argument.token) {
        (Body::Value(name), _) => (*name).to_owned(),
        (_, Some(token)) => token.to_lowercase(),
        (_, None) => argument.parts().iter().map(name_of).collect::<Vec<_>>().join("-"),
    }
}

fn write_arguments(
    arguments: &[Argument],
    key_specs: &mut impl Iterator<Item = usize>,
    reply: &mut Reply,
) {
    reply.bulk("arguments");
    reply.array(arguments.len());
    for argument in arguments {
        let (name, parts) = (name_of(argument), argument.parts());
        let is_key = matches!(argument.body, Body::Value(name) if is_key(name));
        let key_spec = is_key.then(|| key_specs.next()).flatten();
        let kind = match argument.body {
            Body::Nothing => "pure-token",
            Body::Value(_) if key_spec.is_some() => "key",
            Body::Value(_) => "string",
            Body::OneOf(_) => "oneof",
            Body::Block(_) => "block",
        };
        let flags = [
            (argument.is_optional, "optional"),
            (argument.repeats, "multiple"),
            (argument.repeats_token, "multiple_token"),
        ];
        let flags: Vec<_> = flags.iter().filter(|(is_set, _)| *is_set).collect();
        let extras = [key_spec.is_some(), argument.token.is_some(), !flags.is_empty()];
        reply.map(3 + extras.into_iter().map(usize::from).sum::<usize>());
        ["name", &name, "type", kind].iter().for_each(|text| reply.bulk(text));
        if parts.is_empty() {
            ["display_text", &name].iter().for_each(|text| reply.bulk(text));
        }
        if let Some(index) = key_spec {
            reply.bulk("key_spec_index");
            reply.count(index);
        }
        if let Some(token) = argument.token {
            ["token", token].iter().for_each(|text| reply.bulk(text));
        }
        if !flags.is_empty() {
            reply.bulk("flags");
            reply.set(flags.len());
            flags.iter().for_each(|(_, flag)| reply.simple(flag));
        }
        if !parts.is_empty() {
            write_arguments(parts, key_specs, reply);
        }
    }
}
