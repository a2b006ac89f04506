//! CLUSTER SLOT-STATS: each slot's keys, and the memory, time and traffic that they take.

use slotwise_commands::prelude::*;
use slotwise_config::Settings;
use slotwise_store::Slot;

use super::commands::require_cluster;
use crate::cluster::slot_number;
use crate::exec::Exec;
use crate::registry::{Declaration, Entry, Handler, declare};
use crate::transaction::is_exec;

const DEFAULT_LIMIT: usize = 16;

/// What `cluster-slot-stats-enabled` asks for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Metrics {
    pub memory: bool,
    time: bool,
    traffic: bool,
}

impl Metrics {
    pub fn of(settings: &Settings) -> Self {
        let words = &settings.cluster_slot_stats_enabled;
        let has = |word| words.contains(&"yes") || words.contains(&word);
        Self { memory: has("mem"), time: has("cpu"), traffic: has("net") }
    }

    #[inline]
    pub fn count_commands(self) -> bool {
        self.time || self.traffic
    }

    /// Memory is counted from the start or not at all.
    pub fn check_change(old: &Settings, new: &Settings) -> std::result::Result<(), String> {
        let is_late = Self::of(new).memory && !Self::of(old).memory;
        if is_late && crate::cluster::is_enabled(new) {
            return Err("memory tracking cannot be enabled at runtime".into());
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Default)]
struct Load {
    nanos: u64,
    bytes_in: u64,
    bytes_out: u64,
}

/// The load of one shard's slots, by their ranks. It is empty until something is counted.
#[derive(Default)]
pub(crate) struct SlotLoads(Vec<Load>);

impl Exec<'_> {
    /// Charges a slot for a command that has run.
    pub fn count_in_slot(
        &mut self,
        (slot, metrics): (Slot, Metrics),
        (entry, argv): (&Entry, Argv<'_>),
        nanos: u64,
        reply_len: usize,
    ) {
        let map = self.core.shared.map;
        let Some(shard) = self.bench.keys.position_of(map.owner(slot)) else { return };
        let loads = &mut self.bench.observers[shard].slot_loads.0;
        loads.resize(map.slots_per_shard(), Load::default());
        let load = &mut loads[map.rank(slot)];
        load.nanos += if metrics.time { nanos } else { 0 };
        if metrics.traffic && !is_exec(entry) {
            load.bytes_in += argv.encoded_len() as u64;
        }
        load.bytes_out += if metrics.traffic { reply_len as u64 } else { 0 };
    }

    fn load_of(&mut self, slot: Slot) -> Option<&mut Load> {
        let map = self.core.shared.map;
        let shard = self.bench.keys.position_of(map.owner(slot))?;
        self.bench.observers[shard].slot_loads.0.get_mut(map.rank(slot))
    }

    pub(super) fn forget_load(&mut self, slot: Slot) {
        self.load_of(slot).into_iter().for_each(|load| *load = Load::default());
    }

    /// In the order of [`names`].
    fn figures(&mut self, slot: Slot) -> [u64; 5] {
        let (load, keys) = (self.load_of(slot).map_or(Load::default(), |it| *it), &self.bench.keys);
        let (len, bytes) = (keys.slot_len(slot) as u64, keys.slot_bytes(slot) as u64);
        [len, bytes, load.nanos / 1000, load.bytes_in, load.bytes_out]
    }
}

/// The figures that are shown, each with its place among all.
fn names(metrics: Metrics) -> Vec<(usize, &'static str)> {
    let all = [
        (true, "key-count"),
        (metrics.memory, "memory-bytes"),
        (metrics.time, "cpu-usec"),
        (metrics.traffic, "network-bytes-in"),
        (metrics.traffic, "network-bytes-out"),
    ];
    all.into_iter()
        .enumerate()
        .filter_map(|(at, (shown, name))| shown.then_some((at, name)))
        .collect()
}

pub(super) const SLOT_STATS: Declaration =
    declare("cluster|slot-stats", -4, Handler::Ordered(slot_stats))
        .flags(LOADING | STALE)
        .on_all_shards()
        .tips(&["nondeterministic_output", "request_policy:all_shards"])
        .docs(
            "8.2.0",
            "<SLOTSRANGE start-slot end-slot | ORDERBY metric [LIMIT limit] [ASC | DESC]>",
            "Gives the keys, memory, time and traffic of this node's slots.",
        );

fn slot_stats(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    require_cluster(&exec.core.policy.settings)?;
    let (names, view) =
        (names(Metrics::of(&exec.core.policy.settings)), exec.core.policy.view.clone());
    let slots = Slot::all().filter(|slot| view.as_ref().is_none_or(|it| it.is_of_my_shard(*slot)));
    let mut rows: Vec<_> = slots.map(|slot| (slot.index() as u16, exec.figures(slot))).collect();
    if args.len() == 3 && args.accept("SLOTSRANGE") {
        let (first, last) = (slot_number(args)?, slot_number(args)?);
        if first > last {
            return Err(Error::text(format_args!(
                "ERR Start slot number {first} is greater than end slot number {last}"
            )));
        }
        rows.retain(|(slot, _)| (first..=last).contains(slot));
    } else if args.accept("ORDERBY") {
        let given = args.bytes()?;
        let metric = names.iter().find(|(_, name)| name.as_bytes().eq_ignore_ascii_case(given));
        let (metric, _) = *metric.ok_or(Error::new("ERR Unrecognized sort metric for ORDERBY."))?;
        let (limit, ascends) = order_options(args)?;
        rows.sort_by_key(|(_, figures)| if ascends { figures[metric] } else { !figures[metric] });
        rows.truncate(limit);
    } else {
        return Err(Error::BadSubcommand);
    }
    reply.array(rows.len());
    for (slot, figures) in rows {
        reply.array(2);
        reply.count(slot.into());
        reply.map(names.len());
        for &(at, name) in &names {
            reply.bulk(name);
            reply.integer(figures[at] as i64);
        }
    }
    Ok(())
}

/// The limit, and whether the order is ascending.
fn order_options(args: &mut Args<'_>) -> Result<(usize, bool)> {
    const BAD_LIMIT: &str =
        "ERR Limit has to lie in between 1 and 16384 (maximum number of slots).";
    let (mut limit, mut ascends) = (None, None);
    while let Some(word) = args.keyword() {
        let is_repeated = match word.as_str() {
            "LIMIT" if args.peek().is_some() => limit
                .replace(args.integer_or(1..=Slot::COUNT as i64, BAD_LIMIT)? as usize)
                .is_some(),
            order @ ("ASC" | "DESC") => ascends.replace(order == "ASC").is_some(),
            _ => return Err(Error::SYNTAX),
        };
        if is_repeated {
            return Err(Error::new("ERR Multiple filters of the same type are disallowed."));
        }
    }
    Ok((limit.unwrap_or(DEFAULT_LIMIT), ascends.unwrap_or(false)))
}
