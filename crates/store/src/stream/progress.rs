//! How far a group has read, and how far behind that leaves it.
//!
//! Counting entries would take a scan, so both figures come from counters. Where deletions have
//! left holes that the counters cannot account for, they are unknown.

use super::{Log, StreamId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub last_delivered: StreamId,
    /// How many of all the entries ever added are at or below `last_delivered`.
    pub entries_read: Option<u64>,
}

impl Progress {
    /// That of a group from before Redis 7, which did not count its reads.
    pub fn estimated(log: &Log, last_delivered: StreamId) -> Self {
        let entries_read =
            if log.is_empty() { Some(log.entries_added()) } else { ordinal(log, last_delivered) };
        Self { last_delivered, entries_read }
    }

    /// Moves on to `id`, the next entry of `log`.
    pub fn advance(&mut self, log: &Log, id: StreamId) {
        self.entries_read = match self.entries_read {
            Some(read) if self.sees_no_holes(log) && self.last_delivered >= log.first_id() => {
                Some(read.wrapping_add(1))
            }
            _ => ordinal(log, id),
        };
        self.last_delivered = id;
    }

    /// How many entries are yet to be delivered. XSETID can make this negative.
    pub fn lag(&self, log: &Log) -> Option<i64> {
        if log.is_empty() {
            return Some(0);
        }
        if self.last_delivered.max(log.max_deleted_id()) < log.first_id() {
            return Some(log.len() as i64);
        }
        let counted = self.entries_read.filter(|_| self.sees_no_holes(log));
        let read = counted.or_else(|| ordinal(log, self.last_delivered))?;
        Some(log.entries_added().wrapping_sub(read).cast_signed())
    }

    fn sees_no_holes(&self, log: &Log) -> bool {
        log.max_deleted_id() == StreamId::ZERO || log.max_deleted_id() < self.last_delivered
    }
}

/// How many entries were ever added at or below `id`, which is known only at the two ends of
/// `log`. That has entries.
fn ordinal(log: &Log, id: StreamId) -> Option<u64> {
    let first = log.first_id();
    if id != StreamId::ZERO && id < log.max_deleted_id() {
        None
    } else if id == log.last_id() {
        Some(log.entries_added())
    } else if id <= first && log.max_deleted_id() < first {
        let gone = log.entries_added().wrapping_sub(log.len() as u64);
        Some(gone.wrapping_add((id == first).into()))
    } else {
        None
    }
}
