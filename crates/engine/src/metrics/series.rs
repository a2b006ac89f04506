//! Turns a reading into the page, with redis_exporter's names and labels.

use super::info::{Info, number};
use super::latency;
use super::names::{Metric, metric_of, shard_metric};
use super::page::{Kind, Page};
use crate::Shared;
use crate::commands::info_text;
use crate::exec::Exec;

/// Databases up to this many are listed even when they are empty, so that their series go on.
const MAX_EMPTY_DATABASES: usize = 16;

/// The page of a server that cannot be read: like the exporter's, it says only that.
pub fn page_without_reading() -> String {
    new_page(false).into_text()
}

fn new_page(is_up: bool) -> Page {
    let mut page = Page::default();
    page.gauge("redis_up", "Whether the server could be read.", &[], u8::from(is_up).into());
    page
}

/// The state of the server at one instant.
pub struct Reading {
    /// With the fields of CLUSTER INFO after its own.
    info: String,
    slowlog_length: usize,
    /// The id of the slow log's latest entry, and its microseconds.
    last_slow: (u64, u64),
}

impl Reading {
    pub(super) fn take(exec: &Exec<'_>) -> Self {
        let shared = &exec.core.shared;
        let mut info = info_text(exec, |section| !matches!(section, "Latencystats" | "Keysizes"));
        if shared.membership.get().is_some() {
            info += &shared.with_bus(|bus| bus.info_text());
        }
        let slowlog = shared.slowlog.lock();
        Self {
            info,
            slowlog_length: slowlog.commands.len(),
            last_slow: slowlog.commands.front().map_or((0, 0), |slow| (slow.id, slow.micros)),
        }
    }

    /// The text of `/metrics`.
    pub fn page(&self, shared: &Shared) -> String {
        let (mut page, info) = (new_page(true), Info(&self.info));
        for add in [plain_fields, instance, commands, errors, replicas, primary, shards] {
            add(&mut page, info);
        }
        databases(&mut page, info, shared.settings().databases);
        latency::commands(&mut page, info, shared);
        latency::spikes(&mut page, shared);
        self.beyond_info(&mut page, shared);
        page.into_text()
    }

    /// What the exporter works out, or asks other commands for.
    fn beyond_info(&self, page: &mut Page, shared: &Shared) {
        let (id, micros) = self.last_slow;
        for (name, help, value) in [
            ("redis_start_time_seconds", "When it started.", (shared.started_at.0 / 1000) as f64),
            ("redis_slowlog_length", "Entries in the slow log.", self.slowlog_length as f64),
            ("redis_slowlog_last_id", "The id of the slow log's latest entry.", id as f64),
            (
                "redis_last_slow_execution_duration_seconds",
                "How long the slow log's latest command took.",
                micros as f64 / 1e6,
            ),
        ] {
            page.gauge(name, help, &[], value);
        }
        for name in ["maxclients", "maxmemory"] {
            let value = Info(&self.info).get(name).and_then(number).unwrap_or(0.0);
            page.gauge(&format!("redis_config_{name}"), "The setting.", &[], value);
        }
    }
}

fn plain_fields(page: &mut Page, info: Info<'_>) {
    for (field, text) in info.fields() {
        if let Some(value) = number(text)
            && let Some(Metric { name, kind, divisor }) = metric_of(field)
        {
            page.family(&name, kind, &format!("INFO's {field}.")).add(&[], value / divisor);
        }
    }
}

fn instance(page: &mut Page, info: Info<'_>) {
    let labels = [
        "maxmemory_policy",
        "os",
        "process_id",
        "redis_build_id",
        "redis_mode",
        "redis_version",
        "role",
        "run_id",
        "tcp_port",
    ];
    let labelled = |label| (label, info.get(label).unwrap_or_default());
    page.gauge("redis_instance_info", "What the server is.", &labels.map(labelled), 1.0);
    page.gauge("slotwise_build_info", "The release.", &[labelled("slotwise_version")], 1.0);
}

fn commands(page: &mut Page, info: Info<'_>) {
    const COUNTERS: [(&str, &str, f64, &str); 4] = [
        ("calls", "redis_commands_total", 1.0, "Calls of the command."),
        ("usec", "redis_commands_duration_seconds_total", 1e6, "Time spent in the command."),
        ("rejected_calls", "redis_commands_rejected_calls_total", 1.0, "Calls that were refused."),
        ("failed_calls", "redis_commands_failed_calls_total", 1.0, "Calls that ran and failed."),
    ];
    for (command, record) in info.records("cmdstat_") {
        for (field, name, divisor, help) in COUNTERS {
            let value = record.number(field).unwrap_or(0.0) / divisor;
            page.family(name, Kind::Counter, help).add(&[("cmd", command)], value);
        }
    }
}

fn errors(page: &mut Page, info: Info<'_>) {
    for (code, record) in info.records("errorstat_") {
        page.family("redis_errors_total", Kind::Counter, "Error replies, by their first word.")
            .add(&[("err", code)], record.number("count").unwrap_or(0.0));
    }
}

fn databases(page: &mut Page, info: Info<'_>, count: usize) {
    let mut is_empty = vec![true; count.min(MAX_EMPTY_DATABASES)];
    let mut add = |db: usize, keys, expiring, ttl: Option<f64>| {
        let labels = [("db", &*format!("db{db}"))];
        page.gauge("redis_db_keys", "Keys in the database.", &labels, keys);
        page.gauge("redis_db_keys_expiring", "Keys that will expire.", &labels, expiring);
        if let Some(millis) = ttl {
            page.gauge("redis_db_avg_ttl_seconds", "Their mean time left.", &labels, millis / 1e3);
        }
    };
    for (db, record) in info.records("db") {
        if let (Ok(db), Some(keys)) = (db.parse(), record.number("keys")) {
            add(db, keys, record.number("expires").unwrap_or(0.0), record.number("avg_ttl"));
            is_empty.get_mut(db).into_iter().for_each(|is_empty| *is_empty = false);
        }
    }
    (0..is_empty.len()).filter(|db| is_empty[*db]).for_each(|db| add(db, 0.0, 0.0, None));
}

/// A primary's view of its replicas.
fn replicas(page: &mut Page, info: Info<'_>) {
    for (_, record) in info.records("slave").filter(|(index, _)| number(index).is_some()) {
        let labels = [("slave_ip", "ip"), ("slave_port", "port"), ("slave_state", "state")]
            .map(|(label, field)| (label, record.text(field)));
        for (field, name, help) in [
            ("offset", "redis_connected_slave_offset_bytes", "What the replica has acknowledged."),
            ("lag", "redis_connected_slave_lag_seconds", "Time since it last acknowledged."),
        ] {
            record.number(field).inspect(|value| page.gauge(name, help, &labels, *value));
        }
    }
}

/// A replica's view of its primary.
fn primary(page: &mut Page, info: Info<'_>) {
    let (Some(host), Some(port)) = (info.get("master_host"), info.get("master_port")) else {
        return;
    };
    let read_only = info.get("slave_read_only").unwrap_or_default();
    let labels = [("master_host", host), ("master_port", port), ("read_only", read_only)];
    page.gauge("redis_slave_info", "Whose replica the server is.", &labels, 1.0);
    for (field, name) in [
        ("master_link_status", "redis_master_link_up"),
        ("master_last_io_seconds_ago", "redis_master_last_io_seconds_ago"),
        ("master_sync_in_progress", "redis_master_sync_in_progress"),
        ("slave_repl_offset", "redis_slave_repl_offset"),
    ] {
        if let Some(value) = info.get(field).and_then(number) {
            page.gauge(name, &format!("INFO's {field}."), &labels[..2], value);
        }
    }
}

fn shards(page: &mut Page, info: Info<'_>) {
    for (shard, record) in info.records("shard").filter(|(index, _)| number(index).is_some()) {
        for (field, text) in record.fields() {
            let Metric { name, kind, divisor } = shard_metric(field);
            if let Some(value) = number(text) {
                page.family(&name, kind, &format!("The shard's {field} in INFO."))
                    .add(&[("shard", shard)], value / divisor);
            }
        }
    }
}
