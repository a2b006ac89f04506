//! Settings: their declarations, and the three ways to give them (a file, flags, CONFIG SET).
//!
//! Each setting is one row of `table.rs`; all else is derived from the rows. The crate does no I/O.
//!
//! At start, [`Invocation::parse`] and [`Invocation::load`] give the [`Settings`]. CONFIG is
//! [`Settings::get`], [`Settings::set`] and [`Settings::rewrite`].

#![forbid(unsafe_code)]

mod access;
mod command;
mod flags;
mod line;
mod load;
pub mod manual;
mod rewrite;
mod setting;
mod syntax;
mod table;

pub use access::{Rename, UserLine, UserLines};
pub use command::{Accepted, SetError};
pub use flags::Invocation;
pub use load::{Files, LoadError};
pub use setting::{Class, Mutability, Notice, Section, Setting};
pub use syntax::choice::{
    Access, ClusterMode, EndpointType, EvictionPolicy, Fsync, LogLevel, Ranking,
};
pub use syntax::events::KeyspaceEvents;
pub use syntax::limits::{OutputLimit, OutputLimits};
pub use syntax::network::{BindAddress, CpuList};
pub use syntax::number::Budget;
pub use table::{MAX_SHARDS, SECTIONS, Settings};
