//! Loads function libraries as a server would, to see whether they do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use slotwise_config::Settings;
use slotwise_resp::{Argv, Reply};
use slotwise_script::{
    BadCommand, Catalog, Collision, Host, LogLevel, MAX_LOAD_TIME, Propagation, Vm,
};

pub struct Libraries {
    pub catalog: Arc<Catalog>,
    vm: Vm,
}

impl Libraries {
    pub fn new(settings: &Settings) -> Self {
        let catalog = Arc::new(Catalog::new(|_| false));
        let mut vm = Vm::new(catalog.clone());
        if settings.lua_memory_limit > 0 {
            vm.memory_limit = settings.lua_memory_limit;
        }
        Self { catalog, vm }
    }

    pub fn load(&mut self, source: &[u8]) -> Result<(), String> {
        let library = self.vm.load_library(source, true, &mut NoServer(Instant::now()));
        let loaded = library.and_then(|one| self.catalog.install(vec![one], Collision::Replace));
        loaded.map_err(|failure| String::from_utf8_lossy(&failure.message).into_owned())
    }

    pub fn count(&self) -> usize {
        let mut count = 0;
        self.catalog.for_each_library(|_| count += 1);
        count
    }
}

/// A library that is being loaded can run no command.
struct NoServer(Instant);

impl Host for NoServer {
    fn call(&mut self, _: Argv<'_>, reply: &mut Reply) {
        reply.error("ERR there is no server");
    }

    fn permits(&mut self, _: Argv<'_>) -> Result<bool, BadCommand> {
        Ok(false)
    }

    fn set_propagation(&mut self, _: Propagation) {}

    fn log(&mut self, _: LogLevel, _: &[u8]) {}

    fn clock(&mut self) -> Duration {
        self.0.elapsed()
    }

    fn tick(&mut self) -> Result<(), &'static str> {
        if self.clock() > MAX_LOAD_TIME { Err("FUNCTION LOAD timeout") } else { Ok(()) }
    }
}
