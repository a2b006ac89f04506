//! INFO's section on snapshots, the AOF and loading.

use super::Report;
use crate::exec::Exec;
use crate::restrictions::Restriction;

/// There is no fork, so these are 0.
const FORK_FIELDS: [&str; 7] = [
    "current_cow_peak",
    "current_cow_size",
    "current_cow_size_age",
    "rdb_last_cow_size",
    "aof_last_cow_size",
    "module_fork_in_progress",
    "module_fork_last_cow_size",
];

fn seconds(millis: Option<i64>) -> i64 {
    millis.map_or(-1, |millis| millis / 1000)
}

pub(super) fn aof_buffer_len(exec: &Exec<'_>) -> usize {
    let unwritten = exec.core.shared.aof.lock().status.unwritten;
    unwritten + exec.core.shared.stage.lock().journal.untaken()
}

fn aof(exec: &Exec<'_>, report: &mut Report) {
    let (shared, is_on) = (&exec.core.shared, exec.core.policy.settings.appendonly);
    let (is_rewriting, is_scheduled) = shared.rewrite_state();
    let status = shared.aof.lock().status.clone();
    let running_for = status.rewrite_began.map(|began| exec.bench.keys.now().since(began).max(0));
    let verdict = |has_failed| if has_failed { "err" } else { "ok" };
    report.field("aof_enabled", u8::from(is_on));
    report.field("aof_rewrite_in_progress", u8::from(is_rewriting));
    report.field("aof_rewrite_scheduled", u8::from(is_scheduled));
    report.field("aof_last_rewrite_time_sec", seconds(status.last_rewrite_millis));
    report.field("aof_current_rewrite_time_sec", seconds(running_for.filter(|_| is_rewriting)));
    report.field("aof_last_bgrewrite_status", verdict(status.last_rewrite_failed));
    report.field("aof_rewrites", status.rewrites);
    report.field("aof_rewrites_consecutive_failures", status.rewrite_failures);
    report.field("aof_last_write_status", verdict(status.write_error.is_some()));
    if is_on {
        report.field("aof_current_size", status.size);
        report.field("aof_base_size", status.base_size);
        report.field("aof_pending_rewrite", u8::from(is_scheduled));
        report.field("aof_buffer_length", aof_buffer_len(exec));
        report.field("aof_pending_bio_fsync", u8::from(status.is_syncing));
        report.field("aof_delayed_fsync", 0);
    }
}

/// Clients wait for `loading:0` before they send anything.
pub(super) fn persistence(exec: &Exec<'_>, report: &mut Report) {
    let (shared, now) = (&exec.core.shared, exec.bench.keys.now());
    let (is_loading, load) = (shared.is_loading(), *shared.loading.progress.lock());
    let (done, keys) = shared.snapshots.running().map_or((0, 0), |spool| spool.progress());
    let percent = 100.0 * done as f64 / keys.max(1) as f64;
    report.field("loading", u8::from(is_loading));
    report.field("async_loading", 0);
    report.field("current_fork_perc", format_args!("{percent:.2}"));
    report.field("current_save_keys_processed", done);
    report.field("current_save_keys_total", keys);
    report.field("rdb_changes_since_last_save", exec.unsaved_changes());
    let status = shared.saving.status.lock();
    let running_for = status.is_saving().then(|| now.since(status.started_at).max(0));
    let has_failed = shared.restrictions.has(Restriction::SaveFailed);
    report.field("rdb_bgsave_in_progress", u8::from(status.is_saving()));
    report.field("rdb_last_save_time", status.saved_at.0 / 1000);
    report.field("rdb_last_bgsave_status", if has_failed { "err" } else { "ok" });
    report.field("rdb_last_bgsave_time_sec", seconds(status.last_millis));
    report.field("rdb_current_bgsave_time_sec", seconds(running_for));
    report.field("rdb_saves", status.saves);
    report.field("rdb_saves_consecutive_failures", status.consecutive_failures);
    drop(status);
    report.field("rdb_last_load_keys_expired", load.keys_expired);
    report.field("rdb_last_load_keys_loaded", load.keys_loaded);
    for name in FORK_FIELDS {
        report.field(name, 0);
    }
    aof(exec, report);
    if is_loading {
        report.field("loading_start_time", load.started_at.0 / 1000);
        report.field("loading_total_bytes", load.total_bytes);
        report.field("loading_rdb_used_mem", load.writer_memory);
        report.field("loading_loaded_bytes", load.loaded_bytes);
        report.field("loading_loaded_perc", format_args!("{:.2}", load.percent()));
        report.field("loading_eta_seconds", load.seconds_left(now));
    }
}
