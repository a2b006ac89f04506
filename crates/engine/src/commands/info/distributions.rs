//! The sections of INFO that sum up many calls or keys.

use slotwise_store::SizedType;

use super::Report;
use crate::exec::Exec;
use crate::registry::REGISTRY;

pub(super) fn latencies(exec: &Exec<'_>, report: &mut Report) {
    let settings = &exec.core.policy.settings;
    for entry in REGISTRY.with_subcommands().filter(|_| settings.latency_tracking) {
        let latencies = exec.core.shared.latencies(entry);
        let describe = |percent: &f64| {
            let label = format!("{:.6}", percent.abs());
            let micros = latencies.percentile(*percent) as f64 / 1000.0;
            format!("p{}={micros:.3}", label.trim_end_matches('0').trim_end_matches('.'))
        };
        if latencies.calls() > 0 {
            let all: Vec<_> =
                settings.latency_tracking_info_percentiles.iter().map(describe).collect();
            report.field(format_args!("latency_percentiles_usec_{}", entry.name), all.join(","));
        }
    }
}

const TYPES: [(SizedType, &str); 5] = [
    (SizedType::String, "strings_sizes"),
    (SizedType::List, "lists_items"),
    (SizedType::Set, "sets_items"),
    (SizedType::SortedSet, "zsets_items"),
    (SizedType::Hash, "hashes_items"),
];

pub(super) fn key_sizes(exec: &Exec<'_>, report: &mut Report) {
    let keys = &exec.bench.keys;
    let describe = |(len, count): &(u64, u64)| {
        let power = len.max(&1).ilog2() as usize / 10;
        format!("{}{}={count}", len >> (10 * power), ["", "K", "M", "G"][power])
    };
    for db in (0..keys.dbs_in_use()).filter(|db| keys.size(*db).keys > 0) {
        for (kind, name) in TYPES {
            let classes: Vec<_> = keys.sizes(db, kind).iter().map(describe).collect();
            if !classes.is_empty() {
                report.field(format_args!("db{db}_distrib_{name}"), classes.join(","));
            }
        }
    }
}
