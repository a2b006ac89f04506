//! Access control: users, what each may do, and who a connection is.
//!
//! The users are part of the policy, so they change only under the gate: a command is judged and
//! run under the same rules, and a change holds on every core before its reply. Each command
//! carries its user's id to the core that runs it, for scripts and for waiters.

mod absent;
mod change;
mod command_rules;
mod commands;
mod enforce;
mod file;
mod log;
mod login;
mod patterns;
mod redact;
mod rule;
mod selector;
mod setup;
mod user;
mod users;

pub(crate) use commands::COMMANDS;
pub(crate) use log::{DenialLog, Scene};
pub(crate) use redact::redacted;
pub use setup::Access;
pub(crate) use users::{DEFAULT_NAME, UserId, Users};
