//! Whether the server should be given clients.

use super::info::Info;
use crate::commands::info_text;
use crate::exec::Exec;

/// The first reason why not.
pub(super) fn obstacle(exec: &Exec<'_>) -> Option<&'static str> {
    let text = info_text(exec, |name| matches!(name, "Server" | "Persistence" | "Replication"));
    let info = Info(&text);
    let is = |field, value| info.get(field) == Some(value);
    let obstacles = [
        (is("loading", "1"), "loading the data"),
        (info.get("shutdown_in_milliseconds").is_some(), "shutting down"),
        (
            is("master_sync_in_progress", "1") || is("master_link_down_since_seconds", "-1"),
            "not yet in step with the primary",
        ),
        (
            is("master_link_status", "down") && !exec.core.policy.settings.replica_serve_stale_data,
            "cut off from the primary, and replica-serve-stale-data is no",
        ),
        (exec.core.disk_error().is_some(), "refusing writes, since the disk has failed"),
    ];
    obstacles.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}
