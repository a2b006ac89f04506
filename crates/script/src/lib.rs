//! Lua scripts and function libraries, as Redis runs them.
//!
//! A process has one [`Catalog`] of sources. Each core has a [`Vm`], which compiles what it needs
//! from the catalog and runs it against a [`Host`], and a [`Directory`], which tells the planner
//! what a script may do before it runs. Nothing here does I/O or reads a clock.

mod analysis;
mod api;
mod cache;
mod catalog;
mod convert;
mod directory;
mod header;
mod host;
mod library;
mod libs;
mod lua;
mod machine;
mod program;
mod sandbox;
mod session;
mod vm;

pub use analysis::{KeyRules, Operand};
pub use catalog::{Catalog, Collision, Usage};
pub use directory::{Directory, Profile};
pub use header::Flags;
pub use host::{BadCommand, Failure, Host, LogLevel, MAX_LOAD_TIME, Propagation};
pub use library::{Function, Library};
pub use machine::Invocation;
pub use program::Sha;
pub use vm::{Runnable, Vm};

/// The stack that a thread needs to run any script. Lua allows 200 nested calls from C, some of
/// which keep an 8 KiB buffer each, and the innermost may still encode a deep table.
pub const STACK_SIZE: usize = 16 << 20;

/// How deep tables may nest in a reply, in JSON and in MessagePack.
const MAX_NESTING: usize = 1000;
