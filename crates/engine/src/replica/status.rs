//! What is known of the link, for INFO, ROLE and the cluster's elections.

use std::sync::atomic::Ordering::{Acquire, Release};

use slotwise_store::UnixMillis;

use super::State;
use crate::Shared;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkState {
    /// It rests between two attempts, or the server is a primary.
    #[default]
    Connect,
    Connecting,
    Handshake,
    /// A snapshot is on its way, or being loaded.
    Sync,
    Connected,
}

impl LinkState {
    /// As ROLE has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Connecting => "connecting",
            Self::Handshake => "handshake",
            Self::Sync => "sync",
            Self::Connected => "connected",
        }
    }
}

/// Of the link to the present primary. How much of the stream is applied is the history's offset.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkStatus {
    pub state: LinkState,
    /// When the primary last sent anything.
    pub last_contact: UnixMillis,
    /// When the stream last began or ceased to flow, if it ever has flowed.
    pub changed_at: Option<UnixMillis>,
    /// How far the stream has been read.
    pub read_offset: u64,
    /// Of the snapshot that is on its way.
    pub snapshot_len: Option<u64>,
    pub snapshot_read: u64,
    /// The connections that were tried: since the stream last flowed, and in all.
    pub attempts: u64,
    pub all_attempts: u64,
    /// The sum of the outages that are over.
    pub outage_millis: i64,
}

impl LinkStatus {
    pub fn is_up(&self) -> bool {
        self.state == LinkState::Connected
    }

    /// When the link went down, unless it is up or never was.
    pub fn down_since(&self) -> Option<UnixMillis> {
        self.changed_at.filter(|_| !self.is_up())
    }
}

impl Shared {
    pub(crate) fn link_status(&self) -> LinkStatus {
        self.following.state.lock().status
    }

    pub(super) fn is_link_up(&self) -> bool {
        self.following.is_up.load(Acquire)
    }

    pub(super) fn set_link_state(&self, state: &mut State, new: LinkState) {
        let (status, is_up) = (&mut state.status, new == LinkState::Connected);
        if status.is_up() != is_up {
            let now = self.system.now();
            status.outage_millis += status.down_since().map_or(0, |since| now.since(since));
            status.changed_at = Some(now);
            if let Some(card) = state.card.take_if(|_| !is_up) {
                self.strike_off(card.handle.id);
                status.attempts = 0;
            }
            self.following.is_up.store(is_up, Release);
            self.set_upstream_up(is_up);
        }
        status.state = new;
    }

    /// The fields with which INFO's replication section starts.
    pub(crate) fn role_fields(&self) -> Vec<(String, String)> {
        let (settings, now, offset) = (self.settings(), self.system.now(), self.stream_offset());
        let mut fields = Vec::new();
        let mut field =
            |name: &str, value: &dyn ToString| fields.push((name.into(), value.to_string()));
        let state = self.following.state.lock();
        let Some((host, port)) = &state.primary else {
            field("role", &"master");
            return fields;
        };
        let (link, seconds_since) = (state.status, |then| now.since(then).max(0) / 1000);
        let quiet_seconds = seconds_since(link.last_contact);
        field("role", &"slave");
        field("master_host", host);
        field("master_port", port);
        field("master_link_status", &if link.is_up() { "up" } else { "down" });
        field("master_last_io_seconds_ago", &if link.is_up() { quiet_seconds } else { -1 });
        field("master_sync_in_progress", &u8::from(link.state == LinkState::Sync));
        field("slave_read_repl_offset", &if link.is_up() { link.read_offset } else { offset });
        field("slave_repl_offset", &offset);
        // During a full sync the stream waits at the primary.
        field("replica_full_sync_buffer_size", &0);
        field("replica_full_sync_buffer_peak", &0);
        field("master_current_sync_attempts", &link.attempts);
        field("master_total_sync_attempts", &link.all_attempts);
        if link.state == LinkState::Sync {
            let (len, read) = (link.snapshot_len.unwrap_or(0), link.snapshot_read);
            let percent = if len == 0 { 0.0 } else { 100.0 * read as f64 / len as f64 };
            field("master_sync_total_bytes", &len);
            field("master_sync_read_bytes", &read);
            field("master_sync_left_bytes", &len.saturating_sub(read));
            field("master_sync_perc", &format!("{percent:.2}"));
            field("master_sync_last_io_seconds_ago", &quiet_seconds);
        }
        let lasted = link.changed_at.map_or(-1, seconds_since);
        if link.is_up() {
            field("master_link_up_since_seconds", &lasted);
            field("master_client_io_thread", &0);
        } else {
            field("master_link_down_since_seconds", &lasted);
        }
        let outage = link.down_since().map_or(0, seconds_since);
        field("total_disconnect_time_sec", &(link.outage_millis / 1000 + outage));
        field("slave_priority", &settings.replica_priority);
        field("slave_read_only", &u8::from(settings.replica_read_only));
        field("replica_announced", &u8::from(settings.replica_announced));
        field("replica_failed_commands", &state.failures.since_full_sync);
        state.failures.latest.iter().for_each(|latest| field("replica_last_failure", latest));
        fields
    }

    /// How many commands from primaries have failed since the start, or CONFIG RESETSTAT.
    pub(crate) fn failed_stream_commands(&self) -> u64 {
        self.following.state.lock().failures.count
    }

    pub(crate) fn reset_failed_stream_commands(&self) {
        self.following.state.lock().failures.count = 0;
    }
}
