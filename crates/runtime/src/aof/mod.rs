//! The AOF's thread. It writes the journal and waits for syncs, so no serving core meets the disk.

mod disk;
mod load;
mod unlisted;

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, Thread};
use std::time::Duration;

use disk::RealDisk;
use slotwise_aof::Keeper;
use slotwise_engine::{Shared, System};
use slotwise_store::UnixMillis;

#[derive(Clone)]
pub(crate) struct Aof {
    shared: Arc<Shared>,
    system: Arc<dyn System>,
    keeper: Arc<Mutex<Keeper<RealDisk>>>,
}

impl Aof {
    /// The thread runs whether the AOF is on or not, and sleeps until it is unparked.
    pub fn start(shared: Arc<Shared>, system: Arc<dyn System>) -> io::Result<(Self, Thread)> {
        let keeper =
            Arc::new(Mutex::new(Keeper::new(shared.clone(), RealDisk::new(shared.clone())?)));
        let aof = Self { shared, system, keeper };
        let runner = aof.clone();
        let thread = thread::Builder::new().name("aof".into()).spawn(move || runner.run())?;
        Ok((aof, thread.thread().clone()))
    }

    fn keeper(&self) -> MutexGuard<'_, Keeper<RealDisk>> {
        self.keeper.lock().expect("a panic ends the process")
    }

    fn run(&self) -> ! {
        let mut due = UnixMillis::NEVER;
        loop {
            let millis = due.since(self.system.now()).max(0) as u64;
            match due {
                UnixMillis::NEVER => thread::park(),
                _ => thread::park_timeout(Duration::from_millis(millis)),
            }
            due = self.keeper().step(self.system.now());
        }
    }

    /// Syncs the file. No write is acknowledged after that.
    pub fn close(&self) {
        let mut keeper = self.keeper();
        keeper.close(self.system.now());
        std::mem::forget(keeper);
    }
}
