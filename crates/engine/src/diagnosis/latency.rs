//! LATENCY.

use std::collections::BTreeSet;

use slotwise_commands::prelude::*;

use super::doctor;
use crate::exec::Local;
use crate::registry::{Declaration, Entry, Handler, LocalFn, REGISTRY, declare};

pub(super) const LATENCY: Declaration =
    Declaration::container("latency").docs("2.8.13", "", "Shows what took long, and when.");

const fn subcommand(name: &'static str, arity: i32, handler: LocalFn) -> Declaration {
    declare(name, arity, Handler::Settled(handler))
        .flags(ADMIN | NOSCRIPT | LOADING | STALE)
        .tips(&["nondeterministic_output", "request_policy:all_nodes", "response_policy:special"])
}

pub(super) const LATEST: Declaration = subcommand("latency|latest", 2, latest).docs(
    "2.8.13",
    "",
    "Gives each event's latest spike, and its worst.",
);

fn latest(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let events = local.core.shared.latency_events.0.lock();
    reply.array(events.len());
    for (name, history) in events.iter() {
        let last = history.spikes[history.spikes.len() - 1];
        reply.array(4);
        reply.bulk(name);
        reply.integer(last.unix_seconds);
        reply.integer(last.millis as i64);
        reply.integer(history.worst_millis as i64);
    }
    Ok(())
}

pub(super) const HISTORY: Declaration = subcommand("latency|history", 3, history).docs(
    "2.8.13",
    "event",
    "Lists an event's spikes: the time of each, and its milliseconds.",
);

/// No event has a name that is not text.
fn event_name(argument: &[u8]) -> &str {
    str::from_utf8(argument).unwrap_or_default()
}

fn history(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let events = local.core.shared.latency_events.0.lock();
    let history = events.get(event_name(args.bytes()?));
    reply.array(history.map_or(0, |history| history.spikes.len()));
    for spike in history.iter().flat_map(|history| &history.spikes) {
        reply.array(2);
        reply.integer(spike.unix_seconds);
        reply.integer(spike.millis as i64);
    }
    Ok(())
}

pub(super) const RESET: Declaration = subcommand("latency|reset", -2, reset)
    .tips(&["request_policy:all_nodes", "response_policy:agg_sum"])
    .docs("2.8.13", "[event [event ...]]", "Forgets the spikes of these events, or of all.");

fn reset(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let mut events = local.core.shared.latency_events.0.lock();
    reply.count(match args.peek() {
        None => std::mem::take(&mut *events).len(),
        Some(_) => args.filter_map(|name| events.remove(event_name(name))).count(),
    });
    Ok(())
}

pub(super) const GRAPH: Declaration =
    subcommand("latency|graph", 3, graph).docs("2.8.13", "event", "Draws an event's spikes.");

fn graph(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (shared, name) = (&local.core.shared, args.bytes()?);
    let events = shared.latency_events.0.lock();
    let (name, history) = (events.get_key_value(event_name(name)))
        .ok_or_else(|| Error::concat(&[b"ERR No samples available for event '", name, b"'"]))?;
    reply.verbatim(doctor::graph(name, history, shared.system.now().0 / 1000));
    Ok(())
}

pub(super) const DOCTOR: Declaration = subcommand("latency|doctor", 2, examine).docs(
    "2.8.13",
    "",
    "Says in words what the spikes were, and what may help.",
);

fn examine(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let shared = &local.core.shared;
    let events = shared.latency_events.0.lock();
    reply.verbatim(doctor::report(&events, local.settings(), shared.system.now().0 / 1000));
    Ok(())
}

pub(super) const HISTOGRAM: Declaration = subcommand("latency|histogram", -2, histogram).docs(
    "7.0.0",
    "[command [command ...]]",
    "Counts the calls of these commands, or of all, by how long they took.",
);

fn histogram(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let mut seen = BTreeSet::new();
    let commands: Vec<&Entry> = match args.peek() {
        None => REGISTRY.with_subcommands().collect(),
        Some(_) => (args.filter_map(|name| REGISTRY.find_full_name(name)))
            .flat_map(Entry::with_subcommands)
            .filter(|entry| seen.insert(entry.name))
            .collect(),
    };
    let timed = commands.into_iter().map(|entry| (entry, local.core.shared.latencies(entry)));
    let timed: Vec<_> = timed.filter(|(_, latencies)| latencies.calls() > 0).collect();
    reply.map(timed.len());
    for (entry, latencies) in timed {
        let mut steps: Vec<_> = latencies.doublings().filter(|(_, calls)| *calls > 0).collect();
        steps.dedup_by_key(|(_, calls)| *calls);
        reply.bulk(entry.name);
        reply.map(2);
        reply.bulk("calls");
        reply.integer(latencies.calls() as i64);
        reply.bulk("histogram_usec");
        reply.map(steps.len());
        for (micros, calls) in steps {
            reply.integer(micros as i64);
            reply.integer(calls as i64);
        }
    }
    Ok(())
}
