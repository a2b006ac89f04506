//! Scripts and functions: their commands, the shards that they get, and what they may call.
//!
//! A script is a task like any other. It holds the shards of its keys if it is known to keep to
//! them (a *narrow* run), and otherwise all shards (a *wide* one).

mod busy;
mod call;
mod function;
mod host;
mod reach;
mod script;

use std::cell::RefCell;
use std::sync::Arc;

pub(crate) use busy::BusyScripts;
use slotwise_commands::prelude::*;
use slotwise_config::Settings;
use slotwise_script::{Catalog, Directory, Failure, Vm};

use crate::exec::Exec;
use crate::registry::{Handler, REGISTRY};

pub(crate) const FAMILY: Family<Handler> = Family {
    group: Group::SCRIPTING,
    commands: &[call::COMMANDS, script::COMMANDS, function::COMMANDS],
};

/// EVAL and its forms run scripts; FCALL runs functions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Script,
    Function,
}

/// The scripts and libraries of a new server.
pub(crate) fn new_catalog(settings: &Settings) -> Arc<Catalog> {
    // Sources are judged by the commands' own names, which say nothing if one now means another.
    let is_reused =
        settings.renames().iter().any(|it| it.from != it.to && REGISTRY.find(&it.to).is_some());
    Arc::new(Catalog::new(if is_reused { |_| false } else { reach::keeps_to_keys }))
}

/// One core's Lua.
pub(crate) struct Scripts {
    directory: RefCell<Directory>,
    /// Absent while it runs.
    vm: Option<Box<Vm>>,
}

impl Scripts {
    pub fn new(catalog: &Arc<Catalog>) -> Self {
        let directory = Directory::new(catalog.clone()).into();
        Self { directory, vm: Some(Box::new(Vm::new(catalog.clone()))) }
    }

    pub fn is_running(&self) -> bool {
        self.vm.is_none()
    }

    /// Frees what a flush on any core has made useless.
    pub fn tidy(&mut self) {
        self.directory.get_mut().clear();
        self.vm.iter_mut().for_each(|vm| vm.tidy());
    }
}

impl Exec<'_> {
    fn with_vm<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vm) -> T) -> T {
        let mut vm = self.core.scripts.vm.take().expect("scripts cannot call scripts");
        vm.memory_limit = match self.core.policy.settings.lua_memory_limit {
            0 => usize::MAX,
            limit => limit,
        };
        let result = work(self, &mut vm);
        self.core.scripts.vm = Some(vm);
        result
    }

    /// Has every core call [`Scripts::tidy`], as each does when the policy changes.
    fn tidy_all_scripts(&mut self) {
        self.change_policy(|_| {});
    }
}

fn error_of(failure: Failure) -> Error {
    Error::Reply(failure.message.into())
}

/// Whether all that is left is an optional SYNC or ASYNC. Either way, each core frees its own Lua.
fn is_flush_mode(args: &mut Args<'_>) -> bool {
    let mode = args.keyword();
    mode.is_none_or(|mode| matches!(mode.as_str(), "SYNC" | "ASYNC")) && args.rest().is_empty()
}
