//! What an operator can see of a running server: how long its commands take, what they are, and
//! which of them ran at a crash.

mod doctor;
mod events;
mod feed;
mod histogram;
mod latency;
mod load;
mod monitor;
mod running;
mod slowlog;
mod timing;
mod user_data;

pub(crate) use events::Events;
pub(crate) use feed::{Feed, Sightings};
pub(crate) use histogram::Histogram;
pub(crate) use load::Marks;
pub(crate) use monitor::{Monitor, Monitors};
pub(crate) use running::Running;
pub(crate) use slowlog::{SlowLog, SlowTotals};
pub(crate) use user_data::{UserData, hide_user_data};

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[
    monitor::MONITOR,
    latency::LATENCY,
    latency::LATEST,
    latency::HISTORY,
    latency::RESET,
    latency::GRAPH,
    latency::DOCTOR,
    latency::HISTOGRAM,
    slowlog::SLOWLOG,
    slowlog::GET,
    slowlog::LEN,
    slowlog::RESET,
];
