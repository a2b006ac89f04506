//! HOTKEYS START, STOP, GET and RESET.

use std::sync::{Arc, OnceLock};

use slotwise_commands::prelude::*;
use slotwise_store::{Slot, UnixMillis};

use super::sketch::Sketch;
use super::{Options, Reading, Survey, Tally};
use crate::exec::Exec;
use crate::registry::{Declaration, Handler, declare};

pub(crate) const COMMANDS: &[Declaration] = &[HOTKEYS, START, STOP, GET, RESET];

const OPERATOR: u32 = ADMIN | NOSCRIPT;
const ON_ONE_NODE: &[&str] = &["request_policy:special"];

const HOTKEYS: Declaration = Declaration::container("hotkeys").docs(
    "8.6.0",
    "",
    "Finds the keys that take the most time or traffic.",
);

const START: Declaration =
    declare("hotkeys|start", -2, Handler::Exclusive(start)).flags(OPERATOR).tips(ON_ONE_NODE).docs(
        "8.6.0",
        "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio]",
        "Starts counting each key's share of time, of traffic or of both.",
    );

fn start(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if exec.survey().is_some() {
        return Err(Error::new("ERR hotkey tracking session already in progress"));
    }
    let (shared, now) = (&exec.core.shared, exec.bench.keys.now());
    let survey = Survey {
        options: options(args, now, exec.core.policy.view.is_some())?,
        first: Reading::take(shared, now),
        last: OnceLock::new(),
        tallies: shared.map.shards().map(|_| Default::default()).collect(),
    };
    exec.change_policy(|policy| policy.hotkeys = Some(Arc::new(survey)));
    reply.ok();
    Ok(())
}

fn options(args: &mut Args<'_>, now: UnixMillis, is_node: bool) -> Result<Options> {
    if !args.accept("METRICS") || args.peek().is_none() {
        return Err(Error::new("ERR METRICS parameter is required"));
    }
    let metrics: i64 = args.integer_or(1..=2, "ERR METRICS count must be > 0 and <= 2")?;
    if (args.len() as i64) < metrics {
        return Err(Error::new("ERR METRICS count does not match number of metric types provided"));
    }
    let (mut by_time, mut by_traffic) = (false, false);
    for _ in 0..metrics {
        let (name, wanted) = match args.keyword().as_ref().map(|word| word.as_str()) {
            Some("CPU") => ("CPU", &mut by_time),
            Some("NET") => ("NET", &mut by_traffic),
            _ => continue,
        };
        if std::mem::replace(wanted, true) {
            return Err(Error::text(format_args!("ERR METRICS {name} defined more than once!")));
        }
    }
    if !by_time && !by_traffic {
        return Err(Error::new("ERR METRICS no valid metrics passed. Supported: CPU|NET"));
    }
    let mut options =
        Options { by_time, by_traffic, count: 10, sample_ratio: 1, ends_at: UnixMillis::NEVER };
    while let Some(word) = args.keyword() {
        match word.as_str() {
            _ if args.peek().is_none() => return Err(Error::SYNTAX),
            "COUNT" => {
                let count: i64 = args.integer_or(1..=64, "ERR COUNT must be between 1 and 64")?;
                options.count = count as usize;
            }
            "DURATION" => {
                let fault = "ERR DURATION must be between 1 and 1000000";
                options.ends_at = now.plus(args.integer_or(1..=1_000_000, fault)? * 1000);
            }
            "SAMPLE" => {
                let fault = "ERR SAMPLE ratio must be positive";
                options.sample_ratio = args.integer_or(1..=i64::from(i32::MAX), fault)? as u32;
            }
            "SLOTS" if is_node => return Err(Error::new("ERR SLOTS parameter is not supported")),
            "SLOTS" => {
                return Err(Error::new("ERR SLOTS parameter cannot be used in non-cluster mode"));
            }
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok(options)
}

const STOP: Declaration = declare("hotkeys|stop", 2, Handler::Exclusive(stop))
    .flags(OPERATOR)
    .tips(ON_ONE_NODE)
    .docs("8.6.0", "", "Stops counting, and keeps the results.");

fn stop(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    match exec.survey() {
        Some(survey) => {
            survey.last.get_or_init(|| Reading::take(&exec.core.shared, exec.bench.keys.now()));
            reply.ok();
        }
        None => reply.null(),
    }
    Ok(())
}

const RESET: Declaration = declare("hotkeys|reset", 2, Handler::Exclusive(reset))
    .flags(OPERATOR)
    .tips(ON_ONE_NODE)
    .docs("8.6.0", "", "Drops the results of a count that has stopped.");

fn reset(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if exec.survey().is_some() {
        return Err(Error::new("ERR hotkey tracking session in progress, stop tracking first"));
    }
    exec.change_policy(|policy| policy.hotkeys = None);
    reply.ok();
    Ok(())
}

const GET: Declaration = declare("hotkeys|get", 2, Handler::Alone(get))
    .flags(OPERATOR)
    .on_all_shards()
    .tips(&["nondeterministic_output", "request_policy:special", "response_policy:special"])
    .docs("8.6.0", "", "Lists the hottest keys so far.");

fn get(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let Some(survey) = &exec.core.policy.hotkeys else {
        reply.null();
        return Ok(());
    };
    let (shared, now) = (&exec.core.shared, exec.bench.keys.now());
    let is_running = survey.is_running(shared, now);
    let (Survey { options, first, .. }, last) = (&**survey, survey.last.get().copied());
    let last = last.unwrap_or_else(|| Reading::take(shared, now));
    let tallies: Vec<_> = survey.tallies.iter().map(|tally| tally.lock()).collect();
    let field = |reply: &mut Reply, name: &str, value: u64| {
        reply.bulk(name);
        reply.integer(value as i64);
    };
    let ranking = |reply: &mut Reply, name: &str, sketch: fn(&Tally) -> &Sketch, unit: u64| {
        let keys = Sketch::heaviest(tallies.iter().map(|tally| sketch(tally)), options.count);
        reply.bulk(name);
        reply.array(keys.len() * 2);
        for (key, total) in keys {
            reply.bulk(key);
            reply.integer((total / unit) as i64);
        }
    };
    reply.array(1);
    reply.map(7 + 3 * usize::from(options.by_time) + 2 * usize::from(options.by_traffic));
    field(reply, "tracking-active", is_running.into());
    field(reply, "sample-ratio", options.sample_ratio.into());
    reply.bulk("selected-slots");
    reply.array(1);
    reply.array(2);
    [0, Slot::COUNT - 1].into_iter().for_each(|slot| reply.count(slot));
    let nanos: u64 = tallies.iter().map(|tally| tally.nanos).sum();
    field(reply, "all-commands-all-slots-us", nanos / 1000);
    field(reply, "net-bytes-all-commands-all-slots", tallies.iter().map(|it| it.bytes).sum());
    field(reply, "collection-start-time-unix-ms", first.at.0 as u64);
    field(reply, "collection-duration-ms", last.at.since(first.at).max(0) as u64);
    if options.by_time {
        let user = last.usage.user_time.saturating_sub(first.usage.user_time);
        let system = last.usage.system_time.saturating_sub(first.usage.system_time);
        field(reply, "total-cpu-time-user-ms", user.as_millis() as u64);
        field(reply, "total-cpu-time-sys-ms", system.as_millis() as u64);
    }
    if options.by_traffic {
        field(reply, "total-net-bytes", last.net_bytes.saturating_sub(first.net_bytes));
    }
    if options.by_time {
        ranking(reply, "by-cpu-time-us", |tally| &tally.by_time, 1000);
    }
    if options.by_traffic {
        ranking(reply, "by-net-bytes", |tally| &tally.by_traffic, 1);
    }
    Ok(())
}
