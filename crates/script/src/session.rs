//! The Rust side of a Lua state: what the current run has set, and buffers kept between runs.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use slotwise_resp::{Arguments, Protocol, Reply};

use crate::library::Functions;
use crate::libs::random::Generator;
use crate::lua::{Lua, Result};
use crate::{Failure, convert};

#[derive(Default)]
pub(crate) struct Session {
    /// The protocol of the replies that `redis.call` gets.
    pub protocol: Cell<Protocol>,
    /// Why the host ended this run.
    pub killed: Cell<Option<&'static str>>,
    /// Whether this run changed a setting of cjson or of the collector.
    pub tuned: Cell<bool>,
    /// The state of `math.random`, once this run has seeded it.
    pub seeded: Cell<Option<u64>>,
    pub generator: RefCell<Arc<Generator>>,
    /// The functions registered so far, while a library loads.
    pub registered: RefCell<Option<Functions>>,
    pub registered_bytes: Cell<usize>,
    /// Whether `redis.log` is off, for a library that loads once more on another core.
    pub silent: Cell<bool>,
    /// The error that is ending this run, and its `source:line`.
    pub thrown: Cell<Option<(Failure, Option<Vec<u8>>)>>,
    pub command: RefCell<Arguments>,
    pub reply: RefCell<Reply>,
}

/// Fails if the host has ended this run.
pub(crate) fn check_alive(lua: &mut Lua<'_>) -> Result<()> {
    lua.session().killed.get().map_or(Ok(()), |reason| Err(convert::throw(lua, reason)))
}

/// Gives the host its turn.
pub(crate) fn tick(lua: &mut Lua<'_>) -> Result<()> {
    let killed = &lua.session().killed;
    if killed.get().is_none() {
        killed.set(lua.with_host(|host| host.tick().err()).flatten());
    }
    check_alive(lua)
}
